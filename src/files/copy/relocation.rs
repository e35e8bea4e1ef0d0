//! Moves the paths in a text, in a link or in a variable from a Target into its copy, and back.

use std::collections::BTreeSet;
use std::env::{join_paths, split_paths};
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf, is_separator};

use bstr::ByteSlice;
use machine::text::relocate;

use super::python;
use crate::files::{Node, Result, Transaction, TreePathBuf, canonical, lines};
use crate::system::Environment;

/// What stands around a path in a script, in a file of settings or in a variable.
const DELIMITERS: &str = if cfg!(windows) {
    "\"'=!;\r\n"
} else {
    "\"'=!;:\r\n"
};

/// A Target and its copy.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Relocation {
    target: PathBuf,
    copy: PathBuf,
}

impl Relocation {
    pub(crate) fn new(target: &Path, copy: &Path) -> Self {
        Self {
            // On Windows a snapshot's root has a prefix.
            target: dunce::simplified(target).to_owned(),
            copy: copy.to_owned(),
        }
    }

    pub(crate) fn target(&self) -> &Path {
        &self.target
    }

    pub(crate) fn copy(&self) -> &Path {
        &self.copy
    }

    pub(crate) fn is_beside(&self) -> bool {
        self.target.parent() == self.copy.parent()
    }

    /// The variables for a program that works in the copy.
    pub(crate) fn environment(&self, environment: &Environment) -> Environment {
        let lead = |(name, value): (_, &std::ffi::OsStr)| {
            let led = self.text_into_copy(value.as_encoded_bytes());
            let led = led.map(|led| led.to_os_str_lossy().into_owned());
            (name, led.unwrap_or_else(|| value.to_owned()))
        };
        let environment: Environment = environment.iter().map(lead).collect();
        let mut roots = python::import_roots(self, &environment);
        if roots.is_empty() {
            return environment;
        }
        roots.extend(environment.get("PYTHONPATH").iter().flat_map(split_paths));
        let roots: OsString = join_paths(roots).unwrap_or_default();
        environment.with("PYTHONPATH", roots)
    }

    /// `text` with the copy's path wherever it has the Target's. There is none if it has no such path,
    /// or is no text.
    pub(super) fn text_into_copy(&self, text: &[u8]) -> Option<Vec<u8>> {
        if text.contains(&0) {
            return None;
        }
        let mut moves = spellings(&self.target, &self.copy);
        for alias in self.aliases_in(&text.to_str_lossy()) {
            moves.push((alias.to_owned(), spelled_as(alias, &self.copy)));
        }
        moved(text, &moves)
    }

