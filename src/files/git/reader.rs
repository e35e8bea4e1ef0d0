//! Answers questions about the committed files of one repository, and runs no filter for that.

use std::collections::btree_map::{BTreeMap, Entry};
use std::ffi::OsString;
use std::path::PathBuf;

use bstr::ByteSlice;
use machine::Spelling;

use super::blob::{Blob, Hashes, LONGEST_TEXT};
use super::conversion::{Attributes, Conversion, Settings};
use super::filtered::{self, FilteredFiles};
use super::objects::{CommittedFile, Objects};
use super::process::Process;
use super::{Folders, Git, failure};
use crate::files::{Content, Error, GitError, Transaction, TreePath, TreePathBuf};

/// Why a comparison has no result.
#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error(transparent)]
    Git(#[from] GitError),
    #[error(transparent)]
    Contents(#[from] Error),
}

/// How a content compares with a committed file.
pub(super) enum Comparison {
    Same,
    Different,
    /// Only a filter could tell. This has the file's path as the commit spells it.
    Filtered(TreePathBuf),
}

/// Each process is started when it is first needed. One that has failed is kept, so that a broken
/// repository doesn't cost a new one for each file.
pub(super) struct Reader {
    git: Git,
    objects: Objects,
    settings: Option<Settings>,
    /// By commit.
    attributes: BTreeMap<String, Attributes>,
    filtered: BTreeMap<String, FilteredFiles>,
}

impl Reader {
    pub(super) fn open(git: Git) -> Result<Self, GitError> {
        Ok(Self {
            objects: Objects::open(&git)?,
            git,
            settings: None,
            attributes: BTreeMap::new(),
            filtered: BTreeMap::new(),
        })
    }

    /// The commit that a name such as `HEAD` leads to, if any.
    pub(super) fn commit(&mut self, name: &str) -> Result<Option<String>, GitError> {
        self.objects.commit(name)
    }

    pub(super) fn compare(
        &mut self,
        commit: &str,
        path: &TreePath,
        transaction: &Transaction<'_>,
        content: Content,
    ) -> Result<Comparison, Fault> {
        let Some((file, blob)) = self.read(commit, path)? else {
            return Ok(Comparison::Different);
        };
        let hashes = Hashes::of(transaction, content)?;
        let is_same = if hashes.is_same(&blob.hashes) {
            true
        } else if let Some(pointer) = blob.as_lfs_pointer() {
            pointer.names(transaction, content)?
        } else {
            match self.conversion(commit, &file)? {
                Conversion::None => false,
                Conversion::LineEndingsIfText if !blob.is_plain_text() => false,
                Conversion::LineEndingsIfText | Conversion::LineEndings => {
                    hashes.is_same_but_for_line_endings(&blob.hashes)
                }
                Conversion::BuiltIn => self.converts_to(commit, &file, transaction, content)?,
                Conversion::Filter => return Ok(Comparison::Filtered(file.path)),
            }
        };
        Ok(if is_same {
            Comparison::Same
        } else {
            Comparison::Different
        })
    }

    /// Whether `content` is a filtered file's committed one, if the file on the disk shows that.
    pub(super) fn compare_by_index(
        &mut self,
        commit: &str,
        path: &TreePath,
        content: Content,
    ) -> Result<Option<bool>, GitError> {
        let files = match self.filtered.entry(commit.to_owned()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(FilteredFiles::read(&self.git, commit)?),
        };
        // The times are looked at last, so they would show a save during the reading.
        let is_on_disk = filtered::holds(&path.under(&self.git.root), content);
        let known = is_on_disk.zip(files.is_clean(path));
        Ok(known.and_then(|(is_on_disk, is_clean)| filtered::infer(is_on_disk, is_clean)))
    }

    /// The file as a checkout would write it, apart from line endings.
    pub(super) fn text(
        &mut self,
        commit: &str,
        path: &TreePath,
    ) -> Result<Option<Vec<u8>>, GitError> {
        const SHOW: &str = "cat-file";

        let Some((file, blob)) = self.read(commit, path)? else {
            return Ok(None);
        };
        if let Some(pointer) = blob.as_lfs_pointer() {
            return Ok(self.common_dir().and_then(|dir| pointer.text(&dir)));
        }
        match self.conversion(commit, &file)? {
            Conversion::Filter => Ok(None),
            Conversion::BuiltIn => {
                let process = self.convert(SHOW, &["--filters", &file.blob], commit, &file)?;
                let text = process.finish(LONGEST_TEXT);
                text.map_err(|error| failure(SHOW, error))
            }
            _ => Ok(blob.into_text()),
        }
    }

    fn read(
        &mut self,
        commit: &str,
        path: &TreePath,
    ) -> Result<Option<(CommittedFile, Blob)>, GitError> {
        let mut file = self.objects.find(commit, path, Spelling::default())?;
        if file.is_none() {
            let spelling = self.settings()?.spelling;
            if !spelling.is_exact() {
                file = self.objects.find(commit, path, spelling)?;
            }
        }
        let Some(file) = file else {
            return Ok(None);
        };
        let blob = self.objects.blob(&file.blob)?;
        Ok(Some((file, blob)))
    }

    fn conversion(&mut self, commit: &str, file: &CommittedFile) -> Result<Conversion, GitError> {
        if file.is_link {
            return Ok(Conversion::None);
        }
        let attributes = match self.attributes.entry(commit.to_owned()) {
            Entry::Occupied(running) => running.into_mut(),
            Entry::Vacant(new) => {
                new.insert(Attributes::open(&self.git.with_attributes_of(commit))?)
            }
        };
        Ok(attributes.of(&file.path)?.conversion(self.settings()?))
    }

    /// Whether `git add` would make this file's blob of `content`.
    fn converts_to(
        &self,
        commit: &str,
        file: &CommittedFile,
        transaction: &Transaction<'_>,
        content: Content,
    ) -> Result<bool, Fault> {
        const HASH: &str = "hash-object";

        let mut process = self.convert(HASH, &["--stdin"], commit, file)?;
        let mut sent = Ok(());
        transaction.stream(content, |piece| {
            if sent.is_ok() {
                sent = process.send(piece);
            }
            Ok(())
        })?;
        let id = sent.and_then(|()| process.finish(LONGEST_TEXT));
        let id = id.map_err(|error| failure(HASH, error))?;
        Ok(id.is_some_and(|id| id.trim_ascii() == file.blob.as_bytes()))
    }

    /// Starts a command that goes by the file's attributes, so that must have no filter.
    fn convert(
        &self,
        subcommand: &'static str,
        args: &[&str],
        commit: &str,
        file: &CommittedFile,
    ) -> Result<Process, GitError> {
        let mut path = OsString::from("--path=");
        path.push(file.path.as_bytes().to_os_str_lossy());
        let mut command = self.git.with_attributes_of(commit).command(subcommand, &[]);
        command.arg(path).args(args);
        Process::start(command).map_err(|error| failure(subcommand, error))
    }

    fn settings(&mut self) -> Result<&Settings, GitError> {
        let settings = match self.settings.take() {
            Some(settings) => settings,
            None => Settings::read(&self.git)?,
        };
        Ok(self.settings.insert(settings))
    }

    fn common_dir(&self) -> Option<PathBuf> {
        if self.git.is_bare {
            return Some(self.git.root.clone());
        }
        Some(Folders::of(&self.git.root).ok()?.common)
    }
}
