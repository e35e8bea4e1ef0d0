//! Asks a job's files machine which edits to take, and lifts those out of the job's last snapshot.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::sync::Arc;

use bstr::ByteSlice;
use machine::files::{
    Author, Candidate, Direction, Hindrance, Input, Presence, Reason, Remains, Request,
};
use store::{Job, Lease};

use super::ApplyOptions;
use crate::Error;
use crate::files::{
    self, Content, Node, Snapshotter, Transaction, Tree, TreePath, TreePathBuf, lines,
};
use crate::jobs::measure::Inspector;
use crate::jobs::paths::Filter;
use crate::jobs::record::Record;
use crate::jobs::repository;
use crate::jobs::sides::Sides;

/// One job in an undo or an apply.
pub(super) struct Part {
    pub(super) job: Job,
    pub(super) record: Record,
    /// What its work's last snapshot holds.
    pub(super) last: Arc<Tree>,
    filter: Filter,
    /// The files that the chosen edits change.
    pub(super) sides: BTreeMap<TreePathBuf, Sides>,
    _lease: Lease,
}

/// A file that is only to be taken if another will still have this text, and those that may.
struct Duplicate {
    path: TreePathBuf,
    content: Content,
    sources: Vec<TreePathBuf>,
}

impl Part {
    pub(super) fn new(
        job: Job,
        record: Record,
        lease: Lease,
        snapshotter: &mut Snapshotter,
    ) -> Result<Self, Error> {
        Ok(Self {
            last: snapshotter.tree(&record.work()?.last)?,
            job,
            record,
            filter: Filter::default(),
            sides: BTreeMap::new(),
            _lease: lease,
        })
    }

    pub(super) fn edited(&self) -> impl Iterator<Item = &TreePath> {
        self.record.edited(&self.last)
    }

    /// Those of them that are no folders, by their names.
    pub(super) fn files(&self) -> BTreeMap<String, &TreePath> {
        let files = self
            .edited()
            .filter(|path| self.record.versions.is_file(path));
        files.map(|path| (path.to_string(), path)).collect()
    }

    pub(super) fn is_named(&self, path: &TreePath) -> bool {
        self.filter.names(path)
    }

    /// Whether the caller's paths cover all of its files.
    pub(super) fn is_whole(&self) -> bool {
        self.files().values().all(|path| self.filter.covers(path))
    }

    /// A file of its copy as an apply has put it into the Target, if one has.
    pub(super) fn as_applied(&self, path: &TreePath) -> Option<Option<Node>> {
        self.job.copy()?;
        let at = self.record.history().applied_at(&path.to_str_lossy())?;
        Some(self.record.in_copy(path, Some(at)))
    }

    /// Whether all of its work has been applied, and nothing has been edited since.
    pub(super) fn has_landed_as_it_is(&self) -> bool {
        let history = self.record.history();
        let edited_at = history.snapshots().last().map(|latest| *latest.time.end());
        let written_at = history.undertakings().last().map(|latest| latest.at);
        self.job.landing.is_some() && edited_at <= written_at
    }

    /// Has the machine choose among the edits that `filter` covers, and works out their `sides`.
    pub(super) fn choose(
        &mut self,
        filter: Filter,
        options: &ApplyOptions,
        snapshotter: &mut Snapshotter,
    ) -> Result<(), files::Error> {
        self.filter = filter;
        let duplicates = self.request(options, snapshotter)?;
        self.lift(snapshotter)?;
        self.check_duplicates(duplicates, snapshotter);
        Ok(())
    }

