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
    let mut diff = Diff::compute(Algorithm::Histogram, &lines);
    diff.postprocess_lines(&lines);
    (lines, diff)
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
