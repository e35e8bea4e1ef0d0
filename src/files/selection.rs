//! Picks the changes that a command is about.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bstr::{BString, ByteSlice};
use machine::Code;
use machine::files::{Author, Change, Work};

use super::tree::{Tree, parents};
use super::{Contents, target};
use crate::Error;

/// The paths that a caller names. With none, it means everything.
#[derive(Clone, Debug, Default)]
pub(crate) struct Paths {
    pub(crate) given: Vec<PathBuf>,
    /// The caller's directory.
    pub(crate) directory: PathBuf,
}

impl Paths {
    /// Each as a snapshot names it. A path counts from the caller's directory, or else from the Target,
    /// as in a result. It must lead to one of `known`.
    pub(crate) fn resolve<'k>(
        &self,
        root: &Path,
        known: impl Iterator<Item = &'k [u8]> + Clone,
        what: &str,
    ) -> Result<Filter, Error> {
        let directory =
            target::canonical(&std::path::absolute(&self.directory).unwrap_or_default());
        let resolve = |given: &PathBuf| {
            let whole = [
                directory.join(given),
                dunce::simplified(root).join(given),
                target::canonical(&directory.join(given)),
            ];
            let mut meant = whole.iter().filter_map(|path| target::relative(root, path));
            meant
                .find(|path| path.is_empty() || known.clone().any(|it| is_within(it, path)))
                .ok_or_else(|| {
                    Code::BadPath.because(format!(
                        "{} is not among {what}. Nothing was written.",
                        crate::text::label(given.display())
                    ))
                })
        };
        Ok(Filter(
            self.given.iter().map(resolve).collect::<Result<_, _>>()?,
        ))
    }
}

/// Files and folders, as a snapshot names them.
pub(crate) struct Filter(Vec<BString>);

impl Filter {
    pub(crate) fn covers(&self, path: &[u8]) -> bool {
        self.0.is_empty() || self.0.iter().any(|named| is_within(path, named))
    }
}

fn is_within(path: &[u8], folder: &[u8]) -> bool {
    folder.is_empty() || path == folder || parents(path).any(|parent| parent == folder)
}

/// Some of the changes between two snapshots.
pub(crate) struct Selection {
    pub(crate) first: Arc<Tree>,
    pub(crate) last: Arc<Tree>,
    pub(crate) filter: Filter,
    /// In order.
    pub(crate) chosen: Vec<(BString, Change)>,
    pub(crate) unchosen: Vec<BString>,
    /// The changes of others, which only their own paths choose.
    pub(crate) left_alone: Vec<String>,
}

impl Selection {
    pub(crate) fn new(
        contents: &mut Contents,
        root: &Path,
        work: &Work,
        paths: &Paths,
    ) -> Result<Self, Error> {
        let turn = contents.reading()?;
        let (first, last) = (
            Arc::new(Tree::load(&turn, &work.first)?),
            Arc::new(Tree::load(&turn, &work.last)?),
        );
        // A result has each path as Unicode, and only the snapshots have its very bytes.
        let recorded: BTreeMap<_, _> = work
            .changes
            .iter()
            .map(|change| (change.path.as_str(), change))
            .collect();
        let changes = first
            .differences(&last)
            .into_iter()
            .filter(|path| first.held(path) != last.held(path) && first.looked_at(path));
        let changes: Vec<_> = changes
            .filter_map(|path| Some((path.to_owned(), *recorded.get(&*path.to_str_lossy())?)))
            .collect();

        let filter = paths.resolve(
            root,
            changes.iter().map(|(path, _)| path.as_bytes()),
            "the files that the Task changed",
        )?;
        let (mut chosen, mut unchosen, mut left_alone) = (Vec::new(), Vec::new(), Vec::new());
        for (path, change) in changes {
            if !filter.covers(&path) {
                unchosen.push(path);
            } else if change.by == Author::Other && !filter.0.contains(&path) {
                left_alone.push(change.path.clone());
                unchosen.push(path);
            } else {
                chosen.push((path, change.clone()));
            }
        }
        Ok(Self {
            first,
            last,
            filter,
            chosen,
            unchosen,
            left_alone,
        })
    }

    /// The chosen files whose text no patch has.
    pub(crate) fn unshown(&self) -> Vec<String> {
        self.chosen
            .iter()
            .filter(|chosen| !self.is_shown(chosen))
            .map(|(_, change)| change.path.clone())
            .collect()
    }

    pub(crate) fn is_shown(&self, (path, change): &(BString, Change)) -> bool {
        !change.private && self.last.looked_for(path)
    }

    pub(crate) fn changes(&self) -> impl Iterator<Item = &Change> {
        self.chosen.iter().map(|(_, change)| change)
    }
}
