//! Copies files, links and folders, on every core. No link is followed.

use std::fmt;
use std::fs::{self, FileType};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use indicatif::{HumanBytes, HumanCount};
use rayon::prelude::*;

use super::Relocation;
use crate::system::platform;

/// A longer file is no script and holds no settings, so no path in it is changed.
const LONGEST_LED: u64 = 1 << 20;

/// How far a copy has come. Other threads read it, and can have the copy given up.
#[derive(Debug, Default)]
pub struct Tally {
    files: AtomicU64,
    bytes: AtomicU64,
    pub(super) is_unwanted: Arc<AtomicBool>,
}

impl Tally {
    pub(crate) fn bytes(&self) -> u64 {
        self.bytes.load(Relaxed)
    }

    pub(crate) fn give_up(&self) {
        self.is_unwanted.store(true, Relaxed);
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let files = HumanCount(self.files.load(Relaxed));
        write!(
            f,
            "making the copy: {files} files, {}",
            HumanBytes(self.bytes())
        )
    }
}

/// How a plain file gets into the copy.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Treatment {
    /// As it is, with its blocks shared if the system can do that.
    Copy,
    /// With the copy's path in the place of the Target's, if it is text.
    Lead,
}

/// What was left out of a copy on the way, by its paths in the Target.
#[derive(Default)]
pub(super) struct LeftOut {
    pub(super) unreadable: Vec<PathBuf>,
    /// The environments that can't be led into the copy.
    pub(super) stranded: Vec<PathBuf>,
}

/// The copying for one copy.
pub(super) struct Copier<'a> {
    pub(super) relocation: &'a Relocation,
    tally: &'a Tally,
    left_out: Mutex<LeftOut>,
}

/// One thing in a folder, and the place for its copy.
pub(super) struct Item {
    pub(super) from: PathBuf,
    pub(super) to: PathBuf,
    pub(super) kind: FileType,
}

impl Item {
    /// There is none if nothing is at `from`.
    pub(super) fn at(from: &Path, to: &Path) -> Option<Self> {
        Some(Self {
            from: from.to_owned(),
            to: to.to_owned(),
            kind: from.symlink_metadata().ok()?.file_type(),
        })
    }

    pub(super) fn name(&self) -> &[u8] {
        self.from.file_name().unwrap_or_default().as_encoded_bytes()
    }
}

impl<'a> Copier<'a> {
    pub(super) fn new(relocation: &'a Relocation, tally: &'a Tally) -> Self {
        Self {
            relocation,
            tally,
            left_out: Mutex::default(),
        }
    }

    pub(super) fn check_wanted(&self) -> io::Result<()> {
        if self.tally.is_unwanted.load(Relaxed) {
            return Err(io::Error::other("it was given up"));
        }
        Ok(())
    }

    /// Makes the copy of a folder, and lists what is to go into it.
    pub(super) fn open(&self, folder: &Item) -> io::Result<Vec<Item>> {
        self.check_wanted()?;
        fs::create_dir_all(&folder.to)?;
        let item = |entry: io::Result<fs::DirEntry>| {
            let entry = entry?;
            Ok(Item {
                to: folder.to.join(entry.file_name()),
                kind: entry.file_type()?,
                from: entry.path(),
            })
        };
        let items = fs::read_dir(&folder.from).and_then(|entries| entries.map(item).collect());
        items.or_else(|error| self.do_without(&folder.from, error).map(|()| Vec::new()))
    }

    /// Copies an item with all that is in it. `treatment` leaves out what it has none for.
    pub(super) fn all(
        &self,
        item: &Item,
        treatment: &(impl Fn(&Item) -> Option<Treatment> + Sync),
    ) -> io::Result<()> {
        match treatment(item) {
            Some(_) if item.kind.is_dir() => {
                (self.open(item)?.par_iter()).try_for_each(|inner| self.all(inner, treatment))
            }
            Some(treatment) => self.one(item, treatment),
            None => Ok(()),
        }
    }

    /// Copies a file or a link. Something like a socket has no copy.
    pub(super) fn one(&self, item: &Item, treatment: Treatment) -> io::Result<()> {
        let Item { from, to, kind } = item;
        if kind.is_symlink() {
            return match fs::read_link(from) {
                Ok(text) => self.link(&text, platform::link_kind(from), from, to),
                Err(error) => self.do_without(from, error),
            };
        }
        if !kind.is_file() {
            return Ok(());
        }
        match self.copy(from, to) {
            Ok(()) if treatment == Treatment::Lead => self.lead_in_place(to),
            Ok(()) => Ok(()),
            Err(error) => match platform::open_regular(from) {
                Ok(_) => Err(error),
                Err(error) => self.do_without(from, error),
            },
        }
    }

    pub(super) fn copy(&self, from: &Path, to: &Path) -> io::Result<()> {
        let size = platform::copy_file(from, to)?;
        self.tally.files.fetch_add(1, Relaxed);
        self.tally.bytes.fetch_add(size, Relaxed);
        Ok(())
    }

    /// Makes the copy of the link at `from`, which has this `text`.
    pub(super) fn link(&self, text: &Path, kind: u16, from: &Path, to: &Path) -> io::Result<()> {
        platform::make_link(&self.relocation.link_into_copy(from, text), to, kind)
    }

    /// Leads the paths in a file of the copy there.
    pub(super) fn lead_in_place(&self, file: &Path) -> io::Result<()> {
        if file.metadata()?.len() > LONGEST_LED {
            return Ok(());
        }
        match self.relocation.text_into_copy(&fs::read(file)?) {
            Some(text) => rewrite(file, &text),
            None => Ok(()),
        }
    }

    /// Notes an environment that must not stay in the copy.
    pub(super) fn strand(&self, environment: &Path) {
        let mut left_out = self.left_out.lock().unwrap_or_else(PoisonError::into_inner);
        left_out.stranded.push(environment.to_owned());
    }

    /// The user's programs go on working, so what was listed may be gone or locked by now.
    fn do_without(&self, path: &Path, error: io::Error) -> io::Result<()> {
        if platform::is_shortage(&error) {
            return Err(error);
        }
        if error.kind() != ErrorKind::NotFound {
            let mut left_out = self.left_out.lock().unwrap_or_else(PoisonError::into_inner);
            left_out.unreadable.push(path.to_owned());
        }
        Ok(())
    }

    pub(super) fn finish(self) -> LeftOut {
        let mut left_out = (self.left_out.into_inner()).unwrap_or_else(PoisonError::into_inner);
        left_out.unreadable.sort();
        left_out.stranded.sort();
        left_out.stranded.dedup();
        left_out
    }
}

/// Gives a file of the copy other bytes, even if it is read-only.
pub(super) fn rewrite(file: &Path, bytes: &[u8]) -> io::Result<()> {
    let mode = platform::mode(&file.metadata()?);
    platform::remove(file)?;
    fs::write(file, bytes)?;
    platform::set_mode(file, mode)
}
