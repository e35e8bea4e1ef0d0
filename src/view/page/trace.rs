//! The terminal, beside the steps and the events that lead to its moments. With scripts it covers the
//! rest of the page while the address names a moment. Without, it is the page's end, and has one screen.

use base64::prelude::{BASE64_STANDARD, Engine};
use machine::Millis;
use machine::text::one_line;
use maud::{Markup, html};
use replay::{Entry, Film, Moment};

use super::{Page, mood, prose};
use crate::jobs::JobStep;

const SPEEDS: [u32; 5] = [1, 2, 4, 16, 64];

pub(super) fn section(page: &Page) -> Markup {
    let result = &page.result;
    let film = page.film.as_ref();
    let steps = result.steps.iter().zip(1..);
    let steps = steps.filter_map(|(step, number)| {
        let at = step.summary.at?;
        Some((at, step_row(step, number, at)))
    });
    let events = (result.timeline.iter()).map(|entry| (entry.at_ms, event_row(entry, film)));
    let mut rows = Vec::from_iter(events.chain(steps));
    rows.sort_by_key(|&(at, _)| at);

    let still = film.map(|film| film.cause.as_ref().unwrap_or(&film.last));
    html! {
        section #terminal {
            div #controls {
                a #back href="#outcome" { "← Review" }
                h2 { "Terminal" }
                @if let Some(film) = film { (player(film.last.at)) }
            }
            div #rows {
                input #everything type="checkbox" checked[result.steps.is_empty()];
                label for="everything" { " Every key, screen and decision" }
                ol #timeline { @for (_, row) in &rows { (row) "\n" } }
            }
            div #stage {
                @match still {
                    Some(still) => div #screen role="img" aria-label="The terminal" { (still.text) },
                    None => p .notice { "The terminal's frames were pruned from the log." },
                }
            }
            div #caption {
                @if let Some(cause) = result.ending_text() {
                    p #why .box.text.(mood(result.tone())) { (prose(cause)) }
                }
                div #detail {}
            }
            @if let Some(film) = film {
                script #film type="application/octet-stream" { (BASE64_STANDARD.encode(&film.packed)) }
            }
        }
    }
}

fn player(end: Millis) -> Markup {
    html! {
        div #player hidden {
            button #play type="button" title="Space plays. J and K step through the rows." { "Play" }
            select #speed aria-label="Speed" {
                @for speed in SPEEDS { option value=(speed) { (speed) "×" } }
            }
            input #time type="range" min="0" max=(end.0) value=(end.0) aria-label="Time";
            output #clock {}
        }
    }
}

fn step_row(step: &JobStep, number: usize, at: Millis) -> Markup {
    let summary = &step.summary;
    let what = match summary.runs.first() {
        Some(run) => format!("$ {}", run.command),
        None if summary.text.is_empty() => summary.tools.join(", "),
        None => summary.text.clone(),
    };
    let has_failed = summary.runs.iter().any(|run| run.is_alarming());
    html! {
        li .failed[has_failed] {
            a href=(address(at)) data-step=(number) {
                (time(at)) " " b { "Step " (number) } " " small { (one_line(&what, 120)) }
            }
        }
    }
}

fn event_row(entry: &Entry, film: Option<&Film>) -> Markup {
    // Events of one millisecond can have different screens, so each names its own picture.
    let picture = film.zip(entry.number);
    let picture = picture.and_then(|(film, number)| film.pictures_of_entries.get(number));
    let picture = picture.map(|picture| format!("&picture={picture}"));
    html! {
        li .event.input[entry.rule.is_none()] {
            a href={ (address(entry.at_ms)) (picture.unwrap_or_default()) } {
                (time(entry.at_ms)) " " span { (entry.what) } " "
                @if let Some(rule) = &entry.rule {
                    small { (rule) @if !entry.evidence.is_empty() { ": " (entry.evidence) } }
                }
            }
        }
    }
}

/// The link to the screen that shows why a job has no answer, or else to its last.
pub(super) fn link_to_cause(page: &Page) -> Markup {
    let Some(film) = &page.film else {
        return html! {};
    };
    let (moment, words) = match &film.cause {
        Some(moment) => (moment, "See it on freebuff's screen, at "),
        None => (&film.last, "See the last screen, at "),
    };
    let Moment {
        at, picture, row, ..
    } = moment;
    let row = row.map(|row| format!("&row={row}")).unwrap_or_default();
    html! { p { a href={ (address(*at)) "&picture=" (picture) (row) } { (words) (time(*at)) } } }
}

pub(super) fn address(at: Millis) -> String {
    format!("#t={}", seconds(at))
}

pub(super) fn time(at: Millis) -> Markup {
    html! { time { (format!("{:.1} s", seconds(at))) } }
}

fn seconds(at: Millis) -> f64 {
    at.0 as f64 / 1000.0
}