    /// Tells the machine what is asked, and returns the duplicates that it may take unasked.
    fn request(
        &mut self,
        options: &ApplyOptions,
        snapshotter: &mut Snapshotter,
    ) -> Result<Vec<Duplicate>, files::Error> {
        let Snapshotter {
            contents,
            root,
            environment,
            ..
        } = snapshotter;
        let mut inspector = Inspector::new(&self.record, &self.last, root, environment);
        let is_careful = options.direction == Direction::Undo && self.job.copy().is_none();
        let mut candidates = Vec::new();
        let mut duplicates = Vec::new();
        for path in self.edited().filter(|path| self.filter.covers(path)) {
            let name = path.to_string();
            let is_named = self.is_named(path) || options.confirmed.contains(&name);
            let mut runs = Vec::new();
            if is_careful && !is_named {
                runs = inspector.command_runs(&contents.reading()?, path)?;
            }
            for &(edit, remains) in &runs {
                if remains == Remains::Duplicate
                    && !options.takes_all
                    && let Some(content) = edit.and_then(|edit| edit.content_after())
                {
                    let sources = inspector.sources_of(content).iter();
                    duplicates.push(Duplicate {
                        path: path.to_owned(),
                        content,
                        sources: sources.map(|&source| source.to_owned()).collect(),
                    });
                }
            }
            candidates.push(Candidate {
                path: name,
                is_named,
                is_ignored: self.record.versions.is_ignored(path) && self.last.held(path).is_some(),
                remains: runs.into_iter().map(|(_, remains)| remains).collect(),
                side_files: self.side_files(&contents.reading()?, path)?,
            });
        }
        drop(inspector);
        if options.direction == Direction::Undo {
            candidates.extend(repository::candidates(
                &contents.reading()?,
                self.record.history(),
                &self.filter,
                &options.confirmed,
                &candidates,
            )?);
        }
        self.record.tell(Input::Request(Request {
            direction: options.direction,
            takes_all: options.takes_all,
            candidates,
        }));
        Ok(duplicates)
    }

    /// The edited side files of `path`, if that may be a database.
    fn side_files(
        &self,
        transaction: &Transaction<'_>,
        path: &TreePath,
    ) -> Result<Vec<String>, files::Error> {
        let versions = &self.record.versions;
        let sides = files::side_files(path).into_iter();
        let edited = Vec::from_iter(sides.filter(|side| versions.is_file(side)));
        let nodes = [&versions.first, &self.last].map(|tree| tree.get(path));
        if edited.is_empty() || !files::may_be_database(transaction, nodes.into_iter().flatten())? {
            return Ok(Vec::new());
        }
        Ok(edited.iter().map(|side| side.to_string()).collect())
    }

    /// The files that stay as they are, although they have edits.
    pub(super) fn untouched(&self) -> impl Iterator<Item = &TreePath> {
        let is_untouched = |path: &&TreePath| !self.sides.contains_key(*path);
        self.edited().filter(is_untouched)
    }

    /// Works out both sides of each file in which edits are taken.
    fn lift(&mut self, snapshotter: &mut Snapshotter) -> Result<(), files::Error> {
        let history = self.record.history();
        let choice = history.choice();
        let mut entangled = Vec::new();
        for path in self.record.versions.paths() {
            let name = path.to_str_lossy();
            let Some(taken) = choice.taken.get(&*name) else {
                continue;
            };
            if self.job.copy().is_some() {
                // An undo takes out what was applied, and the copy may have been edited since.
                let applied = self
                    .as_applied(path)
                    .filter(|_| choice.direction == Direction::Undo);
                let sides = Sides {
                    without: self.record.versions.first.held(path),
                    with: applied.unwrap_or_else(|| self.record.in_copy(path, None)),
                };
                self.sides.insert(path.to_owned(), sides);
                continue;
            }
            // An edit that a kill has left on its way still has to be taken, in either direction.
            let is_out = |snapshot| {
                history
                    .edit(&name, snapshot)
                    .is_some_and(|edit| match choice.direction {
                        Direction::Undo => edit.presence == Presence::Out,
                        Direction::Apply => {
                            edit.presence != Presence::In && !taken.contains(&snapshot)
                        }
                    })
            };
            let is_lifted = |snapshot| is_out(snapshot) || taken.contains(&snapshot);
            let transaction = snapshotter.contents.reading()?;
            let versions = &self.record.versions;
            let without = versions.without(&transaction, path, &self.last, is_lifted)?;
            let with = versions.without(&transaction, path, &self.last, is_out)?;
            let sides = without
                .zip(with)
                .map(|(without, with)| Sides { without, with });
            match sides {
                Some(sides) if !self.drops_old_line(&transaction, path, sides)? => {
                    self.sides.insert(path.to_owned(), sides);
                }
                _ => entangled.push(path.to_owned()),
            }
        }
        self.hinder(entangled.iter().map(|path| (&**path, Hindrance::Entangled)));
        Ok(())
    }

