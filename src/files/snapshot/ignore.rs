//! Which paths git ignores, from the files that say so. Only the list of what it tracks needs git.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use bstr::ByteSlice;
use gix_ignore::Search;
use gix_ignore::glob::pattern::Case;

use super::stamps::Stamp;
use crate::files::git::Git;
use crate::files::{TreePath, TreePathBuf, inside};
use crate::system::{Environment, platform};
use crate::trace::OrTrace;

const CASE: Case = if platform::FOLDS_CASE {
    Case::Fold
} else {
    Case::Sensitive
};
const LONGEST_RULES: u64 = 8 << 20;

/// What is remembered from one walk to the next, so that git is only asked when an index changes.
pub(super) struct Repositories {
    environment: Environment,
    /// The user's own file of rules, for all repositories.
    excludes: Option<PathBuf>,
    known: Mutex<BTreeMap<PathBuf, Arc<Repository>>>,
}

impl Repositories {
    pub(super) fn new(root: &Path, environment: &Environment) -> Self {
        Self {
            environment: environment.clone(),
            excludes: named_excludes(root, environment).or_else(|| usual_excludes(environment)),
            known: Mutex::default(),
        }
    }

    /// The rules that the repository in `dir` starts with, whatever is around it. The paths in it
    /// start with `offset` bytes that lead there.
    pub(super) fn enter(&self, dir: &Path, offset: usize) -> Arc<Rules> {
        // In a worktree or a submodule, `.git` is a file that leads elsewhere.
        let git_dir = pointed_to(dir, ".git", b"gitdir: ").unwrap_or_else(|| dir.join(".git"));
        let common_dir = pointed_to(&git_dir, "commondir", b"").unwrap_or_else(|| git_dir.clone());
        let index = git_dir.join("index").metadata();
        let index = index.map(|index| Stamp::of(&index)).unwrap_or_default();

        // git follows a link to the user's own file, and to no other.
        let excludes = self.excludes.iter().flat_map(|file| file.canonicalize());
        Arc::new(Rules {
            own: read_rules(excludes.chain([common_dir.join("info").join("exclude")])),
            offset,
            outer: None,
            repository: self.repository(dir, offset, index),
        })
    }

    fn repository(&self, dir: &Path, offset: usize, index: Stamp) -> Arc<Repository> {
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(repository) = known.get(dir)
            && repository.index == index
        {
            return Arc::clone(repository);
        }
        let repository = Arc::new(Repository {
            offset,
            git: Git::at(dir, &self.environment),
            index,
            tracked: OnceLock::new(),
        });
        known.insert(dir.to_owned(), Arc::clone(&repository));
        repository
    }
}

fn named_excludes(root: &Path, environment: &Environment) -> Option<PathBuf> {
    let named = Git::at(root, environment)?.excludes_file();
    // Without it, more files count as the project's, and none is lost.
    named.or_trace("find the user's ignore rules")?
}

fn usual_excludes(environment: &Environment) -> Option<PathBuf> {
    let config = match environment.get("XDG_CONFIG_HOME") {
        Some(config) => PathBuf::from(config),
        None => environment.home()?.join(".config"),
    };
    Some(config.join("git").join("ignore"))
}

/// A repository in the Target, or the Target itself.
struct Repository {
    /// Where, in a path from the Target, the path in this repository begins.
    offset: usize,
    git: Option<Git>,
    /// The stamp of the index that `tracked` is from.
    index: Stamp,
    tracked: OnceLock<Vec<TreePathBuf>>,
}

impl Repository {
    /// The paths that git tracks, in order. It is only asked once a rule has matched.
    fn tracked(&self) -> &[TreePathBuf] {
        // Without git's word, the rules alone decide.
        let ask = || self.git.as_ref()?.tracked().or_trace("list tracked files");
        self.tracked.get_or_init(|| ask().unwrap_or_default())
    }

    fn own_part<'a>(&self, path: &'a TreePath) -> &'a TreePath {
        TreePath::from_bytes(&path.as_bytes()[self.offset..])
    }
}

/// The rules in force in one folder.
pub(super) struct Rules {
    own: Search,
    /// Where, in a path from the Target, the part that these rules are about begins.
    offset: usize,
    outer: Option<Arc<Rules>>,
    repository: Arc<Repository>,
}

impl Rules {
    /// These, under the rules of the `.gitignore` in `dir`.
    pub(super) fn with_file(self: Arc<Self>, dir: &Path, offset: usize) -> Arc<Self> {
        Arc::new(Self {
            own: read_rules([dir.join(".gitignore")]),
            offset,
            repository: Arc::clone(&self.repository),
            outer: Some(self),
        })
    }

    /// Whether git leaves `path` out: a rule ignores it or its folder, and it isn't tracked.
    pub(super) fn leave_out(&self, path: &TreePath, is_folder: bool, is_in_ignored: bool) -> bool {
        (is_in_ignored || self.ignore(path, is_folder)) && !self.tracks(path)
    }

    /// Whether a rule ignores `path` itself. The folders that lead to it are not looked at.
    fn ignore(&self, path: &TreePath, is_folder: bool) -> bool {
        let mut outwards = std::iter::successors(Some(self), |rules| rules.outer.as_deref());
        let innermost = outwards.find_map(|Self { own, offset, .. }| {
            let path = path.as_bytes()[*offset..].as_bstr();
            own.pattern_matching_relative_path(path, Some(is_folder), CASE)
        });
        innermost.is_some_and(|rule| !rule.pattern.is_negative())
    }

    /// Whether git tracks `path`, as a file or as a submodule.
    pub(super) fn tracks(&self, path: &TreePath) -> bool {
        let path = self.repository.own_part(path);
        let tracked = self.repository.tracked();
        tracked
            .binary_search_by(|other| (**other).cmp(path))
            .is_ok()
    }

    pub(super) fn tracks_inside(&self, folder: &TreePath) -> bool {
        let folder = self.repository.own_part(folder);
        !inside(self.repository.tracked(), folder, |path| path).is_empty()
    }
}

/// Whether a file or folder of this name can change what is ignored beside it.
pub(super) fn decides_rules(name: &[u8]) -> bool {
    name.eq_ignore_ascii_case(b".gitignore") || name.eq_ignore_ascii_case(b".git")
}

/// The folder that the file `name` in `dir` leads to, with its text after `prefix`.
fn pointed_to(dir: &Path, name: &str, prefix: &[u8]) -> Option<PathBuf> {
    let text = read(&dir.join(name))?;
    let path = text.strip_prefix(prefix)?.trim_ascii().to_path().ok()?;
    fs::canonicalize(dunce::simplified(dir).join(path)).ok()
}

/// A later file outranks an earlier one.
fn read_rules(files: impl IntoIterator<Item = PathBuf>) -> Search {
    let mut search = Search::default();
    for file in files {
        if let Some(rules) = read(&file)
            && search
                .add_patterns_buffer(&rules, file, None, Default::default())
                .is_err()
        {
            // git too goes on without rules that it can't read.
            tracing::warn!("could not read a file of ignore rules");
        }
    }
    search
}

/// There is nothing unless it is a plain file. Most of these files don't exist.
fn read(path: &Path) -> Option<Vec<u8>> {
    let file = platform::open_regular(path).ok()?;
    let mut bytes = Vec::new();
    file.take(LONGEST_RULES).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}
