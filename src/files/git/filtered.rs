//! Whether a file that goes through a filter is as committed.
//!
//! Its blob says nothing without the filter, which may hang or ask for a key. But the index has the
//! times and the size that the file had when git last ran the filter on it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Metadata};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bstr::ByteSlice;
use machine::files::Filtered;

use super::{Folders, Git, failure, read_if_present, records};
use crate::files::error::{GitError, GitFault};
use crate::files::{Content, TreePath, TreePathBuf, canonical};
use crate::system::platform;

/// The most files that are named in the log. With more, as in a repository that was copied with new
/// times, nothing is noted.
const MOST_NOTED: usize = 200;

/// The files with a filter, but for those of Large File Storage, whose blobs name their content.
const PATHSPEC: [&str; 5] = [
    "--",
    ".",
    ":(exclude,attr:!filter)",
    ":(exclude,attr:-filter)",
    ":(exclude,attr:filter=lfs)",
];

/// Whether a file of attributes names any of those filters.
pub(super) fn names_a_filter(attributes: &Path) -> bool {
    // If it can't be read, git is asked.
    let Ok(text) = read_if_present(&canonical(attributes)) else {
        return true;
    };
    let text = text.unwrap_or_default();
    let mut words = text.split(u8::is_ascii_whitespace);
    words.any(|word| word.starts_with(b"filter=") && word != b"filter=lfs")
}

/// Whether the file has this content now, unless it can't be read.
pub(super) fn holds(file: &Path, content: Content) -> Option<bool> {
    let mut file = platform::open_regular(file).ok()?;
    if file.metadata().ok()?.len() != content.size {
        return Some(false);
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).ok()?;
    Some(Content::of(&bytes) == content)
}

/// Whether a content is the committed one, from whether a file had it and whether that was clean.
pub(super) fn infer(file_had_it: bool, file_was_clean: bool) -> Option<bool> {
    match (file_had_it, file_was_clean) {
        (true, true) => Some(true),
        (true, false) | (false, true) => Some(false),
        (false, false) => None,
    }
}

/// What a repository's index says of its filtered files, against one commit.
pub(super) struct FilteredFiles {
    root: PathBuf,
    entries: BTreeMap<TreePathBuf, Stat>,
    /// Those that the index doesn't have as the commit does.
    staged: BTreeSet<TreePathBuf>,
    /// When the index was written, since the Unix epoch.
    written: Duration,
}

impl FilteredFiles {
    pub(super) fn read(git: &Git, commit: &str) -> Result<Self, GitError> {
        const LIST: &str = "ls-files";

        let git = git.with_attributes_of(commit);
        // If the index is written meanwhile, the earlier time only makes more entries doubtful.
        let written = Folders::of(&git.root)
            .and_then(|folders| folders.own.join("index").metadata()?.modified())
            .map_err(|error| failure(LIST, error))?;
        let listed = git.run(LIST, &[&["-z", "--debug"], &PATHSPEC[..]].concat())?;
        let options = ["-z", "--cached", "--name-only", "--no-renames", commit];
        let staged = git.run("diff-index", &[options, PATHSPEC].concat())?;
        let staged = records(&staged).map(|path| TreePath::from_bytes(path).to_owned());
        Ok(Self {
            entries: parse_entries(&listed).ok_or_else(|| failure(LIST, GitFault::Output))?,
            staged: staged.collect(),
            written: written.duration_since(UNIX_EPOCH).unwrap_or_default(),
            root: git.root,
        })
    }

    /// Whether the file on the disk is as committed, if the index can tell.
    pub(super) fn is_clean(&self, path: &TreePath) -> Option<bool> {
        let file = fs::symlink_metadata(path.under(&self.root)).ok()?;
        if self.staged.contains(path) {
            return Some(false);
        }
        let entry = self.entries.get(path)?;
        if !entry.describes(&file) {
            return Some(false);
        }
        (!entry.is_racy(self.written)).then_some(true)
    }

    /// The same for all files, for the log. Nothing is known of one that is not `in_snapshot` as it
    /// is on the disk.
    pub(super) fn note(&self, in_snapshot: impl Fn(&TreePath) -> bool) -> Option<Filtered> {
        let mut noted = Filtered::default();
        for path in self.entries.keys().chain(&self.staged) {
            let list = match self.is_clean(path) {
                // A sparse checkout lacks most of its files.
                None if !path.under(&self.root).exists() => continue,
                Some(true) if in_snapshot(path) => continue,
                Some(false) => &mut noted.changed,
                _ => &mut noted.unknown,
            };
            list.insert(path.to_string());
            if noted.changed.len() + noted.unknown.len() > MOST_NOTED {
                return None;
            }
        }
        Some(noted)
    }
}

/// What git saw of a file. The times count from the Unix epoch.
struct Stat {
    changed: Duration,
    modified: Duration,
    /// The index has only its lower half.
    size: u32,
}

impl Stat {
    fn describes(&self, file: &Metadata) -> bool {
        let is_same = |noted: Duration, time: SystemTime| {
            let time = time.duration_since(UNIX_EPOCH).unwrap_or_default();
            // Some builds of git note only seconds.
            noted == time || noted == Duration::from_secs(time.as_secs())
        };
        self.size == file.len() as u32
            && file.modified().is_ok_and(|time| is_same(self.modified, time))
            // Windows has no time of the last change.
            && (cfg!(windows) || is_same(self.changed, platform::changed_at(file)))
    }

    /// Whether the file may have been saved again, after git saw it, without getting a new time.
    ///
    /// That takes a save within the same tick of the clock. Where times have fractions of a second,
    /// a tick is a few milliseconds, in which nobody types anything. And every checkout writes its
    /// last files in the same tick as the index, so those must count as clean.
    fn is_racy(&self, index_written: Duration) -> bool {
        if self.modified.subsec_nanos() == 0 {
            self.modified.as_secs() >= index_written.as_secs()
        } else {
            self.modified > index_written
        }
    }
}

/// Reads `git ls-files -z --debug`, in which indented lines of `name: value` follow each path.
fn parse_entries(mut listed: &[u8]) -> Option<BTreeMap<TreePathBuf, Stat>> {
    const LINES: usize = 5;

    let mut entries = BTreeMap::new();
    while !listed.is_empty() {
        let (path, rest) = listed.split_once_str("\0")?;
        let end = rest.find_iter("\n").nth(LINES - 1)?;
        let fields = rest[..end].to_str().ok()?;
        let field = |name| {
            let mut words = fields.split_whitespace();
            words.find(|word| *word == name).and_then(|_| words.next())
        };
        let time = |name| {
            let (seconds, nanoseconds) = field(name)?.split_once(':')?;
            let seconds = Duration::from_secs(seconds.parse().ok()?);
            Some(seconds + Duration::from_nanos(nanoseconds.parse().ok()?))
        };
        let stat = Stat {
            changed: time("ctime:")?,
            modified: time("mtime:")?,
            size: field("size:")?.parse().ok()?,
        };
        entries.insert(TreePath::from_bytes(path).to_owned(), stat);
        listed = &rest[end + 1..];
    }
    Some(entries)
}
