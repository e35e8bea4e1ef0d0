//! The three-way merge of one file or link: whole, by its mode, and line by line.

use crate::files::{Content, Node, Result, Transaction, lines};

/// How a merge came out.
#[derive(Debug, PartialEq)]
pub(crate) enum Merged {
    /// There is no node if there is to be no file.
    Clean(Option<Node>),
    /// If both sides are text, `marked` has them between conflict markers.
    Conflict { marked: Option<Vec<u8>> },
}

const UNMARKED_CONFLICT: Merged = Merged::Conflict { marked: None };

/// Lays the change from `base` to `wanted` on `current`. Each is a file or a link that is held, or
/// no file. The contents remember a text that this makes.
pub(crate) fn merge_nodes(
    transaction: &Transaction<'_>,
    base: Option<Node>,
    wanted: Option<Node>,
    current: Option<Node>,
) -> Result<Merged> {
    if let Some(node) = merge_whole(base, wanted, current) {
        return Ok(Merged::Clean(node));
    }
    let Some((wanted, current)) = File::of(wanted).zip(File::of(current)) else {
        return Ok(UNMARKED_CONFLICT);
    };
    match File::of(base) {
        Some(base) => merge_files(transaction, base, wanted, current),
        // Both have added it. That is a conflict even if their lines would merge.
        None if base.is_none() => {
            let lines = merge_lines(transaction, None, wanted.content, current.content)?;
            let marked = lines.and_then(|lines| lines.err());
            Ok(Merged::Conflict { marked })
        }
        None => Ok(UNMARKED_CONFLICT),
    }
}

/// A plain file on one of the three sides.
#[derive(Clone, Copy)]
struct File {
    content: Content,
    mode: u16,
}

impl File {
    fn of(node: Option<Node>) -> Option<Self> {
        match node? {
            Node::File { content, mode } => Some(Self { content, mode }),
            _ => None,
        }
    }
}

fn merge_files(
    transaction: &Transaction<'_>,
    base: File,
    wanted: File,
    current: File,
) -> Result<Merged> {
    let mode = merge_modes(base.mode, wanted.mode, current.mode);
    let clean = |content| Merged::Clean(Some(Node::File { content, mode }));
    if let Some(content) = merge_whole(base.content, wanted.content, current.content) {
        return Ok(clean(content));
    }
    let base = Some(base.content);
    Ok(
        match merge_lines(transaction, base, wanted.content, current.content)? {
            Some(Ok(text)) => clean(transaction.remember(text)),
            conflict => Merged::Conflict {
                marked: conflict.and_then(|lines| lines.err()),
            },
        },
    )
}

fn merge_lines(
    transaction: &Transaction<'_>,
    base: Option<Content>,
    wanted: Content,
    current: Content,
) -> Result<Option<std::result::Result<Vec<u8>, Vec<u8>>>> {
    let base = lines::text(transaction, base)?;
    let sides = lines::texts(transaction, Some(wanted), Some(current))?;
    let texts = base.zip(sides);
    Ok(texts.map(|(base, (wanted, current))| diffy::merge_bytes(&base, &current, &wanted)))
}

/// The merge of three values, if at most one side has changed or both agree.
fn merge_whole<T: PartialEq>(base: T, wanted: T, current: T) -> Option<T> {
    if current == base {
        Some(wanted)
    } else {
        (wanted == base || wanted == current).then_some(current)
    }
}

/// Each permission that differs between `base` and `wanted` is as wanted. The others stay.
fn merge_modes(base: u16, wanted: u16, current: u16) -> u16 {
    let changed = base ^ wanted;
    (wanted & changed) | (current & !changed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_merge_of_modes_keeps_the_changes_of_both_sides() {
        // One side lets the owner run the file, and the other hides it from everyone else.
        assert_eq!(merge_modes(0o644, 0o744, 0o600), 0o700);
        assert_eq!(merge_modes(0o644, 0o755, 0o755), 0o755);
        assert_eq!(merge_modes(0o755, 0o644, 0o750), 0o640);
    }
}
