//! As much of a list of files and their diffs as a page has room for.
//!
//! Generated files have a room of their own, and small diffs come first. So no file, however large or
//! however many it comes with, takes the place of an edit that a reviewer must read.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use bstr::ByteSlice;
use machine::files::Author;
use store::Job;

use super::generated::Generated;
use super::{Diff, FileDiff};
use crate::Error;
use crate::files::{self, Binaries, Transaction};
use crate::jobs::measure::Inspector;
use crate::jobs::piece::Member;

/// The most files of a whole change that are listed.
const MOST_FILES: usize = 1000;

/// The files that are listed, in the order of their paths, and the sum of the rest.
#[derive(Default)]
pub(crate) struct Excerpt {
    pub(crate) files: Vec<ShownFile>,
    pub(crate) unlisted: Totals,
}

pub(crate) struct ShownFile {
    pub(crate) diff: FileDiff,
    pub(crate) is_generated: bool,
    /// Whether an undo would ask before it took the edit.
    pub(crate) is_unsure: bool,
    pub(crate) hunks: Hunks,
}

/// A file's patch without its header.
#[derive(Default)]
pub(crate) struct Hunks {
    pub(crate) text: String,
    /// Whether there is more.
    pub(crate) is_cut: bool,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Totals {
    pub(crate) files: usize,
    pub(crate) added: u64,
    pub(crate) removed: u64,
}

impl AddAssign<&FileDiff> for Totals {
    fn add_assign(&mut self, file: &FileDiff) {
        let (added, removed) = file.lines().unwrap_or_default();
        self.files += 1;
        self.added += u64::from(added);
        self.removed += u64::from(removed);
    }
}

/// How many bytes of hunks one file may have, and all together.
#[derive(Clone, Copy)]
pub(super) struct Room {
    each: usize,
    left: usize,
}

impl Room {
    const WHOLE_CHANGE: Self = Self::of(256, 2048);
    pub(super) const STEPS: Self = Self::of(64, 1024);
    const GENERATED: Self = Self::of(32, 256);

    const fn of(each_kib: usize, all_kib: usize) -> Self {
        Self {
            each: each_kib << 10,
            left: all_kib << 10,
        }
    }

    /// Gives `files` their hunks.
    pub(super) fn share<'a>(
        mut self,
        transaction: &Transaction<'_>,
        files: impl Iterator<Item = &'a mut ShownFile>,
    ) -> Result<(), files::Error> {
        let mut files = Vec::from_iter(files);
        files.sort_by_key(|file| file.diff.lines().map(|(added, removed)| added + removed));
        let mut of_generated = Self::GENERATED;
        for file in files {
            file.is_generated = file.is_generated || Generated::by_text(transaction, &file.diff)?;
            let room = match file.is_generated {
                true => &mut of_generated,
                false => &mut self,
            };
            file.hunks = room.take(transaction, &file.diff)?;
        }
        Ok(())
    }

    fn take(
        &mut self,
        transaction: &Transaction<'_>,
        file: &FileDiff,
    ) -> Result<Hunks, files::Error> {
        let mut whole = Vec::new();
        if let Some(patch) = file.patch() {
            patch.write(transaction, Binaries::Named, &mut whole)?;
        }
        let hunks = whole.find("\n@@").map_or(&[][..], |end| &whole[end + 1..]);
        let limit = self.each.min(self.left);
        let fitting = match hunks.get(..limit) {
            Some(start) => &start[..start.rfind_byte(b'\n').map_or(0, |end| end + 1)],
            None => hunks,
        };
        self.left -= fitting.len();
        Ok(Hunks {
            text: fitting.to_str_lossy().into_owned(),
            is_cut: fitting.len() < hunks.len(),
        })
    }
}

impl Excerpt {
    /// Lists `most` of the `files`, with no hunks yet. The first to go are the generated ones, then
    /// those that no file tool wrote, and then those with the most others in their top folder.
    pub(super) fn of(files: Vec<FileDiff>, most: usize, generated: Option<&Generated>) -> Self {
        let is_generated = |file| generated.is_some_and(|generated| generated.by_path(file));
        let mut crowds = BTreeMap::<_, usize>::new();
        for file in &files {
            *crowds.entry(file.path.parents().last()).or_default() += 1;
        }
        let rank = |(index, file)| {
            let is_generated = is_generated(file);
            let crowd = crowds[&file.path.parents().last()];
            (
                is_generated,
                file.change.by.max(Author::Worker),
                crowd,
                index,
            )
        };
        let mut ranks = Vec::from_iter(files.iter().enumerate().map(rank));
        ranks.sort_unstable();
        let listed = ranks.into_iter().take(most);
        let listed =
            BTreeMap::from_iter(listed.map(|(is_generated, .., index)| (index, is_generated)));

        let mut excerpt = Self::default();
        for (index, diff) in files.into_iter().enumerate() {
            match listed.get(&index) {
                Some(&is_generated) => excerpt.files.push(ShownFile {
                    diff,
                    is_generated,
                    is_unsure: false,
                    hunks: Hunks::default(),
                }),
                None => excerpt.unlisted += &diff,
            }
        }
        excerpt
    }

    /// The agent's changes as a job's result has them, with no text.
    pub(crate) fn of_result(job: &Job) -> Self {
        let changes = job.work().into_iter().flat_map(|work| &*work.changes);
        let own = changes.filter(|change| change.by != Author::Other);
        Self::of(
            own.cloned().map(FileDiff::listed).collect(),
            MOST_FILES,
            None,
        )
    }

    /// Of all files, listed or not.
    pub(crate) fn totals(&self) -> Totals {
        let mut totals = self.unlisted;
        self.files.iter().for_each(|file| totals += &file.diff);
        totals
    }
}

pub(super) fn mark_unsure<'a>(
    transaction: &Transaction<'_>,
    mut inspector: Inspector<'_>,
    files: impl Iterator<Item = &'a mut ShownFile>,
) -> Result<(), files::Error> {
    for file in files.filter(|file| file.diff.is_doubtful) {
        file.is_unsure |= inspector.is_unsure_of(transaction, &file.diff.path)?;
    }
    Ok(())
}

impl Diff {
    /// Moves its files into an excerpt.
    pub(super) fn take_excerpt(&mut self) -> Result<Excerpt, Error> {
        let files = std::mem::take(&mut self.files);
        let generated = Generated::among(files.iter(), self.target(), &self.environment);
        let mut excerpt = Excerpt::of(files, MOST_FILES, Some(&generated));
        let transaction = self.contents.reading()?;
        Room::WHOLE_CHANGE.share(&transaction, excerpt.files.iter_mut())?;
        for Member { job, record, last } in &self.piece.members {
            let inspector = Inspector::new(record, last, job.target(), &self.environment);
            mark_unsure(&transaction, inspector, excerpt.files.iter_mut())?;
        }
        Ok(excerpt)
    }
}
