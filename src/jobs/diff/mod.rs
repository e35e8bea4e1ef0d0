//! A job's edits, less those of others, as a list and as a patch.
//!
//! | File | Subject |
//! |---|---|
//! | `file.rs` | One file's change, and renames |
//! | `steps.rs` | The same edits by the steps that made them |
//! | `excerpt.rs`, `generated.rs` | As much of either as a page has room for |

mod excerpt;
mod file;
mod generated;
mod steps;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use bstr::ByteSlice;
use machine::JobId;
use machine::files::{Author, Change};
use store::{Job, Log};

pub(crate) use self::excerpt::{Excerpt, ShownFile};
pub(crate) use self::file::FileDiff;
use self::file::with_renames;
pub(crate) use self::steps::{Detail, JobStep, steps};
use super::piece::Piece;
use super::sides::Sides;
use super::{Chain, Paths};
use crate::Error;
use crate::files::{self, Binaries, Contents, ObjectFormat, Transaction, TreePath};
use crate::system::Environment;

/// Those of a job's edits that a caller asked for.
pub(crate) struct Diff {
    contents: Contents,
    piece: Piece,
    environment: Environment,
    /// In the order of their paths. A file has several if another's edit has the same lines.
    pub(crate) files: Vec<FileDiff>,
    /// The files that only someone else changed. Each is among the `files` only if it is named.
    pub(crate) left_out: Vec<String>,
    /// The jobs whose edits it has, if there are several.
    pub(crate) chain: Vec<JobId>,
    /// The later follow-ups, whose edits it doesn't have.
    pub(crate) follow_ups: Vec<JobId>,
}

/// Who a patch is for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum PatchStyle {
    /// `git apply`, which needs the bytes of a binary file.
    Whole,
    /// A reader, who only needs to know that it changed.
    Readable,
}

/// The job's edits in `paths`, with those of the other jobs in its copy, or in all of its chain. For
/// a job that is still running, these are its edits so far.
pub(crate) fn diff(
    log: &Log,
    job: &Job,
    is_chain: bool,
    paths: &Paths,
    environment: &Environment,
) -> Result<Diff, Error> {
    let mut contents = Contents::open(log.dir())?;
    let chain = Chain::around(log, job, is_chain)?;
    let piece = match Piece::read_for_patch(log, &chain.meant, &mut contents)? {
        Some(piece) => piece,
        None => Piece::read(log, &chain.meant, environment, &mut contents)?,
    };
    compare(contents, piece, &chain, paths, environment)
}

/// All of a job's edits, as a page has them. The files have been moved from the diff to the excerpt.
pub(crate) fn excerpt(
    log: &Log,
    job: &Job,
    environment: &Environment,
) -> Result<(Diff, Excerpt), Error> {
    let mut contents = Contents::open(log.dir())?;
    let chain = Chain::around(log, job, false)?;
    let piece = Piece::read(log, &chain.meant, environment, &mut contents)?;
    let mut diff = compare(contents, piece, &chain, &Paths::default(), environment)?;
    let excerpt = diff.take_excerpt()?;
    Ok((diff, excerpt))
}

fn compare(
    mut contents: Contents,
    piece: Piece,
    chain: &Chain,
    paths: &Paths,
    environment: &Environment,
) -> Result<Diff, Error> {
    let mut counted = BTreeMap::new();
    let mut unheld = BTreeMap::new();
    for member in &piece.members {
        for change in &*member.record.work()?.changes {
            let path = TreePath::new(&change.path);
            counted.insert(path, change);
            // No snapshot holds what became of it, so it is only listed.
            if !member.last.knows_if_held_before(path) {
                unheld.insert(path, change);
            }
        }
    }
    let mut known = piece.edited();
    known.extend(unheld.keys());
    let known = Vec::from_iter(known);
    let filter = paths.resolve(chain.newest().target(), &known, &chain.changed_files())?;

    let transaction = contents.reading()?;
    let mut files = Vec::new();
    let mut left_out = Vec::new();
    for path in known.into_iter().filter(|path| filter.covers(path)) {
        let unheld = unheld.get(path);
        let by = unheld.map_or_else(|| piece.author(path), |change| change.by);
        if by == Author::Other && !filter.names(path) {
            left_out.push(path.to_string());
        } else if let Some(&change) = unheld {
            files.push(FileDiff::listed(change.clone()));
        } else {
            let counted = counted.get(path).copied();
            files.extend(diffs_of(&transaction, &piece, path, by, counted)?);
        }
    }
    let files = with_renames(&transaction, files)?;
    drop(transaction);
    Ok(Diff {
        contents,
        piece,
        environment: environment.clone(),
        files,
        left_out,
        chain: chain.several(),
        follow_ups: chain.later.iter().map(Job::id).collect(),
    })
}

