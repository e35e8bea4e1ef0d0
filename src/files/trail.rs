//! Works out, from a run of snapshots, what became of the files and who changed them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use bstr::{BStr, BString};
use machine::Millis;
use machine::files::{Author, Change, ChangeKind, HeadMove, Refs, SnapshotId, Work, list};

use super::contents::{Content, Turn};
use super::lost::Committed;
use super::tree::{Node, Tree, locate};
use super::{Git, Snapshotter, lines, target, unheld};
use crate::Error;

/// All that is known of some work on the files, apart from what its snapshots hold.
pub(crate) struct Trail {
    pub(crate) first: SnapshotId,
    /// When that was begun, and the repository's state then.
    pub(crate) begun: SystemTime,
    pub(crate) refs: Option<Refs>,
    /// Each ends where the next begins, and the last ends the work.
    pub(crate) intervals: Vec<Interval>,
    pub(crate) blame: Blame,
    /// The files that the agent's own tools wrote.
    pub(crate) named: Vec<PathBuf>,
    /// If the last snapshot came late: the time after which no write can be the agent's.
    pub(crate) over_at: Option<SystemTime>,
}

/// Whose the changes are.
#[derive(Clone, Copy)]
pub(crate) enum Blame {
    /// Others work in the same files. Those that the agent's tools named are this author's.
    Guess(Author),
    /// The files are a private copy. Those that its tools named are the first author's, and the rest the second's.
    All(Author, Author),
}

/// A time since the Unix epoch, as file times count it.
pub(crate) fn date(since_epoch: Millis) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from(since_epoch)
}

/// The time from one snapshot to the next.
pub(crate) struct Interval {
    pub(crate) end: SnapshotId,
    pub(crate) may_have_run_commands: bool,
}

/// What the snapshots in between show of one path.
#[derive(Default)]
struct History {
    was_ignored: bool,
    changed_during_command: bool,
    /// Each content that it got, or none where it was deleted.
    versions: Vec<Option<Content>>,
}

impl Trail {
    /// The Target must still be as the last snapshot has it, since file times are read too.
    pub(crate) fn work(&self, snapshotter: &mut Snapshotter) -> Result<Work, Error> {
        let last_id = self
            .intervals
            .last()
            .map_or(&self.first, |interval| &interval.end);
        let (first, last) = (snapshotter.tree(&self.first)?, snapshotter.tree(last_id)?);
        let Snapshotter {
            contents,
            root,
            environment,
            ..
        } = snapshotter;
        let turn = contents.reading()?;
        let (histories, (named, outside)) = (self.histories(&turn)?, self.named_paths(root));

        let is_changed = |path: &&BStr| match (first.get(path), last.get(path)) {
            (Some(Node::File(..)), Some(Node::Unread(size))) => {
                first
                    .held(path)
                    .and_then(Node::content)
                    .is_some_and(|it| it.size != size)
                    || unheld::is_newer(&locate(root, path), self.begun)
            }
            (before, after) => {
                first.held(path) != last.held(path)
                    && first.looked_at(path)
                    && (last.looked_for(path) || before.is_some() && after.is_some())
            }
        };
        let paths: Vec<_> = histories
            .keys()
            .map(BStr::new)
            .filter(|path| first.get(path) != last.get(path))
            .filter(is_changed)
            .collect();
        let secrets: BTreeSet<_> = first
            .0
            .iter()
            .filter(|it| it.is_ignored)
            .filter_map(|it| it.node.content())
            .collect();
        let arrived: BTreeSet<_> = paths
            .iter()
            .filter_map(|path| last.held(path)?.content())
            .collect();
        let mut committed = Committed::new(root, environment, &first, self.refs.as_ref());

        let mut work = Work::between(&self.first, last_id);
        for (path, history) in paths
            .into_iter()
            .filter_map(|path| Some((path, histories.get(path)?)))
        {
            let [before, after] =
                [&first, &last].map(|tree| tree.held(path).and_then(Node::content));
            let is_late = self
                .over_at
                .is_some_and(|over| unheld::is_newer(&locate(root, path), over));
            let change = match (before, last.get(path)) {
                (None, _) => ChangeKind::Added,
                (_, Some(Node::File(..) | Node::Link(..) | Node::Unread(_))) => {
                    ChangeKind::Modified
                }
                _ => ChangeKind::Deleted,
            };
            let by = match (self.blame, named.contains(path)) {
                (Blame::All(author, _), true) | (Blame::All(_, author), false) => author,
                _ if is_late => Author::Other,
                (Blame::Guess(author), true) => author,
                _ if history.changed_during_command => Author::Command,
                _ => Author::Other,
            };
            let private = history.was_ignored
                || after.is_some_and(|it| it.size > 0 && after != before && secrets.contains(&it));
            let is_shown = !private && (after.is_some() || change == ChangeKind::Deleted);
            let lines = if is_shown {
                lines::count(&turn, before, after)?
            } else {
                None
            };

            if let Some(before) = before.filter(|&before| Some(before) != after && !is_late)
                && !(change == ChangeKind::Deleted && arrived.contains(&before))
                && (history.was_ignored
                    || committed.is_lost(&turn, path, before, &history.versions)?)
            {
                work.lost_work.push(path.to_string());
            }
            if !history.was_ignored {
                work.changed_files.push(path.to_string());
            }
            work.changes.push(Change {
                path: path.to_string(),
                change,
                by,
                lines,
                private,
            });
        }
        drop(turn);

        let search = unheld::Search {
            root,
            first: &first,
            last: &last,
            since: self.begun,
            named: &named,
        };
        let is_deep = self
            .intervals
            .iter()
            .any(|interval| interval.may_have_run_commands)
            || matches!(self.blame, Blame::All(..));
        search.report(is_deep, &mut work);
        work.unprotected.extend(outside);
        let refs = Git::at(root, environment).and_then(|git| git.refs());
        match self.blame {
            Blame::Guess(_) => self.compare_refs(refs, &mut work),
            Blame::All(..) => self.warn_of_copy(refs.unwrap_or_default(), &mut work),
        }
        Ok(work)
    }

