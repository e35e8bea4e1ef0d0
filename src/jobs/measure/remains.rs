//! What a run of commands' edits has left in a file, and whether an undo would remove the last of it.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::io;
use std::path::Path;
use std::time::SystemTime;

use machine::files::{Author, Remains, is_disposable};

use super::begun;
use crate::files::{Committed, Content, Error, Transaction, Tree, TreePath};
use crate::jobs::record::{Record, Version};
use crate::system::Environment;

/// Answers that for the files of one job.
pub(in crate::jobs) struct Inspector<'a> {
    record: &'a Record,
    last: &'a Tree,
    pub(super) root: &'a Path,
    pub(super) committed: Committed<'a>,
    /// The paths that had each content, apart from what commands made.
    sources: OnceCell<BTreeMap<Content, Vec<&'a TreePath>>>,
    /// Whether something that no snapshot holds, and that no tool makes again, has vanished.
    has_unheld_vanished: OnceCell<bool>,
}

impl<'a> Inspector<'a> {
    pub(in crate::jobs) fn new(
        record: &'a Record,
        last: &'a Tree,
        root: &'a Path,
        environment: &'a Environment,
    ) -> Self {
        let refs = record.history().start().first.refs.as_ref();
        Self {
            record,
            last,
            root,
            committed: Committed::new(root, environment, &record.versions.first, refs),
            sources: OnceCell::new(),
            has_unheld_vanished: OnceCell::new(),
        }
    }

    /// Each of the file's runs of commands' edits as one edit, in order, with what it has left.
    pub(in crate::jobs) fn command_runs(
        &mut self,
        transaction: &Transaction<'_>,
        path: &TreePath,
    ) -> Result<Vec<(Option<Version>, Remains)>, Error> {
        let record = self.record;
        let name = path.to_str_lossy();
        let runs = record.history().runs(&name);
        let runs = runs.filter(|run| run.by == Author::Command);
        runs.map(|run| {
            let edit = Version::joined(record.versions.within(path, run.snapshots()));
            let remains = edit.map(|edit| self.remains(transaction, path, edit));
            Ok((edit, remains.transpose()?.unwrap_or(Remains::Nothing)))
        })
        .collect()
    }

    /// Whether commands' edits have left text in the file that may be the user's, and that an undo
    /// therefore doesn't take unasked.
    pub(in crate::jobs) fn is_unsure_of(
        &mut self,
        transaction: &Transaction<'_>,
        path: &TreePath,
    ) -> Result<bool, Error> {
        let runs = self.command_runs(transaction, path)?;
        let mut remains = runs.into_iter().map(|(_, remains)| remains);
        Ok(remains.any(|remains| matches!(remains, Remains::NewText | Remains::Unheld)))
    }

    fn remains(
        &mut self,
        transaction: &Transaction<'_>,
        path: &TreePath,
        edit: Version,
    ) -> Result<Remains, Error> {
        let after = edit.content_after().filter(|after| after.size > 0);
        let Some(after) = after.filter(|&after| Some(after) != edit.content_before()) else {
            return Ok(Remains::Nothing);
        };
        // Only a file that the job began with can have been committed then.
        let was_there = self.record.versions.first.get(path).is_some();
        Ok(
            if was_there && self.committed.is_committed(transaction, path, after)? == Some(true) {
                Remains::Committed
            } else if !self.sources_of(after).is_empty() {
                Remains::Duplicate
            } else if self.may_be_unheld(path, edit) {
                Remains::Unheld
            } else {
                Remains::NewText
            },
        )
    }

    /// The paths that had `content` at first, or got it from someone who is not a command.
    pub(in crate::jobs) fn sources_of(&self, content: Content) -> &[&'a TreePath] {
        let sources = self.sources.get_or_init(|| {
            let record = self.record;
            let mut sources = BTreeMap::<_, Vec<_>>::new();
            for entry in &record.versions.first.entries {
                if let Some(content) = entry.node.content() {
                    sources.entry(content).or_default().push(&*entry.path);
                }
            }
            for path in record.versions.paths() {
                for version in record.versions.of(path) {
                    let by = record.author(path, version.snapshot);
                    if let Some(content) = version.content_after()
                        && by.is_some_and(|by| by != Author::Command)
                    {
                        sources.entry(content).or_default().push(path);
                    }
                }
            }
            sources
        });
        sources.get(&content).map_or(&[], Vec::as_slice)
    }

    /// Whether the file may be all that is left of something that no snapshot held.
    fn may_be_unheld(&self, path: &TreePath, edit: Version) -> bool {
        let file = fs::symlink_metadata(path.under(self.root)).ok();
        let is_old = |time: fn(&Metadata) -> io::Result<SystemTime>| {
            let time = file.as_ref().and_then(|file| time(file).ok());
            time.is_some_and(|time| time < begun(self.record))
        };
        let is_new_here = edit.before.is_none();
        // A move keeps a file's times. An unpacked file has an old time of writing too, but was
        // created anew.
        let was_moved_in = is_old(Metadata::modified)
            && ((is_new_here && is_old(Metadata::created)) || self.has_unheld_changed());
        // A copy or an archive has new times, and any name.
        was_moved_in || (is_new_here && self.has_unheld_vanished())
    }

    /// Whether anything that no snapshot holds, and that no tool makes again, has changed.
    fn has_unheld_changed(&self) -> bool {
        let work = self.record.history().work();
        let mut changed = work.iter().flat_map(|work| &work.unprotected);
        changed.any(|path| !is_disposable(path, true))
    }

    fn has_unheld_vanished(&self) -> bool {
        *self.has_unheld_vanished.get_or_init(|| {
            self.record.versions.first.entries.iter().any(|entry| {
                entry.node.is_opaque()
                    && self.last.get(&entry.path).is_none()
                    && !is_disposable(&entry.path.to_str_lossy(), entry.is_ignored)
            })
        })
    }
}
