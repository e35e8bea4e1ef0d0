//! Sets a report beside the evidence: the agent's own runs, the check, and the files.

use super::context::Context;
use super::report::{self, Committed, Report};
use crate::evidence::Check;
use crate::files::Author;

/// A report with all that its controller needs to judge it. `changed_files` are the Worker's.
pub(super) fn review(
    cx: &mut Context,
    report: Report,
    changed_files: Option<Vec<String>>,
    check: Option<Check>,
) -> Committed {
    let reported = std::mem::replace(&mut cx.runs_reported, cx.runs.all().len());
    let mut committed = Committed {
        outside_allowed_paths: report::outside(
            changed_files.as_deref().unwrap_or_default(),
            &cx.start.scope,
            cx.start.spelling,
        ),
        changed_files,
        other_changes: Vec::new(),
        lost_work: Vec::new(),
        to_restore: Vec::new(),
        lost_from_git: Vec::new(),
        runs: cx.runs.all()[reported..].to_vec(),
        failing: Vec::new(),
        contradicted: Vec::new(),
        unseen: Vec::new(),
        report,
        check,
    };
    if let Some(work) = cx.work.take() {
        // In a copy, those are only what an earlier check wrote.
        let is_shared = cx.start.isolation().is_none();
        let changes = work.changes.iter();
        let others = changes.filter(|change| is_shared && change.by == Author::Other);
        committed.other_changes = others.map(|change| change.path.clone()).collect();
        committed.lost_work = work.lost_work;
        committed.to_restore = work.to_restore;
        committed.lost_from_git = work.lost_from_git;
    }

    let runs = cx.runs.with(committed.check.as_ref());
    committed.failing = runs.failing();
    for test in committed.report.tests.iter().filter(|test| test.passed) {
        if let Some(run) = runs.contradiction_of(&test.command) {
            committed.contradicted.push(test.command.clone());
            if !committed.failing.contains(run) {
                committed.failing.push(run.clone());
            }
        } else if runs.last_with(&test.command).is_none() {
            committed.unseen.push(test.command.clone());
        }
    }
    committed
}
