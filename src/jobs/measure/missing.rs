//! Counts the text that is gone from a file, and looks for it in the others.

use machine::files::{Author, Harm};

use super::damage::{Assessor, Result};
use super::words::Pieces;
use crate::files::{self, Contents, Transaction, TreePath, lines};

/// Text that is gone from its own file, and has yet to be looked for in the others.
pub(super) struct Missing<'a> {
    pub(super) path: &'a TreePath,
    pub(super) held_in: u32,
    /// How much there was to lose.
    total: usize,
    pieces: Pieces,
    /// Whether it was only saved in commands' time.
    is_passing: bool,
}

impl Missing<'_> {
    pub(super) fn harm(&self) -> Harm {
        let gone = self.pieces.len();
        if self.is_passing {
            Harm::Passing {
                saved: self.total,
                gone,
            }
        } else {
            Harm::Text {
                uncommitted: self.total,
                gone,
            }
        }
    }
}

impl<'a> Assessor<'a> {
    /// Follows the user's uncommitted text through the file's edits.
    pub(super) fn users_text(
        &mut self,
        transaction: &Transaction<'_>,
        path: &'a TreePath,
    ) -> Result<Option<Missing<'a>>> {
        let versions = self.record.versions.of(path);
        let original = versions[0].content_before();
        let is_committed = match original {
            Some(original) => self.is_committed(transaction, path, original)?,
            None => Some(true),
        };
        let has_saves = versions
            .iter()
            .any(|edit| !self.record.is_agents(path, edit.snapshot));
        if is_committed.is_none() || (is_committed == Some(true) && !has_saves) {
            return Ok(None);
        }

        let text =
            |content| Ok::<_, files::Error>(lines::text(transaction, content)?.unwrap_or_default());
        let mut before = text(original)?;
        let mut users = Pieces::default();
        if is_committed == Some(false) {
            users = Pieces::of(&before);
            for &(earlier, later) in self.chain(transaction).rewrites(path) {
                users.remove(&Pieces::of(&text(later)?).missing_from(&text(earlier)?));
            }
        }
        let committed = self.committed_text(transaction, path)?;
        users = users.missing_from(&committed);

        // The edit that removed the most says which snapshot to go back to.
        let mut worst = (0, 0);
        for edit in versions {
            let after = text(edit.content_after())?;
            let removed = Pieces::of(&before).missing_from(&after);
            if self.may_overwrite(path, edit.snapshot) {
                worst = worst.max((users.shared_with(&removed), edit.snapshot - 1));
            } else {
                users.remove(&removed);
            }
            if !self.record.is_agents(path, edit.snapshot) {
                users.add(
                    Pieces::of(&after)
                        .missing_from(&before)
                        .missing_from(&committed),
                );
            }
            before = after;
        }
        Ok(self.missing(path, users, &before).map(|missing| Missing {
            held_in: worst.1,
            ..missing
        }))
    }

    /// Under a filter git can't give it, and then only a file that is back at its commit does.
    fn committed_text(
        &mut self,
        transaction: &Transaction<'_>,
        path: &TreePath,
    ) -> Result<Vec<u8>> {
        if let Some(text) = self.inspector.committed.text(path) {
            return Ok(text);
        }
        match self.last.content(path) {
            Some(now) if self.is_committed(transaction, path, now)? == Some(true) => {
                Ok(lines::text(transaction, Some(now))?.unwrap_or_default())
            }
            _ => Ok(Vec::new()),
        }
    }

    /// The most text that came and went within a run of commands' edits, if that run left a file
    /// gone, empty or as it had been. A scratch file of the agent's was not there before.
    pub(super) fn passing_text(
        &mut self,
        transaction: &Transaction<'_>,
        path: &'a TreePath,
    ) -> Result<Option<Missing<'a>>> {
        let record = self.record;
        let is_commands = |snapshot| record.author(path, snapshot) == Some(Author::Command);
        let mut most: Option<Missing<'a>> = None;
        for run in record.versions.runs(path, is_commands) {
            let Some((end, passing)) = run.split_last() else {
                continue;
            };
            if passing.is_empty() || run[0].before.is_none() {
                continue;
            }
            let earlier = record.versions.within(path, 0..=run[0].snapshot);
            let is_wiped = match end.content_after() {
                Some(after) if after.size > 0 => {
                    earlier
                        .iter()
                        .any(|edit| edit.content_before() == Some(after))
                        || self.is_committed(transaction, path, after)? == Some(true)
                }
                _ => true,
            };
            if !is_wiped {
                continue;
            }
            let before = lines::text(transaction, run[0].content_before())?.unwrap_or_default();
            let now = lines::text(transaction, self.last.content(path))?.unwrap_or_default();
            for edit in passing {
                let text = lines::text(transaction, edit.content_after())?.unwrap_or_default();
                let saved = Pieces::of(&text).missing_from(&before);
                if most.as_ref().is_none_or(|most| saved.len() >= most.total)
                    && let Some(missing) = self.missing(path, saved, &now)
                {
                    most = Some(Missing {
                        held_in: edit.snapshot,
                        is_passing: true,
                        ..missing
                    });
                }
            }
        }
        Ok(most)
    }

    /// Those of `pieces` that are neither in the file's text `now` nor in a later commit of it.
    fn missing(&mut self, path: &'a TreePath, pieces: Pieces, now: &[u8]) -> Option<Missing<'a>> {
        let total = pieces.len();
        let mut pieces = pieces.missing_from(now);
        if !pieces.is_empty() {
            for text in self.inspector.committed.later_texts(path) {
                pieces = pieces.missing_from(&text);
            }
        }
        (!pieces.is_empty()).then_some(Missing {
            path,
            held_in: 0,
            total,
            pieces,
            is_passing: false,
        })
    }

    /// Drops what has moved to another file, or stands in a copy of the file that the job began with.
    pub(super) fn look_elsewhere(
        &mut self,
        contents: &mut Contents,
        missing: &mut Vec<Missing<'a>>,
    ) -> Result<()> {
        let versions = &self.record.versions;
        let mut all = Pieces::default();
        missing.retain(|text| {
            let held = versions.within(text.path, 0..=text.held_in).last();
            let held = held.map_or(versions.first.content(text.path), |edit| {
                edit.content_after()
            });
            !held.is_some_and(|held| self.present.has(text.path, held))
        });
        for text in missing.iter() {
            all.add(text.pieces.clone());
        }

        let mut unfound = all.clone();
        for path in versions.paths().filter(|path| !self.is_disposable(path)) {
            let now = self.last.content(path);
            if !unfound.is_empty()
                && now != versions.first.content(path)
                && let Some(text) = lines::text(&contents.reading()?, now)?
            {
                unfound = unfound.missing_from(&text);
            }
        }
        all.remove(&unfound);
        for text in missing.iter_mut() {
            text.pieces.remove(&all);
        }
        missing.retain(|text| !text.pieces.is_empty());
        Ok(())
    }
}
