//! Tells the loss of uncommitted work from an ordinary change.

use std::collections::BTreeSet;

use bstr::ByteSlice;
use machine::files::ChangeKind;

use super::ChangedFile;
use crate::files::{Committed, Content, Error, Transaction, lines};

/// What it takes to tell whether a job's changes lost anything.
pub(in crate::jobs) struct Losses<'a> {
    pub(in crate::jobs) transaction: &'a Transaction<'a>,
    pub(in crate::jobs) committed: Committed<'a>,
    /// The contents that the changed files have now.
    pub(in crate::jobs) new_contents: BTreeSet<Content>,
}

impl Losses<'_> {
    /// Whether what the file held before the job is now nowhere but in a snapshot.
    pub(in crate::jobs) fn is_lost(&mut self, file: &ChangedFile<'_>) -> Result<bool, Error> {
        let Some(before) = file.before else {
            return Ok(false);
        };
        let was_moved = file.kind == ChangeKind::Deleted && self.new_contents.contains(&before);
        if was_moved || file.after == Some(before) || file.is_written_after_end {
            return Ok(false);
        }
        // git never had an ignored file, so any change loses what was in it.
        if file.in_between.was_ignored {
            return Ok(true);
        }

        let mut is_committed = |content| {
            self.committed
                .is_committed(self.transaction, file.path, content)
        };
        if is_committed(before)? != Some(false) {
            return Ok(false);
        }
        // To be deleted, or put back to the committed text, is to be wiped. An edit is no loss.
        let mut is_wiped = |version: Option<Content>| match version {
            Some(content) => is_committed(content).map(|answer| answer == Some(true)),
            None => Ok(true),
        };
        let Some((&last, earlier)) = file.in_between.versions.split_last() else {
            return Ok(false);
        };
        if is_wiped(last)? {
            return Ok(true);
        }
        for &version in earlier.iter().rev() {
            if is_wiped(version)? {
                // It was written again after that, which may have brought the work back.
                let committed = self.committed.text(file.path).unwrap_or_default();
                let texts = lines::texts(self.transaction, Some(before), last)?;
                return Ok(!texts
                    .is_some_and(|(before, last)| keeps_new_lines(&committed, &before, &last)));
            }
        }
        Ok(false)
    }
}

/// Whether at least half of the lines that `before` added to the committed text are in `last`.
fn keeps_new_lines(committed: &[u8], before: &[u8], last: &[u8]) -> bool {
    let committed: BTreeSet<_> = committed.lines().collect();
    let last: BTreeSet<_> = last.lines().collect();
    let new: BTreeSet<_> = before
        .lines()
        .filter(|line| !committed.contains(line))
        .collect();
    2 * new.intersection(&last).count() >= new.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_of_the_uncommitted_lines_are_enough_and_committed_ones_do_not_count() {
        let keeps = |last: &str| keeps_new_lines(b"a\nb\n", b"a\nb\nc\nd\n", last.as_bytes());
        assert!(keeps("d\n"));
        assert!(!keeps("a\nb\ne\n"));
    }
}
