//! A Worker's event in full, which for a committed report is what the agent said and what the files
//! say.

use machine::text::{excerpt, one_line};
use machine::worker::{Committed, Notice, Status, Test, Topic, WorkerId};
use store::WorkerView;

use super::advice::Reader;
use super::card::{Card, Form, Tone};
use super::evidence;
use super::fact::{Fact, Rank, in_a_row};
use super::files::{CHANGES, lost_work};
use crate::text::count;

const LONGEST_OBSTACLES: usize = 400;
/// The most bytes of a summary on a card.
const LONGEST_SUMMARY: usize = 4000;

/// A controller reads this a page at a time, so none of its report is cut, and what must not be missed comes
/// before the parts that can be long.
pub(crate) fn event_text(worker: &WorkerId, notice: &Notice) -> String {
    let Some(committed) = &notice.report else {
        return notice.summary.clone();
    };
    let Committed { report, .. } = &**committed;
    let outside = &committed.outside_allowed_paths;
    let facts = leading_facts(worker, committed, Reader::Model);
    let mut parts = Vec::from_iter(facts.iter().map(|fact| fact.without_advice().to_string()));
    parts.push(notice.summary.clone());
    let obstacles = committed.obstacles();
    if !obstacles.is_empty() {
        let obstacles = one_line(&obstacles.join("; "), LONGEST_OBSTACLES);
        parts.push(format!("These block its acceptance: {obstacles}"));
    }
    if !outside.is_empty() {
        let files = count(outside.len(), "file");
        parts.push(format!("{files} changed outside allowedPaths."));
    }
    // The notice has only the start of a long summary.
    if !notice.summary.contains(&report.summary) {
        parts.push(report.summary.clone());
    }

    let tests: Vec<_> = report
        .tests
        .iter()
        .map(|test| test_line(test, committed))
        .collect();
    parts.push(whole_list("Tests", &tests).unwrap_or("No tests were reported.".to_owned()));
    parts.extend(whole_list("Open problems", &report.open_problems));
    parts.extend(whole_list("Outside allowedPaths", outside));
    parts.push(match &committed.changed_files {
        None => "Changed files are not known, since this is not a git repository.".to_owned(),
        Some(files) => {
            whole_list("Changed files", files).unwrap_or("It changed no file.".to_owned())
        }
    });
    let others = "Also changed since it started, by someone else";
    parts.extend(whole_list(others, &committed.other_changes));
    parts.extend(evidence::listed(&committed.runs).map(|fact| fact.to_string()));
    parts.join("\n")
}

/// What the controller can do about an event.
pub(crate) fn event_advice(worker: &WorkerId, notice: &Notice) -> Vec<String> {
    let mut advice = Vec::new();
    if notice.topic == Topic::ApprovalNeeded {
        advice.push(format!(
            "You can't approve it. Ask the user to answer in its window, or with `pi-freebuff workers \
             attach {worker}`. worker_stop refuses it."
        ));
    }
    if let Some(committed) = &notice.report {
        let facts = leading_facts(worker, committed, Reader::Model);
        advice.extend(facts.iter().filter_map(Fact::labelled_advice));
        if (committed.changed_files.as_ref()).is_some_and(|files| !files.is_empty()) {
            advice.push("worker_diff shows its changes.".to_owned());
        }
    }
    advice
}

/// The same event for the person.
pub(crate) fn event_card(worker: &WorkerView, notice: &Notice) -> Card {
    let WorkerView { id, title, .. } = worker;
    let heading = format!("Worker {id} is {}.", worker.state.in_words());
    let Some(committed) = &notice.report else {
        let card = Card::headed(Tone::Warning, heading).and(title);
        return card.with_body(Form::Text, &notice.summary);
    };
    let Committed { report, .. } = &**committed;
    let mut facts = leading_facts(id, committed, Reader::PersonInOmp);
    let tone = tone(committed, &facts);
    let changed = committed.changed_files.as_deref().unwrap_or_default();
    let in_short = format!(
        "Changed {}: {}",
        count(changed.len(), "file"),
        in_a_row(changed.iter().map(String::as_str))
    );

    facts.extend(
        Fact::new(Rank::Outcome, CHANGES, "")
            .listing(changed)
            .map(|fact| fact.in_short(in_short)),
    );
    facts.extend(claims(committed));
    facts.extend(evidence::listed(&committed.runs));
    let summary = excerpt(&report.summary, LONGEST_SUMMARY);
    (Card::headed(tone, heading).and(title))
        .with_facts(facts, |card| card.with_body(Form::Markdown, &summary))
}

/// `facts` are what speaks against the report.
pub(super) fn tone(committed: &Committed, facts: &[Fact]) -> Tone {
    match committed.report.status {
        Status::Completed if committed.obstacles().is_empty() => Tone::of_success(facts),
        Status::Completed | Status::Failed => Tone::Error,
        _ => Tone::Warning,
    }
}

/// What a report says besides its summary, and what speaks against that.
pub(super) fn claims(committed: &Committed) -> impl Iterator<Item = Fact> {
    let Committed { report, .. } = committed;
    let tests = Vec::from_iter(report.tests.iter().map(|test| test_line(test, committed)));
    let list = |rank, label, items: &[String]| Fact::new(rank, label, "").listing(items);
    let outside = &committed.outside_allowed_paths;
    let facts = [
        list(Rank::Warning, "Can't be accepted", &committed.obstacles()),
        list(Rank::Warning, "Outside allowedPaths", outside),
        list(Rank::Outcome, "Tests", &tests),
        list(Rank::Outcome, "Problems", &report.open_problems),
    ];
    facts.into_iter().flatten()
}

/// The check, the commands that failed and any lost work, from the most urgent down.
fn leading_facts(worker: &WorkerId, committed: &Committed, reader: Reader) -> Vec<Fact> {
    let check = committed.check.as_ref();
    let mut facts = Vec::from_iter(check.map(evidence::check));
    facts.extend(evidence::failing(&committed.failing, check));
    facts.extend(lost_work(
        &worker.clone().into(),
        &committed.lost_work,
        &committed.to_restore,
        &committed.lost_from_git,
        reader,
    ));
    facts.sort_by_key(|fact| fact.rank);
    facts
}

fn test_line(test: &Test, committed: &Committed) -> String {
    let result = if !test.passed {
        "FAILED"
    } else if committed.contradicted.contains(&test.command) {
        "said to pass, but its last run FAILED"
    } else if committed.unseen.contains(&test.command) {
        "said to pass, but no run of it was seen"
    } else {
        "passed"
    };
    format!("{result}: {}", test.command)
}

fn whole_list(heading: &str, items: &[String]) -> Option<String> {
    let line = |item: &String| format!("\n- {}", one_line(item, usize::MAX));
    let lines: String = items.iter().map(line).collect();
    (!items.is_empty()).then(|| format!("{heading}:{lines}"))
}
