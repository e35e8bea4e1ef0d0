//! Finds the deleted file that an added one was made from. As in git, the two must have at least half
//! of their text in common.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::Hasher;

use bstr::ByteSlice;
use fnv::{FnvBuildHasher, FnvHasher};
use rayon::prelude::*;

use super::lines;
use crate::files::{Content, Result, Transaction, TreePath};

/// In percent.
const LEAST_SIMILARITY: u8 = 50;
/// The most pairs that are compared at once. Past that, a renamed file that has also changed is only
/// found if it has kept its name.
const MOST_PAIRS: usize = 1_000_000;

/// A file that was deleted or added.
#[derive(Clone, Copy)]
pub(crate) struct Unpaired<'a> {
    /// Its place in the caller's list.
    pub(crate) index: usize,
    pub(crate) path: &'a TreePath,
    pub(crate) content: Content,
}

/// Two files, by their places in the caller's list.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Rename {
    pub(crate) deleted: usize,
    pub(crate) added: usize,
    /// In percent. Only the same bytes have 100.
    pub(crate) similarity: u8,
}

/// The files of both kinds that may still be paired.
#[derive(Default)]
pub(crate) struct Candidates<'a> {
    pub(crate) deleted: Vec<Unpaired<'a>>,
    pub(crate) added: Vec<Unpaired<'a>>,
}

impl<'a> Candidates<'a> {
    /// The surest kinds of pair are taken first, so no file is in two.
    pub(crate) fn renames(mut self, transaction: &Transaction<'_>) -> Result<Vec<Rename>> {
        let mut found = Vec::new();
        let same = |group: &Self| Ok(group.in_order());
        let similar = |group: &Self| group.most_similar(transaction);

        self.pair(|file| (file.content, file.path.name()), same, &mut found)?;
        // Any two empty files are alike.
        self.retain(|file| file.content.size > 0);
        self.pair(|file| file.content, same, &mut found)?;
        self.pair(|file| file.path.name(), similar, &mut found)?;
        self.pair(|_| (), similar, &mut found)?;
        Ok(found)
    }

    /// Moves the pairs that `choose` finds among the files of each `key` to `found`.
    fn pair<K: Ord>(
        &mut self,
        key: impl Fn(&Unpaired<'a>) -> K,
        choose: impl Fn(&Self) -> Result<Vec<Rename>>,
        found: &mut Vec<Rename>,
    ) -> Result<()> {
        let mut groups = BTreeMap::<K, Self>::new();
        for file in &self.deleted {
            groups.entry(key(file)).or_default().deleted.push(*file);
        }
        for file in &self.added {
            if let Some(group) = groups.get_mut(&key(file)) {
                group.added.push(*file);
            }
        }
        let mut taken = HashSet::new();
        for group in groups.values().filter(|group| !group.added.is_empty()) {
            for rename in choose(group)? {
                if !taken.contains(&rename.deleted) && taken.insert(rename.added) {
                    taken.insert(rename.deleted);
                    found.push(rename);
                }
            }
        }
        self.retain(|file| !taken.contains(&file.index));
        Ok(())
    }

    fn retain(&mut self, is_kept: impl Fn(&Unpaired<'a>) -> bool) {
        self.deleted.retain(&is_kept);
        self.added.retain(&is_kept);
    }

    /// For files with the same bytes. A folder that was moved keeps their order.
    fn in_order(&self) -> Vec<Rename> {
        let pairs = self.deleted.iter().zip(&self.added);
        pairs.map(|(old, new)| old.renamed_to(new, 100)).collect()
    }

    /// All pairs that are similar enough, the best first.
    fn most_similar(&self, transaction: &Transaction<'_>) -> Result<Vec<Rename>> {
        if self.deleted.len().saturating_mul(self.added.len()) > MOST_PAIRS {
            return Ok(Vec::new());
        }
        // A file is only read if one of the other kind has a size that fits.
        let read = |file: &Unpaired<'_>, others: &[Unpaired<'_>]| {
            let is_wanted = others.iter().any(|other| file.may_be_like(other));
            let content = is_wanted.then_some(file.content);
            Ok(weigh_lines(
                &lines::text(transaction, content)?.unwrap_or_default(),
            ))
        };
        let old_lines = self.deleted.par_iter().map(|old| read(old, &self.added));
        let old_lines = old_lines.collect::<Result<Vec<_>>>()?;

        let with_each_old = |new: &Unpaired<'_>| {
            let new_lines = read(new, &self.deleted)?;
            let olds = self.deleted.iter().zip(&old_lines);
            let pairs = olds.filter(|(old, _)| old.may_be_like(new));
            let pairs = pairs.map(|(old, old_lines)| {
                let shared = shared_bytes(old_lines, &new_lines);
                old.renamed_to(new, old.share_of_larger(new, shared).min(99))
            });
            let is_similar = |rename: &Rename| rename.similarity >= LEAST_SIMILARITY;
            Ok(Vec::from_iter(pairs.filter(is_similar)))
        };
        let pairs = self.added.par_iter().map(with_each_old);
        let mut pairs = pairs.collect::<Result<Vec<_>>>()?.concat();
        pairs.sort_by_key(|rename| Reverse(rename.similarity));
        Ok(pairs)
    }
}

impl Unpaired<'_> {
    fn may_be_like(&self, other: &Self) -> bool {
        let smaller = self.content.size.min(other.content.size);
        self.share_of_larger(other, smaller) >= LEAST_SIMILARITY
    }

    /// In percent.
    fn share_of_larger(&self, other: &Self, bytes: u64) -> u8 {
        (100 * bytes / self.content.size.max(other.content.size)) as u8
    }

    fn renamed_to(&self, new: &Self, similarity: u8) -> Rename {
        Rename {
            deleted: self.index,
            added: new.index,
            similarity,
        }
    }
}

/// For each line's hash, how many bytes all such lines have.
type Weights = HashMap<u64, u64, FnvBuildHasher>;

fn weigh_lines(text: &[u8]) -> Weights {
    let mut weights = Weights::default();
    for line in text.lines_with_terminator() {
        let mut hasher = FnvHasher::default();
        // A line stays the same when its ending changes.
        hasher.write(line.trim_ascii_end());
        *weights.entry(hasher.finish()).or_default() += line.len() as u64;
    }
    weights
}

fn shared_bytes(old: &Weights, new: &Weights) -> u64 {
    let shared = |(line, bytes): (&u64, &u64)| Some(*old.get(line)?.min(bytes));
    new.iter().filter_map(shared).sum()
}
