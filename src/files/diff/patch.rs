//! Writes a file's change as a patch that `git apply` takes.

use std::io::Write;
use std::ops::Range;

use imara_diff::{Hunk, Token};

use super::{binary, lines};
use crate::files::{Error, Node, ObjectFormat, Result, Transaction, TreePath};

/// How many unchanged lines stand around a change.
const CONTEXT: u32 = 3;

/// What a patch has of a binary file.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Binaries {
    /// Its bytes, for `git apply` in a repository of this format.
    Given(ObjectFormat),
    /// Only that it changed, for a reader.
    Named,
}

/// One file's or link's change.
#[derive(Clone, Copy)]
pub(crate) struct FilePatch<'a> {
    pub(crate) path: &'a TreePath,
    /// The path that it had before, and how similar it has stayed, in percent.
    pub(crate) renamed_from: Option<(&'a TreePath, u8)>,
    pub(crate) before: Option<Node>,
    pub(crate) after: Option<Node>,
}

impl FilePatch<'_> {
    pub(crate) fn write(
        self,
        transaction: &Transaction<'_>,
        binaries: Binaries,
        out: &mut dyn Write,
    ) -> Result<()> {
        // git takes a file that became a link, or a link that became a file, as two changes.
        if self
            .before
            .zip(self.after)
            .is_some_and(|(old, new)| old.is_link() != new.is_link())
        {
            Self {
                after: None,
                ..self
            }
            .write(transaction, binaries, out)?;
            return Self {
                before: None,
                ..self
            }
            .write(transaction, binaries, out);
        }
        let old = self.before.and_then(Node::content);
        let new = self.after.and_then(Node::content);
        let details = mode_lines(self.before, self.after) + &self.rename_lines();
        // git has no words for a change to any permission but the owner's right to run it.
        if details.is_empty() && old == new {
            return Ok(());
        }
        let old_name = quoted("a/", self.renamed_from.map_or(self.path, |(path, _)| path));
        let new_name = quoted("b/", self.path);
        write!(out, "diff --git {old_name} {new_name}\n{details}").map_err(Error::Output)?;
        if old == new {
            return Ok(());
        }

        let old_name = old.map_or("/dev/null", |_| &old_name);
        let new_name = new.map_or("/dev/null", |_| &new_name);
        let body = match (lines::texts(transaction, old, new)?, binaries) {
            // The header says all about an empty file that came or went.
            (Some((old, new)), _) if old == new => Vec::new(),
            (Some((old, new)), _) => {
                let mut body = (name_line("---", old_name) + &name_line("+++", new_name)).into();
                write_hunks(&mut body, &old, &new);
                body
            }
            (None, Binaries::Named) => {
                format!("Binary files {old_name} and {new_name} differ\n").into()
            }
            (None, Binaries::Given(format)) => {
                return binary::write(transaction, old, new, format, out);
            }
        };
        out.write_all(&body).map_err(Error::Output)
    }

    /// The modes as git writes them, if they differ and the file was there throughout.
    pub(crate) fn mode_change(self) -> Option<(&'static str, &'static str)> {
        let modes = self.before.map(git_mode).zip(self.after.map(git_mode));
        modes.filter(|(old, new)| old != new)
    }

    fn rename_lines(self) -> String {
        let Some((old_path, similarity)) = self.renamed_from else {
            return String::new();
        };
        let from = quoted("", old_path);
        let to = quoted("", self.path);
        format!("similarity index {similarity}%\nrename from {from}\nrename to {to}\n")
    }
}

fn mode_lines(before: Option<Node>, after: Option<Node>) -> String {
    match (before.map(git_mode), after.map(git_mode)) {
        (None, Some(new)) => format!("new file mode {new}\n"),
        (Some(old), None) => format!("deleted file mode {old}\n"),
        (Some(old), Some(new)) if old != new => format!("old mode {old}\nnew mode {new}\n"),
        _ => String::new(),
    }
}

fn git_mode(node: Node) -> &'static str {
    match node {
        Node::Link { .. } => "120000",
        Node::File { mode, .. } if mode & 0o100 != 0 => "100755",
        _ => "100644",
    }
}

/// A tab ends a name that has a space in it.
fn name_line(sign: &str, name: &str) -> String {
    let end = if name.contains(' ') { "\t" } else { "" };
    format!("{sign} {name}{end}\n")
}

/// A name as git writes it. Letters of any script stay as they are.
fn quoted(prefix: &str, path: &TreePath) -> String {
    let needs_quotes = |c: char| c.is_control() || c == '"' || c == '\\';
    if let Ok(path) = str::from_utf8(path.as_bytes())
        && !path.contains(needs_quotes)
    {
        return format!("{prefix}{path}");
    }
    let escape = |&byte: &u8| match char::from(byte) {
        c if c.is_ascii() && !needs_quotes(c) => c.to_string(),
        _ => format!("\\{byte:03o}"),
    };
    let escaped: String = path.as_bytes().iter().map(escape).collect();
    format!("\"{prefix}{escaped}\"")
}

fn write_hunks(patch: &mut Vec<u8>, old: &[u8], new: &[u8]) {
    let (lines, diff) = lines::compare(old, new);
    let write_lines = |patch: &mut Vec<u8>, sign: u8, side: &[Token], range: Range<u32>| {
        for index in range {
            let line = lines.interner[side[index as usize]];
            patch.push(sign);
            patch.extend_from_slice(line);
            if !line.ends_with(b"\n") {
                patch.extend_from_slice(b"\n\\ No newline at end of file\n");
            }
        }
    };

    // Changes whose contexts would touch share one header.
    let hunks: Vec<Hunk> = diff.hunks().collect();
    for group in hunks.chunk_by(|a, b| b.before.start - a.before.end <= 2 * CONTEXT) {
        let first = &group[0];
        let last = &group[group.len() - 1];
        let above = first.before.start.min(CONTEXT);
        let below = (lines.before.len() as u32 - last.before.end).min(CONTEXT);
        let old_lines = first.before.start - above..last.before.end + below;
        let new_lines = first.after.start - above..last.after.end + below;
        patch.extend(format!("@@ -{} +{} @@\n", span(&old_lines), span(&new_lines)).bytes());

        let mut next = old_lines.start;
        for hunk in group {
            write_lines(patch, b' ', &lines.before, next..hunk.before.start);
            write_lines(patch, b'-', &lines.before, hunk.before.clone());
            write_lines(patch, b'+', &lines.after, hunk.after.clone());
            next = hunk.before.end;
        }
        write_lines(patch, b' ', &lines.before, next..old_lines.end);
    }
}

/// The first line, counted from 1, and how many there are. An empty span names the line before it.
fn span(lines: &Range<u32>) -> String {
    let first = lines.start + u32::from(!lines.is_empty());
    format!("{first},{}", lines.len())
}
