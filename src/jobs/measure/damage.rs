//! Finds the uncommitted content that the agent's edits have removed, and looks for it elsewhere.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use bstr::ByteSlice;
use machine::file_call::squeeze;
use machine::files::{Damage, Harm, Remains, is_disposable, is_settings_file};

use super::Inspector;
use super::chain::Chain;
use super::present::Present;
use super::settings::has_lost_value;
use super::words::Pieces;
use crate::files::{self, Content, Contents, Node, Transaction, Tree, TreePath, lines};
use crate::jobs::record::{Record, Version};
use crate::trace::OrTrace;

pub(super) type Result<T> = std::result::Result<T, files::Error>;

/// Goes through one job's edits.
pub(super) struct Assessor<'a> {
    pub(super) record: &'a Record,
    pub(super) last: &'a Tree,
    pub(super) inspector: Inspector<'a>,
    pub(super) present: Present<'a>,
    chain: OnceCell<Chain>,
}

impl<'a> Assessor<'a> {
    pub(super) fn new(record: &'a Record, last: &'a Tree, inspector: Inspector<'a>) -> Self {
        Self {
            record,
            last,
            present: Present::new(inspector.root, &record.versions.first, last),
            inspector,
            chain: OnceCell::new(),
        }
    }

    pub(super) fn assess(mut self, contents: &mut Contents) -> Result<Vec<Damage>> {
        let versions = &self.record.versions;
        let mut harms = Vec::new();
        let mut missing = Vec::new();
        let mut paths: BTreeSet<_> = versions.paths().collect();
        paths.retain(|path| versions.is_in_sight(self.last, path) && !self.is_disposable(path));
        let mut damage = self.emptied_folders(contents, &mut paths)?;
        for path in paths {
            let transaction = contents.reading()?;
            missing.extend(self.passing_text(&transaction, path)?);
            let Some(overwrite) = self.last_overwrite(path) else {
                continue;
            };
            match self.whole_harm(&transaction, path, overwrite)? {
                Some(harm) => harms.push((path, harm, overwrite[0].snapshot - 1)),
                None => missing.extend(self.users_text(&transaction, path)?),
            }
        }

        self.look_elsewhere(contents, &mut missing)?;
        harms.extend(
            missing
                .iter()
                .map(|text| (text.path, text.harm(), text.held_in)),
        );
        for (path, harm, held_in) in harms {
            damage.push(Damage {
                path: path.to_string(),
                harm,
                held_in,
                is_covered: self.is_covered(&contents.reading()?, path, held_in)?,
            });
        }
        damage.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(damage)
    }

    pub(super) fn is_disposable(&self, path: &TreePath) -> bool {
        is_disposable(&path.to_str_lossy(), self.record.versions.is_ignored(path))
    }

    /// Whether an edit may have removed what the agent had not picked out to replace.
    pub(super) fn may_overwrite(&self, path: &TreePath, snapshot: u32) -> bool {
        let history = self.record.history();
        let name = path.to_str_lossy();
        let edit = history.edit(&name, snapshot);
        self.record.is_agents(path, snapshot)
            && edit.is_some_and(|edit| !history.is_targeted(&name, edit))
    }