    /// Whether the chosen edits have put back a line that an unsure edit had removed. As that edit
    /// stays, the line would be gone again, and it may be the user's.
    fn drops_old_line(
        &self,
        transaction: &Transaction<'_>,
        path: &TreePath,
        sides: Sides,
    ) -> Result<bool, files::Error> {
        let name = path.to_str_lossy();
        if !self
            .record
            .history()
            .choice()
            .is_spared(&name, Reason::Unsure)
        {
            return Ok(false);
        }
        let lines_of = |node: Option<Node>| {
            let text = lines::text(transaction, node.and_then(Node::content))?.unwrap_or_default();
            Ok::<_, files::Error>(BTreeSet::from_iter(
                text.lines().map(|line| line.trim_ascii().to_vec()),
            ))
        };
        let dropped = &lines_of(sides.with)? - &lines_of(sides.without)?;
        for edit in self.record.versions.of(path) {
            if self.record.author(path, edit.snapshot) == Some(Author::Command) {
                let removed = &lines_of(edit.before)? - &lines_of(edit.after)?;
                if !removed.is_disjoint(&dropped) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Gives up each duplicate whose text would be in no file afterwards.
    fn check_duplicates(&mut self, mut duplicates: Vec<Duplicate>, snapshotter: &Snapshotter) {
        // One that is given up may be the source of another, as when two files have changed places.
        loop {
            let choice = self.record.history().choice();
            let will_have = |source: &TreePathBuf, content| {
                if self.sides.contains_key(source) {
                    return !choice.is_spared(&source.to_str_lossy(), Reason::Unsure);
                }
                let bytes = fs::read(source.under(&snapshotter.root));
                bytes.is_ok_and(|bytes| Content::of(&bytes) == content)
            };
            let is_last = |file: &mut Duplicate| {
                self.sides.contains_key(&file.path)
                    && !file
                        .sources
                        .iter()
                        .any(|source| will_have(source, file.content))
            };
            let last: Vec<_> = duplicates.extract_if(.., is_last).collect();
            if last.is_empty() {
                return;
            }
            self.hinder(last.iter().map(|file| (&*file.path, Hindrance::LastCopy)));
        }
    }

    pub(super) fn hinder<'a>(&mut self, files: impl Iterator<Item = (&'a TreePath, Hindrance)>) {
        let mut hindered = Vec::new();
        for (path, hindrance) in files {
            self.sides.remove(path);
            hindered.push((path.to_string(), hindrance));
        }
        if !hindered.is_empty() {
            self.record.tell(Input::Hindered(hindered));
        }
    }

    /// All that was in a chosen folder such as `.hg`, if that is still gone. Part of one is no use.
    pub(super) fn version_control(&self, root: &Path) -> Vec<TreePathBuf> {
        let versions = &self.record.versions;
        let is_gone = |folder: &&TreePathBuf| {
            versions.can_bring_back(folder, &self.last)
                && folder.under(root).symlink_metadata().is_err()
        };
        let entries = self
            .sides
            .keys()
            .filter(is_gone)
            .flat_map(|folder| versions.first.inside(folder));
        entries.map(|entry| entry.path.clone()).collect()
    }
}
