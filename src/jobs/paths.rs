//! The paths that a caller names, and which of a snapshot's they mean.

use std::path::{Path, PathBuf};

use machine::{Code, Refusal};
use store::Job;

use crate::files::{TreePath, TreePathBuf, canonical};
use crate::system::platform::SPELLING;
use crate::text::label;

/// The paths that a caller names. With none, it means everything.
#[derive(Clone, Debug, Default)]
pub(crate) struct Paths {
    pub(crate) given: Vec<PathBuf>,
    /// The caller's directory.
    pub(crate) directory: PathBuf,
}

impl Paths {
    /// Whether each is, or holds, a file that the job's result lists.
    pub(crate) fn are_changed_by(&self, job: &Job) -> bool {
        let changes = job.work().into_iter().flat_map(|work| &*work.changes);
        let known = Vec::from_iter(changes.map(|change| TreePath::new(&change.path)));
        self.resolve(job.target(), &known, "").is_ok()
    }

    /// Each must be or hold one of `known`, which a refusal calls `description`.
    pub(super) fn resolve(
        &self,
        target: &Path,
        known: &[&TreePath],
        description: &str,
    ) -> Result<Filter, Refusal> {
        let directory = canonical(&std::path::absolute(&self.directory).unwrap_or_default());
        let as_known = |path: TreePathBuf| {
            let places = known
                .iter()
                .flat_map(|&file| [file].into_iter().chain(file.parents()));
            let mut places = places.chain([TreePath::ROOT]);
            let is_same = |place: &&TreePath| SPELLING.is_same(place.as_bytes(), path.as_bytes());
            // A rename may have left two spellings of one name among them.
            let exact = places.clone().find(|&place| *place == *path);
            exact
                .or_else(|| places.find(is_same))
                .map(TreePath::to_owned)
        };
        let resolve = |given: &PathBuf| {
            // A path counts from the caller's directory, or else from the Target, as in a result.
            // Links are followed last, since a link may itself be the file that is meant.
            let readings = [
                directory.join(given),
                dunce::simplified(target).join(given),
                canonical(&directory.join(given)),
            ];
            let mut in_target = readings
                .iter()
                .filter_map(|path| TreePathBuf::relative(target, path));
            in_target.find_map(as_known).ok_or_else(|| {
                let given = label(given.display());
                let why = format!("{given} is not among {description}. Nothing was written.");
                Code::BadPath.because(why)
            })
        };
        let named = self.given.iter().map(resolve).collect::<Result<_, _>>()?;
        Ok(Filter { named })
    }
}

/// Files and folders, as a snapshot names them.
#[derive(Clone, Default)]
pub(super) struct Filter {
    named: Vec<TreePathBuf>,
}

impl Filter {
    pub(super) fn covers(&self, path: &TreePath) -> bool {
        self.named.is_empty() || self.named.iter().any(|named| is_or_holds(named, path))
    }

    /// Whether the caller named `path` itself, and not only a folder around it.
    pub(super) fn names(&self, path: &TreePath) -> bool {
        self.named.iter().any(|named| **named == *path)
    }
}

fn is_or_holds(folder: &TreePath, path: &TreePath) -> bool {
    path == folder || path.is_inside(folder)
}
