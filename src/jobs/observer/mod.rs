//! Looks at a job's files whenever its machine asks: takes the snapshots, and measures the edits.

mod calls;
mod host;
mod neighbours;

use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use machine::files::{Action, Input, Scope, SnapshotId, Taken};

use self::calls::Calls;
pub(crate) use self::host::{FilesHost, Hosted};
use self::neighbours::Neighbours;
use super::agent_steps::AgentStep;
use super::measure;
use super::record::{Differences, Record};
use crate::Error;
use crate::files::unprotected::is_newer;
use crate::files::{Node, SecretsByFile, Snapshotter, TreePath, TreePathBuf};

/// A record, and the means to do what its machine asks.
pub(super) struct Observer {
    pub(super) record: Record,
    /// It follows the record's first snapshot.
    pub(super) snapshotter: Snapshotter,
    /// If the job is over: the time after which no write can be its agent's.
    pub(super) over: Option<SystemTime>,
    /// The secrets that the job's host has found, if it has looked.
    searched: Arc<OnceLock<SecretsByFile>>,
    calls: Calls,
    neighbours: Neighbours,
}

impl Observer {
    pub(super) fn new(record: Record, snapshotter: Snapshotter) -> Self {
        Self {
            record,
            snapshotter,
            over: None,
            searched: Arc::default(),
            calls: Calls::default(),
            neighbours: Neighbours::default(),
        }
    }

    pub(super) fn tell_step(&mut self, step: AgentStep) {
        let (step, effects) = step.locate(&self.snapshotter.root);
        self.calls.add(effects);
        self.record.tell(Input::Step(step));
    }

    /// Does all that the machine has asked for. `before_each` can commit the decision first.
    pub(super) fn work_off(
        &mut self,
        mut before_each: impl FnMut(&mut Record) -> store::Result<()>,
    ) -> Result<(), Error> {
        while let Some(action) = self.record.actions.pop_front() {
            let is_snapshot = |action: &Action| matches!(action, Action::Snapshot(_));
            match action {
                // The later one is the last of a turn, and sees all that this one would.
                Action::Snapshot(_) if self.record.actions.iter().any(is_snapshot) => {}
                Action::Snapshot(scope) => {
                    let taken = before_each(&mut self.record).map_err(Error::from);
                    match taken.and_then(|()| self.take(scope)) {
                        Ok(taken) => self.record.tell(Input::Snapshot(Box::new(taken))),
                        Err(error) => {
                            self.record.tell(Input::SnapshotFailed);
                            return Err(error);
                        }
                    }
                }
                Action::Measure => {
                    before_each(&mut self.record)?;
                    let findings = measure::findings(
                        &self.record,
                        &mut self.snapshotter,
                        self.searched.get(),
                    )?;
                    self.record.tell(Input::Measured(Box::new(findings)));
                }
                _ => {}
            }
        }
        Ok(before_each(&mut self.record)?)
    }

    fn take(&mut self, scope: Scope) -> Result<Taken, Error> {
        let begun = self.record.now();
        let history = self.record.history();
        // A copy that somebody has removed doesn't mean that the agent deleted every file.
        if history.start().is_copy
            && !self.snapshotter.root.is_dir()
            && let Some(latest) = history.snapshots().last()
        {
            let id = latest.id.clone();
            self.record
                .versions
                .add(&mut self.snapshotter.contents, &id)?;
            return Ok(Taken::whole(id, begun));
        }

        let snapshot = self
            .snapshotter
            .take_within(scope, &self.calls.new_paths())?;
        let contents = &mut self.snapshotter.contents;
        let files = [self.record.versions.latest_id(), &snapshot.id];
        let git_dirs = &mut self.snapshotter.git_dirs;
        let repositories = git_dirs.changes(contents, history.repositories(), files)?;
        let Differences {
            mut changed,
            were_unreadable: mut unreported,
        } = self.record.versions.add(contents, &snapshot.id)?;

        // From here on nothing may fail, since the versions have the snapshot and the machine must.
        let mut expected = self.calls.expectations(&self.record, contents);
        if !changed.is_empty() {
            self.neighbours.look(&self.record);
        }
        if scope == Scope::Everything {
            expected.extend(self.neighbours.expectations(&self.record, contents));
            let unreadable = self.changed_out_of_sight(&snapshot.id);
            changed.extend_from_slice(&unreadable);
            unreported.extend(unreadable);
        }
        unreported.extend(snapshot.unreported);

        let is_after_end = |path: &&TreePathBuf| {
            let place = path.under(&self.snapshotter.root);
            self.over.is_some_and(|over| is_newer(&place, over))
        };
        Ok(Taken {
            id: snapshot.id,
            begun,
            is_whole: snapshot.is_whole,
            after_end: names(changed.iter().filter(is_after_end)),
            changed: names(&changed),
            unreported: names(&unreported),
            expected,
            repositories,
        })
    }

    /// The files that can't be read any more, and have changed by their size or their time.
    fn changed_out_of_sight(&mut self, id: &SnapshotId) -> Vec<TreePathBuf> {
        let versions = &self.record.versions;
        if versions.unreadable().next().is_none() {
            return Vec::new();
        }
        let last = self.snapshotter.tree(id).unwrap_or_default();
        let begun = measure::begun(&self.record);
        let has_changed = |path: &&TreePath| match last.get(path) {
            Some(Node::UnreadFile { size }) => {
                versions.first.get(path).and_then(Node::size) != Some(size)
                    || is_newer(&path.under(&self.snapshotter.root), begun)
            }
            // A folder has taken its place, or else it is in one that can't be listed.
            node => node.is_some(),
        };
        let changed = versions.unreadable().filter(has_changed);
        changed.map(TreePath::to_owned).collect()
    }
}

fn names<'a>(paths: impl IntoIterator<Item = &'a TreePathBuf>) -> Vec<String> {
    paths.into_iter().map(|path| path.to_string()).collect()
}
