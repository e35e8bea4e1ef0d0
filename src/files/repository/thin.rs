//! What thinning leaves a job of its repositories: enough to undo each edit, as long as the history
//! that the job left is still there.
//!
//! A snapshot needs whole packs, which git replaces from time to time. So a thinned job gets one
//! pack of its own, with the objects that its edits took a name from.

use std::collections::BTreeSet;

use machine::files::{GitEdit, GitRun, RepositoryHistory};

use super::packs::{self, Draft};
use super::{GitDirs, scratch_folders};
use crate::files::git::Range;
use crate::files::{
    Contents, Keep, Result, StorageError, Transaction, Tree, TreePath, remove_folder,
};
use crate::trace::OrTrace;

impl Keep {
    /// Adds all but the objects, for which there is [`GitDirs::pack_old_objects`].
    pub(crate) fn add_repositories(
        &mut self,
        transaction: &Transaction<'_>,
        history: &RepositoryHistory,
    ) -> Result<()> {
        let mut files = BTreeSet::new();
        for run in history.single_edits() {
            let (before, after) = (&run.before.snapshot, &run.after.snapshot);
            match &run.edit {
                GitEdit::Whole { .. } => self.whole.push(before.clone()),
                GitEdit::Settings { file, .. } => {
                    files.extend([(before, file.clone()), (after, file.clone())]);
                }
                _ => drop(files.insert((before, "shallow".to_owned()))),
            }
        }
        for (snapshot, file) in files {
            let tree = Tree::load(transaction, snapshot)?;
            self.contents.extend(tree.content(TreePath::new(&file)));
        }
        Ok(())
    }
}

impl GitDirs {
    /// Makes the job's packs. That must be done while its snapshots are whole, and only once.
    pub(crate) fn pack_old_objects(
        &self,
        contents: &mut Contents,
        history: &RepositoryHistory,
    ) -> Result<()> {
        // An earlier try may have been killed with a large draft.
        for (_, folder) in scratch_folders(&self.dir).filter(|(job, _)| *job == self.holder) {
            remove_folder(&folder).or_trace("remove a scratch folder");
        }
        let edits = Vec::from_iter(history.single_edits());
        for (index, repository) in history.all().iter().enumerate() {
            let pool = self.pool(repository);
            let name = packs::name_for(&self.holder, index);
            if pool.has_pack(&name) {
                continue;
            }
            let own = Vec::from_iter(edits.iter().filter(|run| run.index == index));
            let draft = self.draft(&contents.reading()?, history, &own)?;
            if let Some(draft) = draft {
                let _turn = contents.writing_after_others()?;
                pool.add_pack(&draft, &name)?;
            }
        }
        Ok(())
    }

    /// A pack for one repository's `edits`, unless they have left all objects with a name.
    fn draft(
        &self,
        transaction: &Transaction<'_>,
        history: &RepositoryHistory,
        edits: &[&GitRun<'_>],
    ) -> Result<Option<Draft>> {
        let has_old_objects = |run: &&&GitRun<'_>| run.edit.old_objects().next().is_some();
        let Some(first) = edits.iter().find(has_old_objects) else {
            return Ok(None);
        };
        let last = history.latest(first.index);
        // If they aren't, the job was thinned before, and needed no pack then.
        if !transaction.is_held(&first.before.snapshot)? || !transaction.is_held(&last.snapshot)? {
            return Ok(None);
        }

        let is_whole = |run: &&&GitRun<'_>| matches!(run.edit, GitEdit::Whole { .. });
        let staying = edits.iter().filter(is_whole).map(|run| run.before);
        let state = |kept| self.replica(transaction, first.repository, kept)?.state();
        let staying: Vec<_> = staying.chain([last]).map(state).collect::<Result<_>>()?;

        let replica = self.replica(transaction, first.repository, first.before)?;
        let no_git = || self.pool(first.repository).failure(StorageError::NoGit);
        let git = replica.git().ok_or_else(no_git)?;
        let old = git.present(edits.iter().flat_map(|run| run.edit.old_objects()))?;
        // A stash and a detached HEAD are soon gone.
        let refs = staying.iter().flat_map(|state| &state.refs);
        let lasting = refs.filter(|(name, _)| *name != "HEAD");
        let range = Range {
            from: old.iter().collect(),
            not: lasting.map(|(_, tip)| tip).collect(),
        };
        if git.is_empty(&range)? {
            return Ok(None);
        }
        Draft::write(self.scratch()?, git, |pack| git.pack(&range, pack)).map(Some)
    }
}
