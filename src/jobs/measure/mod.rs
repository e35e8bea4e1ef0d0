//! Measures a job's edits for its files machine, which never sees a text.

mod chain;
mod commits;
mod damage;
mod ignored;
mod missing;
mod present;
mod remains;
mod repository;
mod secrets;
mod settings;
mod traces;
mod words;

use std::collections::BTreeSet;
use std::path::Path;
use std::time::{Duration, SystemTime};

use machine::Millis;
use machine::files::{Author, Change, ChangeKind, Findings, Refs, Repository, Work};

use self::damage::Assessor;
pub(super) use self::remains::Inspector;
use self::repository::{GitAssessor, GitFindings};
pub(crate) use self::traces::Traces;
use super::record::{Record, Version, is_in_version_control, is_version_control_folder};
use super::repository::{head_move, report_in_copy};
use crate::Error;
use crate::files::unprotected::{self, is_newer};
use crate::files::{
    self, Committed, Node, SecretsByFile, Snapshotter, Transaction, Tree, TreePath, TreePathBuf,
    date, git_problem, lines,
};

/// How long the ignored folders may be searched for a change.
const SEARCHING: Duration = Duration::from_secs(1);

/// When the first snapshot was begun. A file that was written just before must not count as newer,
/// in the same millisecond.
pub(super) fn begun(record: &Record) -> SystemTime {
    date(record.history().start().first.begun_at + Millis(1))
}

/// What the edits come to. The files must still be as the latest snapshot has them, since their
/// times are read too.
pub(super) fn findings(
    record: &Record,
    snapshotter: &mut Snapshotter,
    searched: Option<&SecretsByFile>,
) -> Result<Findings, Error> {
    let history = record.history();
    let start = history.start();
    let latest = history
        .snapshots()
        .last()
        .map_or(&start.first.id, |latest| &latest.id);
    let last = snapshotter.tree(latest)?;
    let root = snapshotter.root.clone();
    let environment = snapshotter.environment.clone();

    let mut work = Work::between(&start.first.id, latest);
    work.with_secrets = secrets::files_with_secrets(record, snapshotter, searched)?;
    let mut changed_files = Vec::new();
    let changes = changes(record, snapshotter, &last, &work, &mut changed_files)?;
    work.changes = ignored::sum_up_changes(record, &last, changes);
    add_unprotected(record, &root, &last, &mut work, &mut changed_files);
    changed_files.sort();
    changed_files.dedup();
    work.changed_files = changed_files.into();
    let refs = snapshotter.refs();
    // git is asked why only if it has failed.
    if refs.is_none() {
        work.warnings.extend(git_problem(&root, &environment));
    }
    let before = start.first.refs.as_ref();
    if start.is_copy {
        let none = Refs::default();
        report_in_copy(
            before.unwrap_or(&none),
            refs.as_ref().unwrap_or(&none),
            &mut work,
        );
    } else if let Some((before, after)) = before.zip(refs.as_ref()) {
        work.head = head_move(before, after);
    }
    let in_git = GitAssessor {
        history,
        git_dirs: &snapshotter.git_dirs,
        transaction: &snapshotter.contents.reading()?,
        last: &last,
        refs: refs.as_ref(),
        committed: Committed::new(&root, &environment, &record.versions.first, before),
        found: GitFindings::default(),
    }
    .assess()?;
    work.unprotected.extend(in_git.unprotected);

    let inspector = Inspector::new(record, &last, &root, &environment);
    let damage = Assessor::new(record, &last, inspector).assess(&mut snapshotter.contents)?;
    Ok(Findings {
        work: Box::new(work),
        damage,
        git_damage: in_git.damage,
    })
}

