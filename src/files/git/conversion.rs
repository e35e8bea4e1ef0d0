//! What git does to a file on its way between a commit and the working tree.

use std::collections::BTreeSet;
use std::io;

use bstr::ByteSlice;
use machine::Spelling;

use super::process::Process;
use super::{Git, failure, records};
use crate::files::{GitError, TreePath};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Conversion {
    None,
    /// Line endings, if git takes the blob for a text that was committed with plain ones.
    LineEndingsIfText,
    LineEndings,
    /// `ident` or `working-tree-encoding`, which git carries out itself.
    BuiltIn,
    /// A program of the user's, which we never run.
    Filter,
}

/// The settings that say how a repository's files are to be read.
#[derive(Default)]
pub(super) struct Settings {
    pub(super) spelling: Spelling,
    has_autocrlf: bool,
    /// The filters that have a program. git passes over any other.
    filters: BTreeSet<String>,
}

impl Settings {
    pub(super) fn read(git: &Git) -> Result<Self, GitError> {
        const KEYS: &str =
            r"^(core\.(autocrlf|ignorecase|precomposeunicode)|filter\..*\.(clean|smudge|process))$";

        let listed = git.run_or_not_found("config", &["-z", "--get-regexp", KEYS])?;
        let mut settings = Self::default();
        for setting in records(&listed).map(ByteSlice::to_str_lossy) {
            // A key with no value is true.
            let (key, value) = setting.split_once('\n').unwrap_or((&setting, "true"));
            let is_on = !matches!(&*value.to_lowercase(), "" | "0" | "false" | "no" | "off");
            match key {
                "core.autocrlf" => settings.has_autocrlf = is_on,
                "core.ignorecase" => settings.spelling.folds_case = is_on,
                "core.precomposeunicode" => settings.spelling.precomposes = is_on,
                _ => settings.filters.extend(filter_named_by(key)),
            }
        }
        Ok(settings)
    }
}

fn filter_named_by(key: &str) -> Option<String> {
    let (name, _) = key.strip_prefix("filter.")?.rsplit_once('.')?;
    Some(name.to_owned())
}

/// A running `git check-attr`.
pub(super) struct Attributes(Process);

/// One file's attributes. Each is `set`, `unset`, `unspecified` or a value.
pub(super) struct FileAttributes([String; NAMES.len()]);

const SUBCOMMAND: &str = "check-attr";
const NAMES: [&str; 6] = [
    "filter",
    "working-tree-encoding",
    "ident",
    "text",
    "crlf",
    "eol",
];

impl Attributes {
    pub(super) fn open(git: &Git) -> Result<Self, GitError> {
        let command = git.command(SUBCOMMAND, &[&["--stdin", "-z"], &NAMES[..]].concat());
        let process = Process::start(command).map_err(|error| failure(SUBCOMMAND, error))?;
        Ok(Self(process))
    }

    pub(super) fn of(&mut self, path: &TreePath) -> Result<FileAttributes, GitError> {
        self.ask(path).map_err(|error| failure(SUBCOMMAND, error))
    }

    fn ask(&mut self, path: &TreePath) -> io::Result<FileAttributes> {
        self.0.send(&[path.as_bytes(), b"\0"].concat())?;
        let mut values = NAMES.map(|_| String::new());
        for value in &mut values {
            // The path and the attribute's name come before each value.
            self.0.receive(0)?;
            self.0.receive(0)?;
            *value = self.0.receive(0)?.to_str_lossy().into_owned();
        }
        Ok(FileAttributes(values))
    }
}

impl FileAttributes {
    pub(super) fn conversion(&self, settings: &Settings) -> Conversion {
        let [filter, encoding, ident, text, crlf, eol] = self.0.each_ref().map(String::as_str);
        if settings.filters.contains(filter) {
            // It lets a blob through that is no pointer, such as one from before it was set up.
            return if filter == "lfs" {
                Conversion::None
            } else {
                Conversion::Filter
            };
        }
        if ident == "set" || !matches!(encoding, "unspecified" | "unset" | "") {
            return Conversion::BuiltIn;
        }
        // `crlf` is the old name of `text`.
        match if text == "unspecified" { crlf } else { text } {
            "unset" => Conversion::None,
            "set" | "input" => Conversion::LineEndings,
            "auto" => Conversion::LineEndingsIfText,
            _ if matches!(eol, "lf" | "crlf") => Conversion::LineEndings,
            _ if settings.has_autocrlf => Conversion::LineEndingsIfText,
            _ => Conversion::None,
        }
    }
}
