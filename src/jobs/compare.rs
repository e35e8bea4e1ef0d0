//! Works out a job's work: gathers what its snapshots and the disk show, for the rules to judge.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use machine::Millis;
use machine::files::{Change, ChangeKind, Snapshot, SnapshotId, Work};

use super::history::History;
use super::repository;
use super::rules::lost::Losses;
use super::rules::{self, ChangedFile, FileHistory, authors};
use crate::Error;
use crate::files::unprotected::{self, is_newer};
use crate::files::{
    self, Committed, Node, Snapshotter, Transaction, Tree, TreePath, TreePathBuf, canonical, date,
    lines,
};

/// How long after a stream's last event a write may still be its agent's.
const LATEST_WRITE: Millis = Millis::secs(10);

/// Takes one more snapshot, and works out what became of the files. If the job is over,
/// `last_event_at` is the time of its stream's last event.
pub(crate) fn conclude(
    history: &History,
    snapshotter: &mut Snapshotter,
    last_event_at: Option<Millis>,
) -> Result<Work, Error> {
    let first = history.first()?;
    // A copy that somebody has removed doesn't mean that the agent deleted every file.
    let is_copy_gone = history.copy.as_ref().is_some_and(|copy| !copy.is_dir());
    let last = match history.snapshots.last() {
        Some((_, latest)) if is_copy_gone => latest.clone(),
        _ => snapshotter.take()?,
    };

    // A file that was written just before must not count as newer, in the same millisecond.
    let begun = date(first.begun_at + Millis(1));
    let comparison = Comparison {
        history,
        root: &snapshotter.root.clone(),
        first: &*snapshotter.tree(&first.id)?,
        last: &*snapshotter.tree(&last)?,
        tool_paths: ToolPaths::new(&history.tool_paths, &snapshotter.root, begun),
        begun,
        over: last_event_at.map(|at| date(history.clock_origin + at + LATEST_WRITE)),
    };
    let mut work = Work::between(&first.id, &last);
    comparison.add_changes(snapshotter, first, &mut work)?;
    comparison.add_unprotected(&mut work);

    let refs = snapshotter.refs();
    if history.copy.is_some() {
        let before = first.refs.clone().unwrap_or_default();
        repository::report_in_copy(&before, &refs.unwrap_or_default(), &mut work);
    } else if let Some(before) = &first.refs {
        repository::report_in_target(before, refs, &mut work);
    }
    Ok(work)
}

/// A job's first snapshot beside its last. The files must still be as the last has them, since
/// their times are read too.
struct Comparison<'a> {
    history: &'a History,
    root: &'a Path,
    first: &'a Tree,
    last: &'a Tree,
    tool_paths: ToolPaths,
    /// When the first snapshot was begun.
    begun: SystemTime,
    /// If the last came late: the time after which no write can be the agent's.
    over: Option<SystemTime>,
}