/// It adds those that git doesn't ignore to `changed_files`.
fn changes(
    record: &Record,
    snapshotter: &mut Snapshotter,
    last: &Tree,
    work: &Work,
    changed_files: &mut Vec<String>,
) -> Result<Vec<Change>, files::Error> {
    let mut changes = Vec::new();
    let versions = &record.versions;
    let paths: BTreeSet<_> = versions.paths().chain(versions.unreadable()).collect();
    for path in paths {
        let name = path.to_str_lossy();
        let mut whole = Version {
            snapshot: versions.latest(),
            before: versions.first.held(path),
            after: last.held(path),
        };
        let is_readable = last.knows_if_held_before(path);
        let has_changed = if is_readable {
            whole.before != whole.after
        } else {
            whole.before.is_some() && record.author(path, versions.latest()).is_some()
        };
        if !has_changed || record.is_leftover(path) {
            continue;
        }

        let by = record.history().author(&name);
        let kind = match last.get(path) {
            Some(Node::UnreadFile { .. }) => ChangeKind::Modified,
            _ => kind_of(whole),
        };
        let secret = work.has_secret_in(&name);
        let mut change = Change {
            path: name.into_owned(),
            change: kind,
            by,
            lines: None,
            private: secret || versions.is_private(path),
            secret,
        };
        if is_readable && !change.private {
            // Each file has a transaction of its own, so that no snapshot waits for them all.
            let transaction = snapshotter.contents.reading()?;
            // The lines are those that its diff has, which leaves out the edits of others.
            let is_agents = |snapshot| record.is_agents(path, snapshot);
            if by != Author::Other
                && let Some(before) = versions.without(&transaction, path, last, is_agents)?
            {
                whole.before = before;
            }
            change.lines = count_lines(&transaction, whole)?;
        }
        if !versions.was_ignored(path) {
            changed_files.push(change.path.clone());
        }
        changes.push(change);
    }
    Ok(changes)
}

pub(super) fn kind_of(edit: Version) -> ChangeKind {
    match (edit.before, edit.after) {
        (None, _) => ChangeKind::Added,
        (_, None) => ChangeKind::Deleted,
        _ => ChangeKind::Modified,
    }
}

/// An edit as a line of a list.
pub(super) fn describe(
    transaction: &Transaction<'_>,
    record: &Record,
    path: &TreePath,
    edit: Version,
    by: Author,
) -> Result<Change, files::Error> {
    let secret = record.has_secret_in(path);
    let private = record.is_private(path);
    Ok(Change {
        path: path.to_string(),
        change: kind_of(edit),
        by,
        lines: if private {
            None
        } else {
            count_lines(transaction, edit)?
        },
        private,
        secret,
    })
}

fn count_lines(
    transaction: &Transaction<'_>,
    edit: Version,
) -> Result<Option<(u32, u32)>, files::Error> {
    lines::count(transaction, edit.content_before(), edit.content_after())
}

/// The files that the agent's file tools were given.
pub(super) fn written_by_tools(record: &Record) -> impl Iterator<Item = TreePathBuf> {
    let steps = record.history().activity().steps().iter();
    let writes = steps.flat_map(|logged| &logged.step.writes);
    writes.map(|write| TreePath::new(&write.path).to_owned())
}

fn add_unprotected(
    record: &Record,
    root: &Path,
    last: &Tree,
    work: &mut Work,
    changed_files: &mut Vec<String>,
) {
    let history = record.history();
    let steps = history.activity().steps().iter().map(|logged| &logged.step);
    let is_deep = history.activity().may_have_run_commands() || history.start().is_copy;
    let search = unprotected::Search {
        root,
        first: &record.versions.first,
        last,
        since: begun(record),
        written: &written_by_tools(record).collect(),
        patience: is_deep.then_some(SEARCHING),
    };
    let kept = BTreeSet::from_iter(history.repositories().all().iter().map(Repository::path));
    for entry in search.among(|_| true) {
        if kept.contains(&*entry.path.to_str_lossy()) {
            continue;
        }
        // Such a folder changes at each of its system's commands, and only matters once it is gone.
        let is_bookkeeping =
            |folder: &TreePath| is_version_control_folder(folder) && last.get(folder).is_some();
        if entry
            .path
            .parents()
            .chain([&*entry.path])
            .any(is_bookkeeping)
        {
            continue;
        }
        work.unprotected.push(entry.path.to_string());
        if entry.node.is_unread_file() && !entry.is_ignored && !is_in_version_control(&entry.path) {
            changed_files.push(entry.path.to_string());
        }
    }

    let outside: BTreeSet<_> = steps.flat_map(|step| &step.outside).collect();
    let outside = outside
        .into_iter()
        .filter(|path| is_newer(path, search.since));
    work.unprotected
        .extend(outside.map(|path| path.display().to_string()));

    for folder in record.versions.paths() {
        if record.versions.can_bring_back(folder, last) {
            work.warnings
                .push(format!("The folder {folder} is gone. A snapshot has it."));
        }
    }
}