    /// The other paths by which `text` names the Target: through a link, or in other letter case.
    fn aliases_in<'a>(&self, text: &'a str) -> BTreeSet<&'a str> {
        let words = text.split(|c| DELIMITERS.contains(c)).map(str::trim);
        // What looks like a network path is mostly a comment, and asking the network takes long.
        let is_local = |word: &&str| !word.chars().take(2).all(is_separator);
        let paths = words.filter(is_local).map(Path::new);
        let paths = paths.filter(|path| path.is_absolute() && !self.is_spelled_in(path));
        let folders: BTreeSet<_> = (paths.flat_map(Path::ancestors))
            .filter_map(Path::to_str)
            .collect();
        let is_target =
            |folder: &&str| dunce::canonicalize(folder).is_ok_and(|to| to == self.target);
        folders.into_iter().filter(is_target).collect()
    }

    fn is_spelled_in(&self, path: &Path) -> bool {
        let [path, target] = [path, &self.target].map(|path| path.as_os_str().as_encoded_bytes());
        path.starts_with(target)
    }

    /// The text for the copy of the link at `link`, which leads to the same place as seen from there.
    pub(super) fn link_into_copy(&self, link: &Path, text: &Path) -> PathBuf {
        let folder = dunce::simplified(link.parent().unwrap_or(link));
        if text.is_relative() && !leaves(&self.target, folder, text) {
            return text.to_owned();
        }
        let in_target =
            |path: &Path| Some(TreePathBuf::relative(&self.target, path)?.under(&self.copy));
        let destination = folder.join(text);
        match in_target(&destination).or_else(|| in_target(&canonical(&destination))) {
            Some(path) => path,
            None if text.is_absolute() || self.is_beside() => text.to_owned(),
            None => canonical(&destination),
        }
    }

    /// A file or a link of the copy, with the Target's path wherever it has the copy's.
    pub(crate) fn back(
        &self,
        transaction: &Transaction<'_>,
        node: Option<Node>,
    ) -> Result<Option<Node>> {
        let text = lines::text(transaction, node.and_then(Node::content))?;
        let Some(text) = text.and_then(|text| self.text_back(&text)) else {
            return Ok(node);
        };
        let content = transaction.remember(text);
        Ok(node.map(|node| match node {
            Node::File { mode, .. } => Node::File { content, mode },
            Node::Link { kind, .. } => Node::Link {
                text: content,
                kind,
            },
            other => other,
        }))
    }

    /// The same for a text. There is none if it has no such path.
    pub(crate) fn text_back(&self, text: &[u8]) -> Option<Vec<u8>> {
        let name = |path: &Path| Some(path.file_name()?.to_string_lossy().into_owned());
        let (own_name, targets_name) = name(&self.copy).zip(name(&self.target))?;
        if !text.contains_str(&own_name) {
            return None;
        }
        // Beside the Target, the name is all that differs, in any spelling. npm writes it alone too.
        if self.is_beside() {
            return Some(text.replace(own_name, targets_name));
        }
        moved(text, &spellings(&self.copy, &self.target))
    }
}

/// Whether the relative `path` from `folder` passes outside `root`, if only to come back.
pub(super) fn leaves(root: &Path, folder: &Path, path: &Path) -> bool {
    let depth = folder
        .strip_prefix(root)
        .map(|inside| inside.iter().count());
    let step = |depth: usize, part| match part {
        Component::ParentDir => depth.checked_sub(1),
        Component::Normal(_) => Some(depth + 1),
        _ => Some(depth),
    };
    depth.is_ok_and(|depth| path.components().try_fold(depth, step).is_none())
}

/// Two paths in each way that files spell them. Windows has a string's way, and Git Bash's.
fn spellings(from: &Path, to: &Path) -> Vec<(String, String)> {
    let ways: [fn(&str) -> String; 3] = [
        str::to_owned,
        |path| path.replace('\\', r"\\"),
        |path| match path.split_once(":\\") {
            Some((drive, rest)) => format!("/{}/{}", drive.to_lowercase(), rest.replace('\\', "/")),
            None => path.to_owned(),
        },
    ];
    let [from, to] = [from, to].map(Path::to_string_lossy);
    let mut pairs = ways.map(|spell| (spell(&from), spell(&to))).to_vec();
    pairs.dedup();
    pairs
}

/// `path` with the separators that `model` has.
fn spelled_as(model: &str, path: &Path) -> String {
    let separator = [r"\\", r"\", "/"]
        .into_iter()
        .find(|way| model.contains(way));
    (path.to_string_lossy()).replace('\\', separator.unwrap_or(r"\"))
}

/// There is none if nothing has moved. Bytes that are not UTF-8 stay as they are.
fn moved(text: &[u8], moves: &[(String, String)]) -> Option<Vec<u8>> {
    let mut moved = Vec::new();
    for chunk in <[u8]>::utf8_chunks(text) {
        let step = |text: String, (from, to): &(String, String)| {
            relocate(&text, Path::new(from), Path::new(to))
        };
        let valid = moves.iter().fold(chunk.valid().to_owned(), step);
        moved.extend(valid.as_bytes().iter().chain(chunk.invalid()));
    }
    (moved != text).then_some(moved)
}
