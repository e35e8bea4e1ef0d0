//! A Worker's event in full, which for a committed report is what the agent said and what the files
//! say.

use machine::text::one_line;
use machine::worker::{Committed, Notice, Test, WorkerId};

use super::advice::Reader;
use super::evidence;
use super::fact::Fact;
use super::files::lost_work;
use crate::text::count;

const LONGEST_OBSTACLES: usize = 400;

/// A controller reads this a page at a time, so none of its report is cut, and what must not be missed comes
/// before the parts that can be long.
pub(crate) fn event_text(worker: &WorkerId, notice: &Notice) -> String {
    let Some(committed) = &notice.report else {
        return notice.summary.clone();
    };
    let Committed { report, .. } = &**committed;
    let outside = &committed.outside_allowed_paths;
    let loss = lost_work(
        &worker.clone().into(),
        &committed.lost_work,
        &committed.to_restore,
        &committed.lost_from_git,
        Reader::Model,
    );

    let check = committed.check.as_ref();
    let mut facts = Vec::from_iter(check.map(evidence::check));
    facts.extend(evidence::failing(&committed.failing, check));
    facts.extend(loss);
    facts.sort_by_key(|fact| fact.rank);

    let mut parts = Vec::from_iter(facts.iter().map(Fact::to_string));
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
        Some(files) => whole_list("Changed files, which worker_diff shows", files)
            .unwrap_or("It changed no file.".to_owned()),
    });
    let others = "Also changed since it started, by someone else";
    parts.extend(whole_list(others, &committed.other_changes));
    parts.extend(evidence::listed(&committed.runs).map(|fact| fact.to_string()));
    parts.join("\n")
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