/// `counted` is the file's change as the latest job with one has it.
fn diffs_of(
    transaction: &Transaction<'_>,
    piece: &Piece,
    path: &TreePath,
    by: Author,
    counted: Option<&Change>,
) -> Result<Vec<FileDiff>, files::Error> {
    let members = Vec::from_iter(piece.with_edits(path));
    // What one of them must not show, none may.
    let Some(member) =
        (members.iter().find(|member| member.record.is_private(path))).or(members.first())
    else {
        return Ok(Vec::new());
    };
    let whole = Sides {
        without: member.record.versions.first.held(path),
        with: member.last.held(path),
    };
    let diff_of = |edit: Sides| {
        let counted = counted.filter(|_| edit == whole && members.len() == 1);
        let mut file = FileDiff::new(transaction, &member.record, path, edit, by, counted)?;
        file.is_doubtful = file.sides.is_some() && piece.is_doubtful(path);
        Ok(file)
    };
    let edits = piece.edits(transaction, path)?;
    edits.into_iter().map(diff_of).collect()
}

impl Diff {
    /// In the order of their paths.
    pub(crate) fn changes(&self) -> Vec<&Change> {
        let mut changes = Vec::from_iter(self.files.iter().flat_map(FileDiff::changes));
        changes.sort_by_key(|change| &change.path);
        changes
    }

    /// No snapshot waits for `out`, which may be a pager.
    pub(crate) fn write(&mut self, style: PatchStyle, out: &mut dyn Write) -> Result<(), Error> {
        let is_binary = |file: &FileDiff| file.sides.is_some() && file.lines().is_none();
        // git is only asked if its answer is needed.
        let binaries = if style == PatchStyle::Whole && self.files.iter().any(is_binary) {
            Binaries::Given(ObjectFormat::of(self.target(), &self.environment))
        } else {
            Binaries::Named
        };
        let transaction = self.contents.reading()?;
        for patch in self.files.iter().filter_map(FileDiff::patch) {
            patch.write(&transaction, binaries, out)?;
        }
        out.flush().map_err(Error::Output)
    }

    /// The whole patch for a reader, or enough of it to be longer than `length`.
    pub(crate) fn start_of_patch(&mut self, length: usize) -> Result<String, Error> {
        let transaction = self.contents.reading()?;
        let mut text = String::new();
        for patch in self.files.iter().filter_map(FileDiff::patch) {
            let mut bytes = Vec::new();
            patch.write(&transaction, Binaries::Named, &mut bytes)?;
            text += &bytes.to_str_lossy();
            if text.len() > length {
                break;
            }
        }
        Ok(text)
    }

    /// The changed files that the patch lacks, as git ignores them or no snapshot holds them.
    pub(crate) fn unshown(&self) -> Vec<&str> {
        self.paths_where(|file| file.sides.is_none())
    }

    /// The files in the patch that have edits from commands' time, which may be the user's.
    pub(crate) fn doubtful(&self) -> Vec<&str> {
        self.paths_where(|file| file.is_doubtful)
    }

    fn target(&self) -> &Path {
        self.piece.newest().job.target()
    }

    fn paths_where(&self, is_wanted: impl Fn(&&FileDiff) -> bool) -> Vec<&str> {
        let files = self.files.iter().filter(is_wanted);
        let mut paths = Vec::from_iter(files.map(|file| file.change.path.as_str()));
        paths.dedup();
        paths
    }
}
