//! Which paths git ignores, worked out from the files that say so. Only the list of what it tracks needs git.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use bstr::{BString, ByteSlice};
use gix_ignore::Search;
use gix_ignore::glob::pattern::Case;

use super::times::Stamp;
use super::{Git, tree};
use crate::system::{Environment, platform};

const CASE: Case = if platform::FOLDS_CASE {
    Case::Fold
} else {
    Case::Sensitive
};
const LONGEST_RULES: u64 = 8 << 20;

/// The rules in force in one folder.
pub(super) struct Rules {
    own: Search,
    /// Where, in a path from the Target, the part that these rules are about begins.
    offset: usize,
    outer: Option<Arc<Rules>>,
    repository: Arc<Repository>,
}

/// A repository in the Target, or the Target itself.
struct Repository {
    offset: usize,
    git: Option<Git>,
    index: Stamp,
    tracked: OnceLock<Vec<BString>>,
}

/// What is remembered from one walk to the next, so that git is only asked when an index has changed.
pub(super) struct Repositories {
    environment: Environment,
    excludes: Option<PathBuf>,
    known: Mutex<BTreeMap<PathBuf, Arc<Repository>>>,
}

impl Repositories {
    pub(super) fn new(root: &Path, environment: &Environment) -> Self {
        let usual = || {
            let config = environment.get("XDG_CONFIG_HOME").map(PathBuf::from);
            Some(
                config
                    .or_else(|| Some(environment.home()?.join(".config")))?
                    .join("git")
                    .join("ignore"),
            )
        };
        let excludes = Git::at(root, environment)
            .and_then(|git| git.excludes_file())
            .or_else(usual);
        Self {
            environment: environment.clone(),
            excludes,
            known: Mutex::default(),
        }
    }

    /// The rules that a repository starts with, whatever is around it.
    pub(super) fn enter(&self, dir: &Path, offset: usize) -> Arc<Rules> {
        let git_dir = pointed_to(dir, ".git", b"gitdir: ").unwrap_or_else(|| dir.join(".git"));
        let common = pointed_to(&git_dir, "commondir", b"").unwrap_or_else(|| git_dir.clone());
        let index = git_dir
            .join("index")
            .metadata()
            .map(|index| Stamp::of(&index))
            .unwrap_or_default();

        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let repository = known
            .get(dir)
            .filter(|it| it.index == index)
            .cloned()
            .unwrap_or_else(|| {
                Arc::new(Repository {
                    offset,
                    git: Git::at(dir, &self.environment),
                    index,
                    tracked: OnceLock::new(),
                })
            });
        known.insert(dir.to_owned(), Arc::clone(&repository));

        let files = self
            .excludes
            .iter()
            .filter_map(|file| file.canonicalize().ok());
        let own = read_rules(files.chain([common.join("info").join("exclude")]));
        Arc::new(Rules {
            own,
            offset,
            outer: None,
            repository,
        })
    }
}

impl Rules {
    /// These, under the rules of the `.gitignore` in `dir`.
    pub(super) fn with_file(self: Arc<Self>, dir: &Path, offset: usize) -> Arc<Self> {
        let (own, repository) = (
            read_rules([dir.join(".gitignore")]),
            Arc::clone(&self.repository),
        );
        Arc::new(Self {
            own,
            offset,
            outer: Some(self),
            repository,
        })
    }

    /// Whether a rule ignores `path` itself. The folders that lead to it are not looked at.
    pub(super) fn ignore(&self, path: &[u8], is_folder: bool) -> bool {
        let mut outwards = std::iter::successors(Some(self), |rules| rules.outer.as_deref());
        let found = outwards.find_map(|rules| {
            rules.own.pattern_matching_relative_path(
                path[rules.offset..].as_bstr(),
                Some(is_folder),
                CASE,
            )
        });
        found.is_some_and(|found| !found.pattern.is_negative())
    }

    /// Whether git tracks `path`, as a file or as a submodule.
    pub(super) fn tracks(&self, path: &[u8]) -> bool {
        self.tracked()
            .binary_search_by(|it| it.as_slice().cmp(&path[self.repository.offset..]))
            .is_ok()
    }

    pub(super) fn tracks_inside(&self, folder: &[u8]) -> bool {
        !tree::inside(self.tracked(), &folder[self.repository.offset..], |path| {
            path
        })
        .is_empty()
    }

    fn tracked(&self) -> &[BString] {
        let Repository { git, tracked, .. } = &*self.repository;
        tracked.get_or_init(|| {
            git.as_ref()
                .and_then(|git| git.names(&["ls-files", "-z"]))
                .unwrap_or_default()
        })
    }
}

/// The folder that the file `name` in `dir` leads to.
fn pointed_to(dir: &Path, name: &str, prefix: &[u8]) -> Option<PathBuf> {
    let text = read(&dir.join(name))?;
    fs::canonicalize(
        dunce::simplified(dir).join(text.strip_prefix(prefix)?.trim_ascii().to_path().ok()?),
    )
    .ok()
}

/// A later file outranks an earlier one.
fn read_rules(files: impl IntoIterator<Item = PathBuf>) -> Search {
    let mut search = Search::default();
    for file in files {
        if let Some(rules) = read(&file) {
            let _ = search.add_patterns_buffer(&rules, file, None, Default::default());
        }
    }
    search
}

fn read(path: &Path) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    platform::open_regular(path)
        .ok()?
        .take(LONGEST_RULES)
        .read_to_end(&mut bytes)
        .ok()?;
    Some(bytes)
}
