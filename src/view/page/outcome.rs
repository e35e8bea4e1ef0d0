//! What the page opens on: how the job ended, what speaks against it, where its work is, and its answer.

use machine::evidence::Check;
use machine::text::{excerpt, label};
use maud::{Markup, html};
use store::WorkState;

use super::markdown::markdown;
use super::{Page, changes, mood, prose, trace};
use crate::text::count;
use crate::view::advice::{self, Reader};
use crate::view::evidence::CHECK;
use crate::view::fact::{Fact, Rank};
use crate::view::files::CHANGES;
use crate::view::full::WORK;

/// The most bytes of a prompt or an answer, and the most items of a list, that are laid out.
const LONGEST_TEXT: usize = 200_000;
const MOST_ITEMS: usize = 200;

pub(super) fn heading(page: &Page) -> Markup {
    let result = &page.result;
    let totals = page.changes.excerpt.totals();
    html! {
        header {
            h1 { (result.title) }
            p {
                b #state .pill.(mood(result.tone())) { (result.state()) }
                @if let Some(state) = result.work_state { " " b .pill { (state) } }
                " " span { (result.id.with_noun()) }
                @if totals.files > 0 {
                    " " a href="#changes" {
                        (count(totals.files, "file")) " " (changes::counts(totals.added, totals.removed))
                    }
                }
            }
        }
    }
}

pub(super) fn section(page: &Page) -> Markup {
    let result = &page.result;
    let (mut urgent, mut facts) = result.facts();
    // The check, the changes and the work are laid out more fully.
    let has_list = !page.changes.excerpt.files.is_empty() || page.changes.lack.is_none();
    for list in [&mut urgent, &mut facts] {
        list.retain(|fact| fact.label != CHECK && !(fact.label == CHANGES && has_list));
    }
    facts.retain(|fact| fact.label != WORK);
    let of_rank = |rank| urgent.iter().filter(move |fact| fact.rank == rank);
    html! {
        section #outcome aria-label="Outcome" {
            div {
                (cause(page))
                @for fact in of_rank(Rank::Alarm) { (alarm(fact, "bad")) }
                @if let Some(check) = result.check() { (checked(check, page)) }
                @for fact in of_rank(Rank::Failure) { (alarm(fact, "bad")) }
                @for fact in of_rank(Rank::Warning) { (alarm(fact, "warn")) }
                (work(page))
                @if let Some(answer) = result.answer() { (answered(answer, page)) }
                details #prompt .box data-place="Prompt" open[result.answer().is_none()] {
                    summary { h2 { "Prompt" } }
                    p .text { (excerpt(result.asked(), LONGEST_TEXT)) }
                }
            }
            dl #facts data-place="Details" {
                @if result.check().is_none() { dt { (CHECK) } " " dd { "None was run." } "\n" }
                @for fact in &facts { dt { (fact.label) } " " dd { (fact_body(fact)) } "\n" }
            }
        }
    }
}

/// Why it has no answer, and what to do next.
fn cause(page: &Page) -> Markup {
    let result = &page.result;
    html! {
        @if let Some(cause) = result.ending_text() {
            div #cause .box.(mood(result.tone())) data-place="Cause" {
                h2 { @if result.has_asked() { "Its question" } @else { "Why it has no answer" } } "\n"
                p .text { (prose(cause)) }
                (next_steps(page))
                (trace::link_to_cause(page))
            }
        }
    }
}

fn next_steps(page: &Page) -> Markup {
    html! { @for advice in page.result.next_steps() { "\n" p .text { (prose(&advice)) } } }
}

fn checked(check: &Check, page: &Page) -> Markup {
    let (mood, heading) = match check.passed {
        true => ("good", "The check passed"),
        false => ("bad", "The check failed"),
    };
    html! {
        div #check .box.(mood) data-place=(CHECK) {
            h2 { (heading) } "\n"
            p { (prose(&check.as_run().sentence())) } "\n"
            @if !check.output.is_empty() {
                details open[!check.passed] {
                    summary { "Its output" } "\n"
                    (output(&check.output))
                }
            }
            (next_steps(page))
        }
    }
}

/// What a command printed. It is scrolled to its end, where the failure is.
pub(super) fn output(text: &str) -> Markup {
    html! { div .output { pre { (text) } } }
}

fn alarm(fact: &Fact, mood: &str) -> Markup {
    html! {
        div .alarm.box.(mood) data-place=(fact.label) {
            h2 { (fact.label) @if fact.rank == Rank::Failure { " failed" } } "\n"
            (fact_body(fact))
        }
    }
}

fn fact_body(fact: &Fact) -> Markup {
    let listed = &fact.items[..fact.items.len().min(MOST_ITEMS)];
    html! {
        @if !fact.text.is_empty() {
            p .text { (prose(&fact.text)) @if !listed.is_empty() { ":" } } "\n"
        }
        @if !listed.is_empty() {
            ul {
                @for item in listed { li { (label(item)) } "\n" }
                @if fact.total > listed.len() { li { "and " (fact.total - listed.len()) " more" } }
            }
        }
        @if !fact.quote.is_empty() { (output(&fact.quote)) }
        @if let Some(advice) = &fact.advice { "\n" p .text.advice { (advice) } }
    }
}

/// Where the work was when the page was made, and the commands that change that.
fn work(page: &Page) -> Markup {
    let result = &page.result;
    let Some(state) = result.work_state else {
        return html! {};
    };
    let (heading, place) = match (state, &result.branch) {
        (WorkState::Waiting, _) => ("Not applied yet", "is in a private copy".to_owned()),
        (WorkState::Applied, None) => ("Applied", "is in your files".to_owned()),
        (WorkState::Applied, Some(branch)) => {
            ("Applied", format!("is on the branch {}", label(branch)))
        }
        (WorkState::Undone, Some(branch)) => (
            "Undone",
            format!("is on the branch {}, and not in your files", label(branch)),
        ),
        (WorkState::Undone, None) => (
            "Undone",
            "was taken out of your files, or a part was".into(),
        ),
        (WorkState::Discarded, _) => ("Discarded", "was given up".to_owned()),
    };
    let choices = advice::choices(&result.id, state, result.branch.is_some(), Reader::Person);
    html! {
        div #work .box data-place="Work" {
            h2 { (heading) } "\n"
            p { "As of this page, the work " (place) "." } "\n"
            @for (purpose, command) in choices {
                p .choice { span { (purpose) } " " code { (command) } } "\n"
            }
        }
    }
}

fn answered(answer: &str, page: &Page) -> Markup {
    html! {
        div #answer .box {
            h2 {
                @if page.result.is_workers() { "Its latest report" } @else { "Answer" }
                " " button #copy type="button" hidden { "Copy" }
            }
            div data-place="Answer" { (markdown(&excerpt(answer, LONGEST_TEXT))) }
            @if answer.len() > LONGEST_TEXT {
                p .notice { "It is cut here. The button copies all of it." }
            }
        }
    }
}
