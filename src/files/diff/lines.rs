//! Contents as lines of text.

use imara_diff::{Algorithm, Diff, InternedInput};

use crate::files::{Content, Result, Transaction};

/// A longer content is not compared or merged line by line.
const LONGEST_TEXT: u64 = 8 << 20;

/// The bytes, unless they are binary or too long. No content is an empty text.
pub(crate) fn text(
    transaction: &Transaction<'_>,
    content: Option<Content>,
) -> Result<Option<Vec<u8>>> {
    let bytes = match content {
        None => Vec::new(),
        Some(content) if content.size > LONGEST_TEXT => return Ok(None),
        Some(content) => transaction.read(content)?,
    };
    Ok((!bytes.contains(&0)).then_some(bytes))
}

/// The bytes of both, if both are text.
pub(crate) fn texts(
    transaction: &Transaction<'_>,
    before: Option<Content>,
    after: Option<Content>,
) -> Result<Option<(Vec<u8>, Vec<u8>)>> {
    Ok(text(transaction, before)?.zip(text(transaction, after)?))
}

/// The lines of both, each with its ending, and which of them differ.
pub(super) fn compare<'a>(before: &'a [u8], after: &'a [u8]) -> (InternedInput<&'a [u8]>, Diff) {
    let lines = InternedInput::new(before, after);
    // Histogram is quadratic where every other line has changed.
    let mut diff = Diff::compute(Algorithm::Myers, &lines);
    diff.postprocess_lines(&lines);
    (lines, diff)
}

/// The first lines that were added and are not blank, if both are text.
pub(crate) fn added(
    transaction: &Transaction<'_>,
    before: Option<Content>,
    after: Option<Content>,
    most: usize,
) -> Result<Vec<String>> {
    let (before, after) = texts(transaction, before, after)?.unwrap_or_default();
    let (lines, diff) = compare(&before, &after);
    let added = diff.hunks().flat_map(|hunk| hunk.after);
    let added = added.map(|index| lines.interner[lines.after[index as usize]].trim_ascii());
    let shown = added.filter(|line| !line.is_empty()).take(most);
    Ok(shown
        .map(|line| String::from_utf8_lossy(line).into_owned())
        .collect())
}

/// How many lines were added and removed, if both are text.
pub(crate) fn count(
    transaction: &Transaction<'_>,
    before: Option<Content>,
    after: Option<Content>,
) -> Result<Option<(u32, u32)>> {
    let Some((before, after)) = texts(transaction, before, after)? else {
        return Ok(None);
    };
    let (_, diff) = compare(&before, &after);
    Ok(Some((diff.count_additions(), diff.count_removals())))
}
