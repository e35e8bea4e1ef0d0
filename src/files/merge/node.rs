//! The three-way merge of one file or link: whole, by its mode, and line by line.

use super::endings::Ending;
use super::text::{MergedText, merge_text};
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
    let Some(present) = File::of(current) else {
        return Ok(UNMARKED_CONFLICT);
    };
    match (File::of(base), File::of(wanted)) {
        (Some(base), Some(wanted)) => merge_files(transaction, base, wanted, present),
        (Some(base), None) if is_conversion(transaction, base, present)? => {
            Ok(Merged::Clean(wanted))
        }
        (None, Some(wanted)) if is_conversion(transaction, wanted, present)? => {
            Ok(Merged::Clean(current))
        }
        // Both have added it. That is a conflict even if their lines would merge.
        (None, Some(wanted)) if base.is_none() => {
            let text = merge_lines(transaction, None, wanted.content, present.content)?;
            Ok(conflict(text))
        }
        _ => Ok(UNMARKED_CONFLICT),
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
    let text = merge_lines(transaction, base, wanted.content, current.content)?;
    Ok(match text {
        Some(text) if !text.has_conflicts => clean(transaction.remember(text.bytes)),
        text => conflict(text),
    })
}

fn conflict(text: Option<MergedText>) -> Merged {
    let marked = text.and_then(|text| text.has_conflicts.then_some(text.bytes));
    Merged::Conflict { marked }
}

/// There is no merge unless all three are text.
fn merge_lines(
    transaction: &Transaction<'_>,
    base: Option<Content>,
    wanted: Content,
    current: Content,
) -> Result<Option<MergedText>> {
    let base = lines::text(transaction, base)?;
    let sides = lines::texts(transaction, Some(wanted), Some(current))?;
    let Some((base, (wanted, current))) = base.zip(sides) else {
        return Ok(None);
    };
    let exact = merge_text(&base, &current, &wanted);
    if !exact.has_conflicts {
        return Ok(Some(exact));
    }
    // A side that has converted the line endings has changed every line. So the others are
    // converted too.
    let ending = [&current, &wanted]
        .into_iter()
        .find_map(|side| Ending::after_conversion(&base, side));
    Ok(Some(ending.map_or(exact, |ending| {
        let [base, current, wanted] = [base, current, wanted].map(|text| ending.convert(&text));
        merge_text(&base, &current, &wanted)
    })))
}

/// Whether `after` is `before` with its line endings converted, and no other change.
fn is_conversion(transaction: &Transaction<'_>, before: File, after: File) -> Result<bool> {
    if before.mode != after.mode {
        return Ok(false);
    }
    let texts = lines::texts(transaction, Some(before.content), Some(after.content))?;
    Ok(texts.is_some_and(|(before, after)| {
        let ending = Ending::after_conversion(&before, &after);
        ending.is_some_and(|ending| ending.convert(&before) == after)
    }))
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
