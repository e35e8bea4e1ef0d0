//! Takes one snapshot: walks the Target or a part of it, reads what may have changed, and stores a
//! tree.

use std::collections::BTreeSet;
use std::sync::Arc;

use machine::files::{Scope, SnapshotId};

use super::focus::Named;
use super::part::Part;
use super::read::Reader;
use super::stamps::StampCache;
use super::tree::{Entry, Node, Tree};
use super::walk::Walk;
use super::watch::Watch;
use super::{Snapshotter, Taken};
use crate::files::{Result, TreePath, TreePathBuf};
use crate::trace::OrTrace;

impl Snapshotter {
    /// A snapshot of the reported paths and of `also`. There is none if it must be a whole one.
    pub(super) fn take_part(
        &mut self,
        scope: Scope,
        also: &[TreePathBuf],
    ) -> Result<Option<SnapshotId>> {
        let (Some(watch), Some(previous)) = (&self.watch, &self.cache) else {
            return Ok(None);
        };
        if scope == Scope::Everything || !watch.is_enough() || !self.covers_the_same(previous) {
            return Ok(None);
        }
        let named = watch.reported().iter().chain(also).map(|path| &**path);
        let Some(part) = Part::new(&previous.tree, named) else {
            return Ok(None);
        };
        let choice = self.choice();
        let walk = Walk {
            part: Some(&part),
            choice: choice.as_ref(),
            ..self.walk()?
        };
        // Only a whole snapshot can choose among ignored folders.
        let walked = self.checked(walk.run())?;
        let Some(walked) = walked.filter(|walked| walked.waiting.is_empty()) else {
            return Ok(None);
        };
        let mut update = part.update(walked.found);
        let left = match scope {
            Scope::Saves => {
                part.leave_all_but_saves(&mut update, also, |path| watch.is_restless(path))
            }
            _ => BTreeSet::new(),
        };
        if let Some(choice) = &choice {
            watch.leave_restless_folders(&mut update, choice, also);
            let elsewhere = part.budgeted_bytes_besides(&update, choice);
            choice.limit_growth(update.values_mut().flatten(), &self.followed, elsewhere);
        }

        let transaction = self.contents.writing()?;
        // A new folder may have been one too many to watch.
        if !watch.is_enough() || !transaction.is_held(&previous.id)? {
            return Ok(None);
        }
        let reader = Reader {
            transaction: &transaction,
            root: &self.root,
            longest: self.limits.file_bytes,
            is_unwanted: &self.is_unwanted,
        };
        let replaced: Vec<_> = update.keys().cloned().collect();
        let found = update.into_values().flatten().collect();
        let is_named = |path: &TreePath| is_named(path, Some(watch), also);
        let read = reader.read_all(found, Some(previous), is_named)?;
        if let Some(choice) = &choice {
            watch.add_versions(&read.0, &previous.tree, choice);
        }
        let (tree, stamps) = previous.replacing(replaced, read);
        if !self.limits.allow(&tree, choice.as_ref()) {
            return Ok(None);
        }
        let latest = StampCache::store(transaction, tree, stamps, Some(previous), &self.holder)?;

        if let Some(watch) = &mut self.watch {
            watch.end_part(&latest.tree, left);
        }
        Ok(Some(self.keep(latest, false)))
    }

    pub(super) fn take_whole(&mut self, also: &[TreePathBuf]) -> Result<Taken> {
        // The walk needs no contents, so other processes don't wait for it.
        let found = self.find_all(None)?;
        let transaction = self.contents.writing()?;
        let loaded = match self.cache {
            Some(_) => None,
            None => StampCache::load(&transaction, &self.root),
        };
        let cache = (self.cache.as_ref().or(loaded.as_ref()))
            // It vouches for contents, which are gone if its snapshot was pruned.
            .filter(|cache| transaction.is_held(&cache.id).unwrap_or(false));

        let reader = Reader {
            transaction: &transaction,
            root: &self.root,
            longest: self.limits.file_bytes,
            is_unwanted: &self.is_unwanted,
        };
        let is_named = |path: &TreePath| is_named(path, self.watch.as_ref(), also);
        let (entries, stamps) = reader.read_all(found, cache, is_named)?;
        let latest = StampCache::store(transaction, Tree { entries }, stamps, cache, &self.holder)?;

        let is_saved = |cache: &StampCache| cache.id == latest.id && cache.stamps == latest.stamps;
        // The next Task would have to read those folders again.
        let is_worse = (loaded.as_ref()).is_some_and(|saved| self.is_narrower(&latest, saved));
        if !is_worse && (self.is_partial || !cache.is_some_and(is_saved)) {
            // Without it, the next Task only reads more.
            let saved = latest.save(&self.dir, &self.root);
            saved.or_trace("save the cache of file times");
        }

        let mut unreported = Vec::new();
        if let Some(watch) = &mut self.watch {
            if let Some(previous) = &self.cache
                && self.is_partial
            {
                unreported = watch.unreported(previous.tree.differences(&latest.tree));
            }
            watch.end_whole(&latest.tree);
        }
        Ok(Taken {
            id: self.keep(latest, true),
            is_whole: true,
            unreported,
        })
    }

    /// A snapshot of nothing but `paths`, with all that is inside them and the folders around them. No
    /// stamp is trusted for it, and no later snapshot builds on it.
    pub(in crate::files) fn take_only<'a>(
        &mut self,
        paths: impl Iterator<Item = &'a TreePath>,
    ) -> Result<(SnapshotId, Arc<Tree>)> {
        let found = self.find_all(Some(&Named::from_iter(paths)))?;
        let transaction = self.contents.writing()?;
        let reader = Reader {
            transaction: &transaction,
            root: &self.root,
            longest: self.limits.file_bytes,
            is_unwanted: &self.is_unwanted,
        };
        let (entries, stamps) = reader.read_all(found, None, |_| true)?;
        let stored = StampCache::store(transaction, Tree { entries }, stamps, None, &self.holder)?;
        Ok((stored.id, stored.tree))
    }

    fn keep(&mut self, latest: StampCache, is_whole: bool) -> SnapshotId {
        self.is_partial = !is_whole;
        self.covered.clone_from(&self.followed);
        self.cache.insert(latest).id.clone()
    }

    /// Whether a walk goes where that of the `previous` snapshot went. To follow that snapshot
    /// itself changes nothing about that.
    fn covers_the_same(&self, previous: &StampCache) -> bool {
        let mut followed = self.followed.iter();
        let is_next = |tree| followed.next().is_some_and(|next| Arc::ptr_eq(next, tree));
        self.covered.iter().all(is_next) && followed.all(|tree| Arc::ptr_eq(tree, &previous.tree))
    }

    /// Whether `latest` lacks ignored folders of `cache` only because it was not free to choose.
    fn is_narrower(&self, latest: &StampCache, cache: &StampCache) -> bool {
        let is_skipped =
            |folder: &Entry| latest.tree.get(&folder.path) == Some(Node::SkippedFolder);
        self.choice().is_some() && cache.tree.held_ignored_folders().any(is_skipped)
    }
}

/// Whether a report or the caller names a file. It is then read whatever its stamp says.
fn is_named(path: &TreePath, watch: Option<&Watch>, also: &[TreePathBuf]) -> bool {
    also.binary_search_by(|other| (**other).cmp(path)).is_ok()
        || watch.is_some_and(|watch| watch.reported().contains(path))
}