    fn histories(&self, turn: &Turn<'_>) -> Result<BTreeMap<BString, History>, Error> {
        let (mut histories, mut start) = (BTreeMap::<_, History>::new(), &self.first);
        for interval in &self.intervals {
            let [before, after] = Tree::load_unshared(turn, [start, &interval.end])?;
            for path in before.differences(&after) {
                let history = histories.entry(path.to_owned()).or_default();
                history.changed_during_command |= interval.may_have_run_commands;
                if after
                    .get(path)
                    .is_none_or(|node| !matches!(node, Node::Unread(_)))
                {
                    history
                        .versions
                        .push(after.held(path).and_then(Node::content));
                }
            }
            for entry in before
                .0
                .into_iter()
                .chain(after.0)
                .filter(|entry| entry.is_ignored)
            {
                histories
                    .entry((*entry.path).to_owned())
                    .or_default()
                    .was_ignored = true;
            }
            start = &interval.end;
        }
        Ok(histories)
    }

    /// The named paths in the Target, as they were written and as they resolve. Then those outside it.
    fn named_paths(&self, root: &Path) -> (BTreeSet<BString>, BTreeSet<String>) {
        let (mut inside, mut outside) = (BTreeSet::new(), BTreeSet::new());
        for path in &self.named {
            let real = target::canonical(path);
            inside.extend(
                [path, &real]
                    .into_iter()
                    .filter_map(|path| target::relative(root, path)),
            );
            if target::relative(root, &real).is_none() && unheld::is_newer(&real, self.begun) {
                outside.insert(real.display().to_string());
            }
        }
        (inside, outside)
    }

    /// Nothing is lost while it is only in a copy. But an apply would lose it, and carries nothing but files.
    fn warn_of_copy(&self, after: Refs, work: &mut Work) {
        let before = self.refs.clone().unwrap_or_default();
        let branches = after
            .branches
            .iter()
            .filter(|(_, commit)| !before.branches.values().any(|old| old == *commit));
        let mut commits: Vec<_> = branches
            .map(|(branch, commit)| format!("{branch} at {commit}"))
            .collect();
        if after.head.branch.is_none()
            && after.head.commit.is_some()
            && after.head.commit != before.head.commit
        {
            commits.push(after.head.to_string());
        }
        let stashes: Vec<_> = after
            .stashes
            .into_iter()
            .filter(|it| !before.stashes.contains(it))
            .collect();
        let lists = [
            (
                "An apply would remove uncommitted content from",
                std::mem::take(&mut work.lost_work),
            ),
            (
                "An apply carries files, and not these commits in the copy",
                commits,
            ),
            ("An apply doesn't carry these stashes in the copy", stashes),
        ];
        work.warnings.extend(
            lists
                .iter()
                .filter(|(_, items)| !items.is_empty())
                .map(|(heading, items)| list(heading, items)),
        );
    }

    fn compare_refs(&self, now: Option<Refs>, work: &mut Work) {
        let Some(before) = &self.refs else { return };
        let Some(after) = now else {
            if !work.unprotected.iter().any(|path| path == ".git") {
                work.unprotected.push(".git".to_owned());
            }
            return work.warnings.push(format!(
                "The git repository is gone or broken. It was on {}.",
                before.head
            ));
        };
        for (branch, commit) in before
            .branches
            .iter()
            .filter(|(branch, _)| !after.branches.contains_key(*branch))
        {
            work.unprotected.push(format!("refs/heads/{branch}"));
            work.warnings.push(format!(
                "The branch {branch} is gone. It was at {commit}, which `git branch` can name again."
            ));
        }
        let dropped: Vec<_> = before
            .stashes
            .iter()
            .filter(|it| !after.stashes.contains(it))
            .map(String::as_str)
            .collect();
        if !dropped.is_empty() {
            work.unprotected.push("refs/stash".to_owned());
            work.warnings.push(format!(
                "Gone from the stash: {}. `git stash store COMMIT` puts one back.",
                dropped.join(", ")
            ));
        }
        work.head = (before.head != after.head).then(|| HeadMove {
            before: before.head.clone(),
            after: after.head,
        });
    }
}
