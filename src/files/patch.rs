//! Writes changes as a patch that `git apply` takes.

use std::io::{self, Write};
use std::ops::Range;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use imara_diff::Hunk;

use super::tree::Node;
use super::{Contents, Selection, lines};
use crate::Error;

/// How many unchanged lines stand around a change.
const CONTEXT: u32 = 3;
const BASE_85: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";

/// Who a patch is for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum PatchStyle {
    /// `git apply`, which needs the bytes of a binary file.
    Whole,
    /// A reader, who only needs to know that it changed.
    Readable,
}

/// Hands `emit` the patch of one file after another. The inner error is `emit`'s.
pub(crate) fn write_patch(
    contents: &mut Contents,
    selection: &Selection,
    style: PatchStyle,
    mut emit: impl FnMut(&[u8]) -> io::Result<()>,
) -> Result<io::Result<()>, Error> {
    for (path, _) in selection
        .chosen
        .iter()
        .filter(|chosen| selection.is_shown(chosen))
    {
        let (before, after) = (selection.first.held(path), selection.last.held(path));
        // git takes a file that became a link, or a link that became a file, as two changes.
        let is_retyped = before
            .zip(after)
            .is_some_and(|(a, b)| matches!(a, Node::Link(..)) != matches!(b, Node::Link(..)));
        let steps = if is_retyped {
            vec![[before, None], [None, after]]
        } else {
            vec![[before, after]]
        };
        for nodes in steps {
            // The turn is over before a pager can make us wait.
            let patch = file_patch(contents, path, nodes, style)?;
            if let Err(error) = emit(&patch) {
                return Ok(Err(error));
            }
        }
    }
    Ok(Ok(()))
}

pub(super) fn file_patch(
    contents: &mut Contents,
    path: &[u8],
    nodes: [Option<Node>; 2],
    style: PatchStyle,
) -> Result<Vec<u8>, Error> {
    let (turn, [before, after]) = (
        contents.reading()?,
        nodes.map(|node| node.and_then(Node::content)),
    );
    let (a, b) = (quoted("a/", path), quoted("b/", path));
    let modes = match nodes.map(|node| node.map(git_mode)) {
        [None, Some(new)] => format!("new file mode {new}\n"),
        [Some(old), None] => format!("deleted file mode {old}\n"),
        [Some(old), Some(new)] if old != new => format!("old mode {old}\nnew mode {new}\n"),
        // git has no words for a change to any other permission.
        _ if before == after => return Ok(Vec::new()),
        _ => String::new(),
    };
    let mut patch = format!("diff --git {a} {b}\n{modes}").into_bytes();
    let [a, b] = [(before, a), (after, b)]
        .map(|(content, name)| content.map_or("/dev/null".to_owned(), |_| name));

    match lines::text(&turn, before)?.zip(lines::text(&turn, after)?) {
        _ if before == after => return Ok(patch),
        Some((old, new)) if old == new => return Ok(patch),
        Some((old, new)) => {
            // A tab ends a name that has a space in it.
            let [a, b] = [a, b].map(|name| {
                if name.contains(' ') {
                    name + "\t"
                } else {
                    name
                }
            });
            patch.extend(format!("--- {a}\n+++ {b}\n").bytes());
            write_hunks(&mut patch, &old, &new);
        }
        None if style == PatchStyle::Readable => {
            patch.extend(format!("Binary files {a} and {b} differ\n").bytes())
        }
        None => {
            let [old, new] =
                [before, after].map(|content| content.map(|content| turn.read(content)));
            let (old, new) = (old.transpose()?, new.transpose()?);
            patch.extend(
                format!(
                    "index {}..{}\nGIT binary patch\n",
                    git_id(old.as_deref()),
                    git_id(new.as_deref())
                )
                .bytes(),
            );
            for bytes in [new, old] {
                write_literal(&mut patch, &bytes.unwrap_or_default());
            }
        }
    }
    Ok(patch)
}

fn write_hunks(patch: &mut Vec<u8>, old: &[u8], new: &[u8]) {
    let (input, diff) = lines::compare(old, new);
    let hunks: Vec<Hunk> = diff.hunks().collect();
    for group in hunks.chunk_by(|a, b| b.before.start - a.before.end <= 2 * CONTEXT) {
        let (first, last) = (&group[0], &group[group.len() - 1]);
        let lead = first.before.start.min(CONTEXT);
        let tail = (input.before.len() as u32 - last.before.end).min(CONTEXT);
        let span = |from: u32, to: u32| {
            format!(
                "{},{}",
                from - lead + u32::from(to + tail > from - lead),
                to + tail + lead - from
            )
        };
        let (before, after) = (
            span(first.before.start, last.before.end),
            span(first.after.start, last.after.end),
        );
        patch.extend(format!("@@ -{before} +{after} @@\n").bytes());

        let mut write = |sign: u8, lines: Range<u32>| {
            let side = if sign == b'+' {
                &input.after
            } else {
                &input.before
            };
            for line in lines.map(|index| input.interner[side[index as usize]]) {
                patch.push(sign);
                patch.extend_from_slice(line);
                if !line.ends_with(b"\n") {
                    patch.extend_from_slice(b"\n\\ No newline at end of file\n");
                }
            }
        };
        let mut next = first.before.start - lead;
        for hunk in group {
            write(b' ', next..hunk.before.start);
            write(b'-', hunk.before.clone());
            write(b'+', hunk.after.clone());
            next = hunk.before.end;
        }
        write(b' ', next..next + tail);
    }
}

/// A whole file, deflated, in lines of base 85 that each start with their length.
fn write_literal(patch: &mut Vec<u8>, bytes: &[u8]) {
    let mut deflater = ZlibEncoder::new(Vec::new(), Compression::fast());
    let deflated = deflater
        .write_all(bytes)
        .and_then(|()| deflater.finish())
        .expect("memory takes every write");
    patch.extend(format!("literal {}\n", bytes.len()).bytes());
    for line in deflated.chunks(52) {
        patch.push(BASE_85[9 + line.len()]);
        for group in line.chunks(4) {
            let number = (0..4).fold(0, |number, index| {
                number << 8 | u32::from(group.get(index).copied().unwrap_or(0))
            });
            patch.extend(
                [4, 3, 2, 1, 0].map(|place| BASE_85[(number / 85_u32.pow(place) % 85) as usize]),
            );
        }
        patch.push(b'\n');
    }
    patch.push(b'\n');
}

fn git_id(bytes: Option<&[u8]>) -> String {
    let Some(bytes) = bytes else {
        return "0".repeat(40);
    };
    let mut hash = sha1_smol::Sha1::from(format!("blob {}\0", bytes.len()));
    hash.update(bytes);
    hash.digest().to_string()
}

fn git_mode(node: Node) -> u32 {
    match node {
        Node::Link(..) => 120_000,
        Node::File(_, mode) if mode & 0o100 != 0 => 100_755,
        _ => 100_644,
    }
}

/// A name as git writes it. Letters of any script stay as they are.
fn quoted(prefix: &str, path: &[u8]) -> String {
    match str::from_utf8(path) {
        Ok(path) if !path.contains(|c: char| c.is_control() || c == '"' || c == '\\') => {
            format!("{prefix}{path}")
        }
        _ => {
            let escape = |&byte: &u8| match byte {
                b' '..=b'~' if byte != b'"' && byte != b'\\' => char::from(byte).to_string(),
                _ => format!("\\{byte:03o}"),
            };
            format!(
                "\"{prefix}{}\"",
                path.iter().map(escape).collect::<String>()
            )
        }
    }
}
