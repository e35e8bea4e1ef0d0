//! What the agent did, step by step.

use machine::evidence::Run;
use machine::text::label;
use maud::{Markup, html};

use super::markdown::markdown;
use super::outcome::output;
use super::{Page, changes, trace};
use crate::jobs::JobStep;
use crate::view::evidence::missed_edit;

pub(super) fn section(page: &Page) -> Markup {
    let steps = &page.result.steps;
    html! {
        section #steps {
            h2 { "Steps" }
            @if steps.is_empty() { p { "It finished no step." } }
            ol { @for (shown, number) in steps.iter().zip(1..) { (step(shown, number, page)) } }
        }
    }
}

fn step(step: &JobStep, number: usize, page: &Page) -> Markup {
    let summary = &step.summary;
    let id = format!("step-{number}");
    let name = format!("Step {number}");
    let is_answer = !summary.text.is_empty() && page.result.answer() == Some(&*summary.text);
    html! {
        li .step id=(id) {
            h3 {
                a href={ "#" (id) } { (name) } " "
                small { (label(summary.tools.join(", "))) } " "
                @match summary.at {
                    Some(at) if page.film.is_some() => {
                        a .moment href=(trace::address(at)) { "Terminal at " (trace::time(at)) }
                    }
                    Some(at) => (trace::time(at)),
                    None => span .moment { "Did not end" },
                }
            }
            div data-place=(name) {
                @if is_answer { p { a href="#answer" { "It gave its answer." } } }
                @else { (markdown(&summary.text)) }
                @for ran in &summary.runs { (run(ran)) }
                @for path in &summary.missed { p .missed { (missed_edit(path)) } "\n" }
                @if step.edits.is_none() {
                    @for path in &summary.written { p { "wrote " code { (label(path)) } } "\n" }
                }
            }
            @if let Some(edits) = &step.edits {
                @for (file, place) in edits.files.iter().zip(1..) {
                    (changes::file(file, &format!("{id}-{place}"), &format!("{name}: "), false))
                }
                (changes::unlisted(edits))
            }
        }
    }
}

fn run(run: &Run) -> Markup {
    let (mood, mark) = match run.mark() {
        None => ("good", "exit code 0".to_owned()),
        Some(mark) if run.is_alarming() => ("bad", mark),
        Some(mark) => ("", mark),
    };
    html! {
        div .run {
            p { code { (run.command) } " " b .badge.(mood) { (mark) } } "\n"
            @if let Some(text) = run.output.as_ref().filter(|text| !text.is_empty()) {
                (output(text)) "\n"
            }
        }
    }
}
