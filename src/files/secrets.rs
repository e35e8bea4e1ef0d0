//! Finds the secrets in a project's files, and the stored contents that hold one.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};

use aho_corasick::AhoCorasick;
use machine::files::{is_tool_folder, is_version_control, tool_markers};
use machine::secrets::{IsCommitted, LARGEST_FILE, Secrets, may_hold_secrets, secrets_in};
use rayon::prelude::*;

use super::git::{CommittedValues, git_root};
use super::snapshot::Stamp;
use super::{Content, Result, Transaction, TreePathBuf};
use crate::system::Environment;
use crate::text;

/// A search goes no deeper once it has seen this many files and folders.
const MOST_ENTRIES: usize = 200_000;
/// How many places are looked at again before each text is recorded. A search may take up half.
const MOST_WATCHED: usize = 64;

/// The secrets that a search has found, and the places where more are likely to appear.
pub(crate) struct SecretFiles {
    environment: Environment,
    roots: Vec<PathBuf>,
    /// The folders and the files, each as it was when it was read.
    watched: BTreeMap<PathBuf, Option<Stamp>>,
    /// Each file that has had secrets, in the order of their finding.
    found: Vec<(PathBuf, Vec<String>)>,
    /// The same since the last [`Self::teach`].
    unlearned: Vec<(Vec<String>, IsCommitted)>,
}

/// The secrets in each file, by its path from the root.
pub(crate) type SecretsByFile = BTreeMap<TreePathBuf, BTreeSet<String>>;

/// What is right inside one folder.
#[derive(Default)]
struct Listing {
    entries: usize,
    folders: Vec<PathBuf>,
    /// Those that may hold secrets.
    files: Vec<PathBuf>,
}

/// One of those files.
struct Read {
    path: PathBuf,
    stamp: Option<Stamp>,
    /// If so, it may be about to be written.
    is_empty: bool,
    secrets: Vec<String>,
}

impl SecretFiles {
    /// Searches a project, and the copy of it that an agent works in. From there the agent can still
    /// read the project, and the ignored folders that the copy lacks.
    pub(crate) fn of(target: &Path, copy: Option<&Path>, environment: &Environment) -> Self {
        let none = Self {
            environment: environment.clone(),
            roots: Vec::new(),
            watched: BTreeMap::new(),
            found: Vec::new(),
            unlearned: Vec::new(),
        };
        [target].into_iter().chain(copy).fold(none, Self::search)
    }

    /// Searches one more folder, from its root downwards. What tools make is left out.
    pub(crate) fn search(mut self, root: &Path) -> Self {
        self.roots.push(root.to_owned());
        self.watched.insert(root.to_owned(), stamp(root));
        let mut level = vec![root.to_owned()];
        let mut entries = 0;
        while !level.is_empty() && entries < MOST_ENTRIES {
            let listings = level.par_iter().map(|folder| list(folder, folder == root));
            let listings: Vec<_> = listings.collect();
            for listing in &listings {
                entries += listing.entries;
            }
            let files = listings.par_iter().flat_map(|listing| &listing.files);
            let files: Vec<_> = files.map(|file| read(file)).collect();
            for file in files {
                self.note(file, MOST_WATCHED / 2);
            }
            level = Vec::from_iter(listings.into_iter().flat_map(|listing| listing.folders));
        }
        self
    }

    /// All that it has found so far.
    pub(crate) fn by_file(&self) -> SecretsByFile {
        let mut by_file = SecretsByFile::new();
        for (file, secrets) in &self.found {
            let relative = |root: &PathBuf| TreePathBuf::relative(root, file);
            if let Some(path) = self.roots.iter().find_map(relative) {
                by_file.entry(path).or_default().extend(secrets.clone());
            }
        }
        by_file
    }

    /// Looks at a file that the agent has written, too.
    pub(crate) fn add(&mut self, file: &Path) {
        let is_in_root = self.roots.iter().any(|root| file.parent() == Some(root));
        if may_hold_secrets(&name_of(file), is_in_root) {
            self.note(read(file), MOST_WATCHED);
        }
    }