impl Comparison<'_> {
    fn add_changes(
        &self,
        snapshotter: &mut Snapshotter,
        first: &Snapshot,
        work: &mut Work,
    ) -> Result<(), files::Error> {
        let transaction = snapshotter.contents.reading()?;
        let histories = file_histories(&transaction, self.history, &work.first, &work.last)?;
        let changed: Vec<_> = histories
            .iter()
            .filter(|(path, _)| self.is_changed(path))
            .map(|(path, in_between)| self.changed_file(path, in_between))
            .collect();

        let environment = &snapshotter.environment;
        let secrets = self.first.ignored_contents().collect();
        let mut losses = Losses {
            transaction: &transaction,
            committed: Committed::new(self.root, environment, self.first, first.refs.as_ref()),
            new_contents: changed.iter().filter_map(|file| file.after).collect(),
        };
        for file in changed {
            let path = file.path.to_string();
            if losses.is_lost(&file)? {
                work.lost_work.push(path.clone());
            }
            if !file.in_between.was_ignored {
                work.changed_files.push(path.clone());
            }
            let private = file.is_private(&secrets);
            let mut lines = None;
            if rules::has_lines_to_show(private, file.kind, file.after) {
                lines = lines::count(&transaction, file.before, file.after)?;
            }
            let by = match self.history.copy {
                Some(_) => authors::in_copy(&self.history.job, &file),
                None => authors::in_target(&self.history.job, &file),
            };
            work.changes.push(Change {
                path,
                change: file.kind,
                by,
                lines,
                private,
            });
        }
        Ok(())
    }

    /// Whether a file or a link is known to differ at `path`.
    fn is_changed(&self, path: &TreePath) -> bool {
        let before = self.first.get(path);
        let after = self.last.get(path);
        // A file that can't be read any more has only its size and its time to go by.
        if let Some(Node::File { content, .. }) = before
            && let Some(Node::UnreadFile { size }) = after
        {
            return content.size != size || is_newer(&path.under(self.root), self.begun);
        }
        let is_replaced = before.is_some() && after.is_some();
        self.first.held(path) != self.last.held(path)
            && self.first.knows(path)
            && (is_replaced || self.last.knows_if_held_before(path))
    }

    fn changed_file<'a>(&self, path: &'a TreePath, in_between: &'a FileHistory) -> ChangedFile<'a> {
        let before = self.first.content(path);
        let kind = match self.last.get(path) {
            _ if before.is_none() => ChangeKind::Added,
            Some(Node::File { .. } | Node::Link { .. } | Node::UnreadFile { .. }) => {
                ChangeKind::Modified
            }
            _ => ChangeKind::Deleted,
        };
        ChangedFile {
            path,
            kind,
            before,
            after: self.last.content(path),
            in_between,
            is_named_by_tool: self.tool_paths.inside.contains(path),
            is_written_after_end: self
                .over
                .is_some_and(|over| is_newer(&path.under(self.root), over)),
        }
    }

    fn add_unprotected(&self, work: &mut Work) {
        let may_have_run_commands = self
            .history
            .intervals_until(&work.last)
            .any(|(interval, _)| interval.may_have_run_commands);
        let search = unprotected::Search {
            root: self.root,
            first: self.first,
            last: self.last,
            since: self.begun,
            written: &self.tool_paths.inside,
            is_deep: may_have_run_commands || self.history.copy.is_some(),
        };
        for entry in search.run() {
            work.unprotected.push(entry.path.to_string());
            if entry.node.is_unread_file() && !entry.is_ignored {
                work.changed_files.push(entry.path.to_string());
            }
        }
        work.unprotected.extend(self.tool_paths.outside.clone());
        work.changed_files.sort();
        work.changed_files.dedup();
    }
}

/// The history of each path that changed in any interval, and of some that were only ignored.
fn file_histories(
    transaction: &Transaction<'_>,
    history: &History,
    first: &SnapshotId,
    last: &SnapshotId,
) -> Result<BTreeMap<TreePathBuf, FileHistory>, files::Error> {
    let mut files = BTreeMap::<_, FileHistory>::new();
    let mut start = first;
    for (interval, end) in history.intervals_until(last) {
        let (before, after) = Tree::load_unshared(transaction, start, end)?;
        for path in before.differences(&after) {
            let file = files.entry(path.to_owned()).or_default();
            file.changed_during_command |= interval.may_have_run_commands;
            // One that was not read has an unknown content, which is not the same as none.
            if !after.get(path).is_some_and(Node::is_unread_file) {
                file.versions.push(after.content(path));
            }
        }
        for entry in before.entries.into_iter().chain(after.entries) {
            if entry.is_ignored {
                files.entry(entry.path).or_default().was_ignored = true;
            }
        }
        start = end;
    }
    Ok(files)
}

/// The paths that the agent's own tools were given.
#[derive(Default)]
struct ToolPaths {
    /// Those in the Target, both as they were written and as they resolve.
    inside: BTreeSet<TreePathBuf>,
    /// Those outside it that have changed.
    outside: BTreeSet<String>,
}

impl ToolPaths {
    fn new(given: &[PathBuf], root: &Path, since: SystemTime) -> Self {
        let mut paths = Self::default();
        for path in given {
            paths.inside.extend(TreePathBuf::relative(root, path));
            let resolved = canonical(path);
            if let Some(inside) = TreePathBuf::relative(root, &resolved) {
                paths.inside.insert(inside);
            } else if is_newer(&resolved, since) {
                paths.outside.insert(resolved.display().to_string());
            }
        }
        paths
    }
}
