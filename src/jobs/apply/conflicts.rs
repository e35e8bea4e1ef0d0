//! What an undo or an apply does about the files that it can't merge.

use std::collections::BTreeSet;

use machine::files::{Direction, Hindrance, Input, Reason};
use machine::text::label;
use machine::{Code, Refusal};
use store::Job;

use super::part::Part;
use crate::Error;
use crate::files::{self, Plan, Snapshotter, TreePath, TreePathBuf};
use crate::jobs::Chain;

/// What a conflict leads to.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum OnConflict {
    /// Nothing is written.
    Refuse,
    /// Nothing is written to the Target, and the job's copy gets markers for its agent to resolve.
    MarkInCopy,
    /// The Target gets those markers, and all else.
    MarkInTarget,
}

/// An ignored file never blocks the rest, unless the caller has named it.
pub(super) fn leave_busy_ignored_files(
    parts: &mut [Part],
    plan: &mut Plan,
    snapshotter: &Snapshotter,
) {
    let mut busy: Vec<TreePathBuf> = plan.conflicts().map(TreePath::to_owned).collect();
    busy.extend(plan.unreplaceable(&snapshotter.root));
    for part in parts {
        let is_left = |path: &&TreePath| {
            part.sides.contains_key(*path)
                && part.record.versions.is_ignored(path)
                && !part.is_named(path)
        };
        let left = Vec::from_iter(busy.iter().map(|path| &**path).filter(is_left));
        for path in &left {
            plan.leave(path);
        }
        part.hinder(
            left.into_iter()
                .map(|path| (path, Hindrance::IgnoredAndBusy)),
        );
    }
}

/// Refuses a plan with conflicts, unless they are to be marked. Returns the files that then are.
pub(super) fn deal_with(
    parts: &mut [Part],
    plan: &mut Plan,
    on_conflict: OnConflict,
    chain: &Chain,
    snapshotter: &mut Snapshotter,
) -> Result<Vec<String>, Error> {
    if on_conflict == OnConflict::MarkInTarget {
        return Ok(plan.accept_conflicts(&snapshotter.contents.reading()?, &snapshotter.root));
    }
    let own = &mut parts[0];
    if let Some(copy) = own.job.copy()
        && on_conflict == OnConflict::MarkInCopy
        && plan.has_conflicts()
    {
        own.record.tell(Input::Conflicted {
            before: plan.before.clone(),
            paths: plan.mark_conflicts(copy),
        });
        own.record.commit()?;
    }

    let choices = parts.iter().map(|part| part.record.history().choice());
    let entangled = choices.flat_map(|choice| choice.spared_as(Reason::Conflict));
    let changed_since = plan.conflicts().map(TreePath::to_string);
    let paths: BTreeSet<_> = entangled.cloned().chain(changed_since).collect();
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    Err(refusal(paths, parts[0].record.history().choice().direction, chain).into())
}

/// It names a Task of the same chain that has changed one of the files too, and stands in the way.
fn refusal(paths: BTreeSet<String>, direction: Direction, chain: &Chain) -> Refusal {
    let shared_file = |job: &Job| {
        let mut changes = job.work()?.changes.iter();
        changes
            .find(|change| paths.contains(&change.path))
            .map(|change| label(&change.path))
    };
    let is_in_target = |job: &&Job| job.work_state() == Some(store::WorkState::Applied);
    let later = chain.later.iter().rev().filter(is_in_target);
    let later = later.filter_map(|job| Some((job, "followed it up", shared_file(job)?)));
    let earlier = chain
        .earlier
        .iter()
        .filter(|job| direction == Direction::Apply && !is_in_target(job));
    let earlier =
        earlier.filter_map(|job| Some((job, "came before it, is not applied", shared_file(job)?)));
    let cause = later.chain(earlier).next().map(|(job, relation, file)| {
        format!(
            "\n{job} {relation}, and has changed {file} too. This takes them together: \
             pi-freebuff {direction} --chain {}",
            chain.newest().id()
        )
    });
    let paths = paths.into_iter().collect();
    let conflict = files::Error::Conflict { paths };
    Code::Conflict.because(format!("{conflict}{}", cause.unwrap_or_default()))
}