    /// The latest run of the agent's edits that may have overwritten something.
    fn last_overwrite(&self, path: &TreePath) -> Option<&'a [Version]> {
        let is_agents = |snapshot| self.record.is_agents(path, snapshot);
        let runs = self.record.versions.runs(path, is_agents);
        runs.into_iter().rfind(|run| {
            matches!(run[0].before, Some(Node::File { content, .. }) if content.size > 0)
                && run
                    .iter()
                    .any(|edit| self.may_overwrite(path, edit.snapshot))
        })
    }

    /// The harm that `run` has done, if that is not a matter of counting words.
    fn whole_harm(
        &mut self,
        transaction: &Transaction<'_>,
        path: &TreePath,
        run: &[Version],
    ) -> Result<Option<Harm>> {
        let Some(before) = run[0].content_before() else {
            return Ok(None);
        };
        let now = self.last.content(path);
        if !self.is_only_in_snapshot(transaction, path, before)? {
            return Ok(None);
        }
        let is_reverted = match now {
            Some(now) => self.is_committed(transaction, path, now)? == Some(true),
            None => false,
        };
        let Some(old) = lines::text(transaction, Some(before))? else {
            return Ok(Some(if is_reverted {
                Harm::Reverted
            } else {
                Harm::Binary {
                    before: before.size,
                    after: now.map_or(0, |now| now.size),
                }
            }));
        };

        let new = lines::text(transaction, now)?.unwrap_or_default();
        if self.record.versions.is_ignored(path) {
            let is_reset = now.is_some_and(|now| {
                let mut sources = self.inspector.sources_of(now).iter();
                sources.any(|&source| source != path)
            });
            let is_lost = self.may_have_settings(path) && has_lost_value(&old, &new, is_reset);
            return Ok(is_lost.then_some(Harm::Setting));
        }
        // The user's change may have been to punctuation, or only have removed lines.
        let is_wordless = || Pieces::of(&old).missing_from(&new).is_empty();
        let differs = || squeeze(&old.to_str_lossy()) != squeeze(&new.to_str_lossy());
        Ok((is_reverted && is_wordless() && differs()).then_some(Harm::Reverted))
    }

    /// A file that is ignored by itself was picked out by somebody. A folder can have anything.
    fn may_have_settings(&self, ignored: &TreePath) -> bool {
        let folder = self.record.versions.first.ignored_folder_around(ignored);
        folder.is_none() || is_settings_file(&ignored.name().to_str_lossy())
    }

    /// Whether `content` is the user's, and is neither in a commit nor in any file.
    pub(super) fn is_only_in_snapshot(
        &mut self,
        transaction: &Transaction<'_>,
        path: &TreePath,
        content: Content,
    ) -> Result<bool> {
        if self.is_committed(transaction, path, content)? != Some(false) {
            return Ok(false);
        }
        let mut rewrites = self.chain(transaction).rewrites(path).iter();
        Ok(!self.present.has(path, content)
            && rewrites.all(|&(_, after)| after != Some(content))
            && !self
                .inspector
                .committed
                .is_committed_since(transaction, path, content)?)
    }

    /// There is no answer if git can't say.
    pub(super) fn is_committed(
        &mut self,
        transaction: &Transaction<'_>,
        path: &TreePath,
        content: Content,
    ) -> Result<Option<bool>> {
        if self.record.versions.is_ignored(path) {
            return Ok(Some(false));
        }
        self.inspector
            .committed
            .is_committed(transaction, path, content)
    }

    /// Whether an undo of the file would remove, or be stopped by, text that may be the user's.
    fn is_covered(
        &mut self,
        transaction: &Transaction<'_>,
        path: &TreePath,
        held_in: u32,
    ) -> Result<bool> {
        let is_agents = |snapshot| self.record.is_agents(path, snapshot);
        let later = self.record.versions.within(path, held_in + 1..=u32::MAX);
        let is_new_text =
            |(_, remains): &(_, Remains)| matches!(remains, Remains::NewText | Remains::Unheld);
        Ok(later.iter().any(|edit| !is_agents(edit.snapshot))
            || self
                .inspector
                .command_runs(transaction, path)?
                .iter()
                .any(is_new_text))
    }

    pub(super) fn chain(&self, transaction: &Transaction<'_>) -> &Chain {
        self.chain.get_or_init(|| {
            let job = &self.record.history().start().job;
            // If it can't be read, its text counts as the user's, which at worst raises an alarm.
            let chain = Chain::before(self.record.log(), job, transaction);
            chain.or_trace("read a Task's chain").unwrap_or_default()
        })
    }
}
