//! Writes a file's change as a patch that `git apply` takes.

use std::ops::Range;

use imara_diff::{Hunk, Token};

use super::{binary, lines};
use crate::files::{Content, Node, Result, Transaction, TreePath};

/// How many unchanged lines stand around a change.
const CONTEXT: u32 = 3;

/// Who a patch is for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum PatchStyle {
    /// `git apply`, which needs the bytes of a binary file.
    Whole,
    /// A reader, who only needs to know that it changed.
    Readable,
}

/// The patch of one file or link, in one part for each of git's headers.
pub(crate) fn file_patch(
    transaction: &Transaction<'_>,
    path: &TreePath,
    before: Option<Node>,
    after: Option<Node>,
    style: PatchStyle,
) -> Result<Vec<Vec<u8>>> {
    let part = |before, after| one_part(transaction, path, before, after, style);
    Ok(match (before, after) {
        // git takes a file that became a link, or a link that became a file, as two changes.
        (Some(old), Some(new)) if old.is_link() != new.is_link() => {
            vec![part(before, None)?, part(None, after)?]
        }
        _ => vec![part(before, after)?],
    })
}

fn one_part(
    transaction: &Transaction<'_>,
    path: &TreePath,
    before: Option<Node>,
    after: Option<Node>,
    style: PatchStyle,
) -> Result<Vec<u8>> {
    let old = before.and_then(Node::content);
    let new = after.and_then(Node::content);
    let modes = mode_lines(before, after);
    // git has no words for a change to any permission but the owner's right to run it.
    if modes.is_empty() && old == new {
        return Ok(Vec::new());
    }
    let old_name = quoted("a/", path);
    let new_name = quoted("b/", path);
    let mut patch = format!("diff --git {old_name} {new_name}\n{modes}").into_bytes();
    if old == new {
        return Ok(patch);
    }

    let old_name = old.map_or("/dev/null", |_| &old_name);
    let new_name = new.map_or("/dev/null", |_| &new_name);
    match (lines::texts(transaction, old, new)?, style) {
        // The header says all about an empty file that came or went.
        (Some((old, new)), _) if old == new => {}
        (Some((old, new)), _) => {
            patch.extend(name_line("---", old_name).bytes());
            patch.extend(name_line("+++", new_name).bytes());
            write_hunks(&mut patch, &old, &new);
        }
        (None, PatchStyle::Readable) => {
            patch.extend(format!("Binary files {old_name} and {new_name} differ\n").bytes());
        }
        (None, PatchStyle::Whole) => {
            let read = |content: Content| transaction.read(content);
            let old = old.map(read).transpose()?;
            let new = new.map(read).transpose()?;
            binary::write(&mut patch, old.as_deref(), new.as_deref());
        }
    }
    Ok(patch)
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
