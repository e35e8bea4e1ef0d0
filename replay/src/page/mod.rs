//! A recording as one self-contained web page.
//!
//! The summary, the steps and the timeline are plain HTML, so they show without scripts. The script adds the terminal,
//! and puts its text into the document with `textContent` only.

mod film;

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use machine::Millis;
use machine::text::{excerpt, inert, label};

use crate::{Entry, Error, Narrated, Recording, Summary, Timeline, ToldStep};

/// The most bytes of a prompt or an answer that are laid out.
const LONGEST_TEXT: usize = 200_000;

/// Writes the page. `recording` is the stream that `timeline` was read from.
pub fn export_page<M: Narrated>(
    timeline: &Timeline<M>,
    recording: Recording,
    out: &mut dyn Write,
) -> Result<(), Error> {
    let summary = M::summary(&timeline.start, &timeline.view);
    let film = film::shoot::<M>(recording, summary.answer.as_deref().map(String::as_str))?;
    // What was done after the end has no picture of its own.
    let pictures = film
        .pictures_of_entries
        .iter()
        .map(Some)
        .chain(std::iter::repeat(None));
    Ok(write!(
        out,
        include_str!("page.html"),
        title = text(&summary.name),
        state = text(&summary.state),
        mood = if summary.cause.is_some() {
            "failed"
        } else {
            "fine"
        },
        cause = summary.cause.as_deref().map(text).unwrap_or_default(),
        summary = self::summary(&summary),
        steps = timeline.steps.iter().map(step).collect::<String>(),
        timeline = timeline
            .entries
            .iter()
            .zip(pictures)
            .map(|(it, picture)| entry(it, picture))
            .collect::<String>(),
        screen = text(&film.last_screen),
        end = film.end.0,
        film = BASE64_STANDARD.encode(&film.packed),
        style = include_str!("page.css"),
        script = include_str!("page.js"),
    )?)
}

fn summary(
    Summary {
        asked,
        alarms,
        answer,
        facts,
        ..
    }: &Summary,
) -> String {
    let fact = |class: &str, label: &str, value: &str| {
        format!(
            "<dt class=\"{class}\">{label}</dt><dd class=\"{class}\">{}</dd>\n",
            text(&excerpt(value, LONGEST_TEXT))
        )
    };
    let mut html: String = alarms
        .iter()
        .map(|(label, value)| fact("alarm", label, value))
        .collect();
    html += &fact("prompt", "Prompt", asked);
    if let Some(answer) = answer {
        html += &fact(
            "answer",
            "Answer<br><button id=\"copy\" type=\"button\" hidden>Copy</button>",
            answer,
        );
    }
    html.extend(
        facts
            .iter()
            .map(|(label, value)| fact("fact", label, value)),
    );
    html
}

fn step(
    ToldStep {
        at,
        text: said,
        tools,
        commands,
        files,
    }: &ToldStep,
) -> String {
    let when = at.map_or("Did not end".to_owned(), |at| {
        format!("<a href=\"#t={}\">{}</a>", seconds(at), time(at))
    });
    let mut html = format!(
        "<li>{when} <small>{}</small><p>{}</p>",
        text(&label(tools.join(", "))),
        text(said)
    );
    html.extend(
        commands
            .iter()
            .map(|command| format!("<pre class=\"command\">$ {}</pre>", text(command))),
    );
    for file in files {
        let hunks = file
            .patch
            .lines()
            .skip_while(|line| !line.starts_with("@@") && !line.starts_with("This diff"));
        let lines: String = hunks.map(diff_line).collect();
        html += &format!(
            "<details open><summary>{}</summary><pre class=\"diff\">{lines}</pre></details>",
            text(&label(&file.line))
        );
    }
    html + "</li>\n"
}

fn diff_line(line: &str) -> String {
    match line.bytes().next() {
        Some(b'+') => format!("<ins>{}\n</ins>", text(line)),
        Some(b'-') => format!("<del>{}\n</del>", text(line)),
        Some(b'@') => format!("<i>{}\n</i>", text(line)),
        _ => text(line) + "\n",
    }
}

fn entry(
    Entry {
        at_ms,
        what,
        rule,
        evidence,
    }: &Entry,
    picture: Option<&usize>,
) -> String {
    let picture = picture
        .map(|number| format!(" data-picture=\"{number}\""))
        .unwrap_or_default();
    let (class, why) = match rule {
        Some(rule) if evidence.is_empty() => ("decision", rule.clone()),
        Some(rule) => ("decision", format!("{rule}: {evidence}")),
        None => ("input", String::new()),
    };
    format!(
        "<li class=\"{class}\"><a href=\"#t={}\"{picture}>{}<span>{}</span><small>{}</small></a></li>\n",
        seconds(*at_ms),
        time(*at_ms),
        text(what),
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
