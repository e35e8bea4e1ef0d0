//! What keeps a walk to some of a Target's paths.

use std::collections::HashSet;

use machine::Spelling;

use super::tree::Node;
use crate::files::TreePath;

/// It goes by the loosest rules that any disk has, since a path too many does no harm.
const ANY_SPELLING: Spelling = Spelling {
    folds_case: true,
    precomposes: true,
};

/// Some paths, each with all that is inside it, and the folders that lead there.
pub(super) trait Focus: Sync {
    /// Whether a walk must look at `path`, in a folder that it only passes through.
    fn needs(&self, path: &TreePath) -> bool;

    /// Whether a folder only leads to the paths.
    fn is_passed(&self, folder: &TreePath, node: Node, is_ignored: bool) -> bool;
}

/// Paths that a caller has named, however the disk spells them by now.
#[derive(Default)]
pub(super) struct Named {
    paths: HashSet<Vec<u8>>,
    parents: HashSet<Vec<u8>>,
}

impl<'a> FromIterator<&'a TreePath> for Named {
    fn from_iter<I: IntoIterator<Item = &'a TreePath>>(paths: I) -> Self {
        let mut named = Self::default();
        for path in paths {
            named.paths.insert(key(path));
            for parent in path.parents() {
                // The folders around it are there too.
                if !named.parents.insert(key(parent)) {
                    break;
                }
            }
        }
        named
    }
}

impl Focus for Named {
    fn needs(&self, path: &TreePath) -> bool {
        let key = key(path);
        self.paths.contains(&key) || self.parents.contains(&key)
    }

    fn is_passed(&self, folder: &TreePath, _: Node, _: bool) -> bool {
        !self.paths.contains(&key(folder))
    }
}

fn key(path: &TreePath) -> Vec<u8> {
    ANY_SPELLING.key(path.as_bytes()).into_owned()
}
