//! Lays a full result out as one self-contained web page.
//!
//! The summary, the steps and the timeline are plain HTML, so they show without scripts. The script
//! adds the terminal, and puts its text into the document with `textContent` only.

use std::io::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use machine::Millis;
use machine::evidence::Run;
use machine::text::{excerpt, inert, label};
use replay::{ChangedFile, Entry, Film, StepSummary};

use super::FullResult;
use super::evidence::missed_edit;
use super::fact::Fact;

/// The most bytes of a prompt, an answer or a list that are laid out.
const LONGEST_TEXT: usize = 200_000;
const COPY_BUTTON: &str = r#"<br><button id="copy" type="button" hidden>Copy</button>"#;
const DIFF_IS_CUT: &str = "This diff is cut. `pi-freebuff diff` has all of the Task's.";

/// `film` has the terminal of the stream that `result` was read from.
pub(crate) fn write_page(result: &FullResult, film: &Film, out: &mut dyn Write) -> io::Result<()> {
    // What was done after the stream's end has no picture of its own.
    let picture = |number| film.pictures_of_entries.get(number).copied();
    let entries = result.timeline.iter().enumerate();
    let timeline: String = entries
        .map(|(number, row)| entry(row, picture(number)))
        .collect();
    write!(
        out,
        include_str!("page.html"),
        title = text(&result.id.with_noun()),
        state = text(&result.state()),
        mood = if result.has_gone_wrong() {
            "failed"
        } else {
            "fine"
        },
        cause = result.cause().map(text).unwrap_or_default(),
        summary = summary(result),
        steps = result.steps.iter().map(step).collect::<String>(),
        timeline = timeline,
        screen = text(&film.last_screen),
        end = film.end.0,
        film = BASE64_STANDARD.encode(&film.packed),
        style = include_str!("page.css"),
        script = include_str!("page.js"),
    )
}

fn summary(result: &FullResult) -> String {
    let (urgent, facts) = result.facts();
    let mut html: String = urgent.iter().map(|alarm| fact("alarm", alarm)).collect();
    html += &definition("prompt", "Prompt", result.asked());
    if let Some(answer) = result.answer() {
        html += &definition("answer", &format!("Answer{COPY_BUTTON}"), answer);
    }
    html.extend(facts.iter().map(|other| fact("fact", other)));
    html
}

fn fact(class: &str, fact: &Fact) -> String {
    let mut lines = Vec::new();
    if !fact.text.is_empty() {
        let colon = if fact.items.is_empty() { "" } else { ":" };
        lines.push(format!("{}{colon}", fact.text));
    }
    lines.extend(fact.items.iter().map(label));
    lines.extend(fact.quote.lines().map(|line| format!("| {line}")));
    lines.extend(fact.advice.clone());
    definition(class, fact.label, &lines.join("\n"))
}

/// `term` is HTML, and `value` is text.
fn definition(class: &str, term: &str, value: &str) -> String {
    let value = text(&excerpt(value, LONGEST_TEXT));
    format!("<dt class=\"{class}\">{term}</dt><dd class=\"{class}\">{value}</dd>\n")
}

fn step(step: &StepSummary) -> String {
    let when = match step.at {
        Some(at) => format!("<a href=\"#t={}\">{}</a>", seconds(at), time(at)),
        None => "Did not end".to_owned(),
    };
    let tools = text(&label(step.tools.join(", ")));
    let said = text(&step.text);
    let missed = |path: &String| format!("<p class=\"alarm\">{}</p>", text(&missed_edit(path)));
    let commands = step.runs.iter().map(run);
    let commands: String = commands.chain(step.missed.iter().map(missed)).collect();
    let files: String = step.files.iter().map(file).collect();
    format!("<li>{when} <small>{tools}</small><p>{said}</p>{commands}{files}</li>\n")
}

fn run(run: &Run) -> String {
    let class = if run.is_alarming() { "alarm" } else { "mark" };
    let mark = run
        .mark()
        .map(|mark| format!(" <b class=\"{class}\">[{}]</b>", text(&mark)));
    let output = run.output.as_ref();
    let output = output.map(|output| format!("<pre class=\"output\">{}</pre>", text(output)));
    format!(
        "<pre class=\"command\">$ {}{}</pre>{}",
        text(&run.command),
        mark.unwrap_or_default(),
        output.unwrap_or_default()
    )
}

fn file(file: &ChangedFile) -> String {
    // The caption says what the patch's header would.
    let hunks = file
        .patch
        .lines()
        .skip_while(|line| !line.starts_with("@@"));
    let mut lines: String = hunks.map(diff_line).collect();
    if file.is_cut {
        lines += DIFF_IS_CUT;
    }
    let caption = text(&label(&file.caption));
    format!("<details open><summary>{caption}</summary><pre class=\"diff\">{lines}</pre></details>")
}

fn diff_line(line: &str) -> String {
    match line.bytes().next() {
        Some(b'+') => format!("<ins>{}\n</ins>", text(line)),
        Some(b'-') => format!("<del>{}\n</del>", text(line)),
        Some(b'@') => format!("<i>{}\n</i>", text(line)),
        _ => text(line) + "\n",
    }
}

fn entry(entry: &Entry, picture: Option<usize>) -> String {
    let picture = picture.map(|number| format!(" data-picture=\"{number}\""));
    let (class, why) = match &entry.rule {
        Some(rule) if entry.evidence.is_empty() => ("decision", rule.clone()),
        Some(rule) => ("decision", format!("{rule}: {}", entry.evidence)),
        None => ("input", String::new()),
    };
    format!(
        "<li class=\"{class}\"><a href=\"#t={}\"{}>{}<span>{}</span><small>{}</small></a></li>\n",
        seconds(entry.at_ms),
        picture.unwrap_or_default(),
        time(entry.at_ms),
        text(&entry.what),
        text(&why)
    )
}

fn seconds(at: Millis) -> f64 {
    at.0 as f64 / 1000.0
}

fn time(at: Millis) -> String {
    format!("<time>{:.3} s</time>", seconds(at))
}

/// The page is pure ASCII, so that it survives a shell that changes its encoding.
fn text(text: &str) -> String {
    let escape = |c: char| {
        if c.is_ascii() && !"<>&\"".contains(c) {
            c.to_string()
        } else {
            format!("&#{};", u32::from(c))
        }
    };
    inert(text).chars().map(escape).collect()
}