    /// Tells `secrets` of all that it doesn't have yet, also of what has been saved since the search.
    pub(crate) fn teach(&mut self, secrets: &mut Secrets) {
        let mut changed = Vec::new();
        for (path, known) in &mut self.watched {
            let now = stamp(path);
            if std::mem::replace(known, now) != now {
                changed.push(path.clone());
            }
        }
        for path in changed {
            let mut files = list(&path, self.roots.contains(&path)).files;
            files.retain(|file| !self.watched.contains_key(file));
            for file in files.iter().chain([&path]) {
                self.note(read(file), MOST_WATCHED);
            }
        }
        if !self.unlearned.is_empty() {
            secrets.learn(self.unlearned.drain(..));
        }
    }

    fn note(&mut self, file: Read, most_watched: usize) {
        let folder = file.path.parent().unwrap_or(&file.path);
        let is_likely =
            !file.secrets.is_empty() || file.is_empty || name_of(&file.path).starts_with(".env");
        if is_likely && self.watched.len() < most_watched {
            (self.watched.entry(folder.to_owned())).or_insert_with(|| stamp(folder));
            self.watched.insert(file.path.clone(), file.stamp);
        }
        if !file.secrets.is_empty() {
            self.found.push((file.path.clone(), file.secrets.clone()));
            let values = file.secrets.clone();
            let committed = CommittedValues::now(git_root(folder), &self.environment, values);
            self.unlearned
                .push((file.secrets, committed.asked_in_haste()));
        }
    }
}

fn list(folder: &Path, is_root: bool) -> Listing {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let entries = Vec::from_iter(entries.map(|entry| (entry.file_name(), entry)));
    let mut listing = Listing {
        entries: entries.len(),
        ..Listing::default()
    };
    let is_marker = |(name, _): &(_, DirEntry)| tool_markers().any(|marker| name == marker);
    if !is_root && entries.iter().any(is_marker) {
        return listing;
    }
    for (name, entry) in &entries {
        let name = name.to_string_lossy();
        if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            if may_hold_secrets(&name, is_root) {
                listing.files.push(entry.path());
            }
        } else if name != ".git" && !is_version_control(&name) && !is_tool_folder(&name) {
            listing.folders.push(entry.path());
        }
    }
    listing
}

/// It follows a link. A password manager's pipe is not opened, as that would ask its user.
fn read(path: &Path) -> Read {
    let file = path.metadata().ok();
    let is_searched =
        (file.as_ref()).is_some_and(|file| file.is_file() && file.len() <= LARGEST_FILE);
    let bytes = is_searched.then(|| fs::read(path).ok()).flatten();
    Read {
        path: path.to_owned(),
        stamp: file.as_ref().map(Stamp::of),
        is_empty: bytes.as_ref().is_some_and(Vec::is_empty),
        secrets: secrets_of(&name_of(path), &bytes.unwrap_or_default()),
    }
}

fn stamp(path: &Path) -> Option<Stamp> {
    path.metadata().ok().as_ref().map(Stamp::of)
}

fn name_of(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

/// The secrets in a settings or key file of this name.
pub(crate) fn secrets_of(name: &str, bytes: &[u8]) -> Vec<String> {
    secrets_in(name, &text::decode(bytes))
}

/// Finds whole secrets in stored contents.
pub(crate) struct ContentSearch {
    /// Each value in UTF-8, and then as PowerShell writes it.
    spellings: AhoCorasick,
}

impl ContentSearch {
    pub(crate) fn new<'a>(values: impl Iterator<Item = &'a str>) -> Self {
        let spellings = values.flat_map(|value| {
            let wide = value.encode_utf16().flat_map(u16::to_le_bytes);
            [value.as_bytes().to_vec(), wide.collect()]
        });
        Self {
            spellings: AhoCorasick::new(spellings).expect("small files are far below its limits"),
        }
    }

    /// Whether `content` has a value that `counts`. That gets the value's number.
    pub(crate) fn finds(
        &self,
        transaction: &Transaction<'_>,
        content: Content,
        mut counts: impl FnMut(usize) -> bool,
    ) -> Result<bool> {
        let longest = self.spellings.max_pattern_len();
        let mut has_found = false;
        let mut window = Vec::new();
        transaction.stream(content, |piece| {
            // A value may begin in one piece and end in the next.
            window.drain(..window.len().saturating_sub(longest));
            window.extend_from_slice(piece);
            let mut found = self.spellings.find_overlapping_iter(&window);
            has_found = has_found || found.any(|found| counts(found.pattern().as_usize() / 2));
            Ok(())
        })?;
        Ok(has_found)
    }
}
