//! Which paths git ignores, from the files that say so. Only the list of what it tracks needs git.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use bstr::ByteSlice;
use bytes::Bytes;
use gix_ignore::Search;
use gix_ignore::glob::pattern::Case;
use machine::Spelling;

use super::stamps::Stamp;
use crate::files::git::{Folders, Git, read_if_present, unless_broken, users_file};
use crate::files::{Error, GitError, Result, TreePath, TreePathBuf, inside};
use crate::system::{Environment, platform};

/// What is remembered from one walk to the next, so that git is only asked when an index changes.
pub(super) struct Repositories {
    environment: Environment,
    /// The user's own file of rules, for all repositories.
    excludes: Option<PathBuf>,
    known: Mutex<BTreeMap<PathBuf, Arc<Repository>>>,
    shortage: Shortage,
}

/// Set when rules or an index could not be read for lack of descriptors or processes. The walk would
/// then take secrets for ordinary files, or tracked files for ignored ones.
#[derive(Clone, Default)]
struct Shortage(Arc<Mutex<Option<io::Error>>>);

impl Shortage {
    fn note<T>(&self, result: io::Result<T>) -> Option<T> {
        result.map_err(|error| self.replace(Some(error))).ok()
    }

    fn replace(&self, error: Option<io::Error>) -> Option<io::Error> {
        let mut noted = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        std::mem::replace(&mut noted, error)
    }
}

impl Repositories {
    pub(super) fn new(root: &Path, environment: &Environment) -> Result<Self> {
        let excludes = users_file(root, environment, "core.excludesFile", "ignore");
        Ok(Self {
            environment: environment.clone(),
            excludes: excludes.map_err(|error| Error::Unlistable(error.into()))?,
            known: Mutex::default(),
            shortage: Shortage::default(),
        })
    }

    /// Fails if the walk that has just ended went without some rules or an index.
    pub(super) fn check_walk(&self) -> Result<()> {
        let Some(error) = self.shortage.replace(None) else {
            return Ok(());
        };
        // The next walk must ask git again.
        self.known
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clear();
        Err(Error::Unlistable(error))
    }

    /// The rules that the repository in `dir` starts with, whatever is around it. The paths in it
    /// start with `offset` bytes that lead there.
    pub(super) fn enter(&self, dir: &Path, offset: usize) -> Arc<Rules> {
        let folders = self.shortage.note(Folders::of(dir));
        let index = folders
            .as_ref()
            .and_then(|folders| folders.own.join("index").metadata().ok());
        let index = index.map(|index| Stamp::of(&index)).unwrap_or_default();
        let own_excludes = folders.map(|folders| folders.common.join("info").join("exclude"));

        // git follows a link to the user's own file, and to no other.
        let excludes = self.excludes.iter().flat_map(|file| file.canonicalize());
        Arc::new(Rules {
            own: read_rules(excludes.chain(own_excludes), &self.shortage),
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
            spelling: OnceLock::new(),
            shortage: self.shortage.clone(),
        });
        known.insert(dir.to_owned(), Arc::clone(&repository));
        repository
    }
}

/// A repository in the Target, or the Target itself.
struct Repository {
    /// Where, in a path from the Target, the path in this repository begins.
    offset: usize,
    git: Option<Git>,
    /// The stamp of the index that `tracked` is from.
    index: Stamp,
    tracked: OnceLock<Vec<TreePathBuf>>,
    spelling: OnceLock<Spelling>,
    shortage: Shortage,
}

impl Repository {
    /// The keys of the paths that git tracks, in order. It is only asked once a rule has matched.
    fn tracked(&self) -> &[TreePathBuf] {
        self.tracked.get_or_init(|| {
            // Where git is broken, the rules alone decide.
            let mut tracked = self.ask(Git::tracked).unwrap_or_default();
            for path in &mut tracked {
                if let Cow::Owned(key) = self.spelling().key(path.as_bytes()) {
                    *path = Bytes::from(key).into();
                }
            }
            tracked.sort_unstable();
            tracked
        })
    }

    fn spelling(&self) -> Spelling {
        let ask = || self.ask(Git::spelling).unwrap_or(platform::SPELLING);
        *self.spelling.get_or_init(ask)
    }

    fn ask<T>(&self, question: fn(&Git) -> std::result::Result<T, GitError>) -> Option<T> {
        let answer = unless_broken(question(self.git.as_ref()?));
        self.shortage.note(answer.map_err(io::Error::from))?
    }

    /// What a path from the Target is among those that are tracked.
    fn key<'a>(&self, path: &'a TreePath) -> Cow<'a, [u8]> {
        self.spelling().key(&path.as_bytes()[self.offset..])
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
            own: read_rules([dir.join(".gitignore")], &self.repository.shortage),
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
        let spelling = self.repository.spelling();
        let case = if spelling.folds_case {
            Case::Fold
        } else {
            Case::Sensitive
        };
        let mut outwards = std::iter::successors(Some(self), |rules| rules.outer.as_deref());
        let innermost = outwards.find_map(|Self { own, offset, .. }| {
            let path = spelling.composed(&path.as_bytes()[*offset..]);
            own.pattern_matching_relative_path(path.as_bstr(), Some(is_folder), case)
        });
        innermost.is_some_and(|rule| !rule.pattern.is_negative())
    }

    /// Whether git tracks `path`, as a file or as a submodule.
    pub(super) fn tracks(&self, path: &TreePath) -> bool {
        let key = self.repository.key(path);
        let tracked = self.repository.tracked();
        tracked
            .binary_search_by(|other| other.as_bytes().cmp(&key))
            .is_ok()
    }

    pub(super) fn tracks_inside(&self, folder: &TreePath) -> bool {
        let key = self.repository.key(folder);
        let folder = TreePath::from_bytes(&key);
        !inside(self.repository.tracked(), folder, |path| path).is_empty()
    }
}

/// Whether a file or folder of this name can change what is ignored beside it.
pub(super) fn decides_rules(name: &[u8]) -> bool {
    name.eq_ignore_ascii_case(b".gitignore") || name.eq_ignore_ascii_case(b".git")
}

/// A later file outranks an earlier one.
fn read_rules(files: impl IntoIterator<Item = PathBuf>, shortage: &Shortage) -> Search {
    let mut search = Search::default();
    for file in files {
        if let Some(rules) = shortage.note(read_if_present(&file)).flatten()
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
