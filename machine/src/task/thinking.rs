//! Takes a model's thinking out of its text, and leaves its talk about think tags in.

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

/// A tag in code, or in the middle of a sentence with its partner, is text. What comes before a
/// lone closing tag is thinking.
pub(super) fn without_thinking(mut rest: &str) -> String {
    let mut kept = String::new();
    // How many opening tags were kept as text, and still lack their partners.
    let mut mentioned = 0_usize;
    while let Some(start) = rest.find(['`', '~', '<']) {
        kept.push_str(&rest[..start]);
        rest = &rest[start..];

        // How much of `rest` is kept before the next search.
        let mut length = code_length(rest);
        if let Some(inside) = rest.strip_prefix(OPEN) {
            match after_closing(inside) {
                Some(after) if is_between_sentences(&kept) => {
                    rest = after;
                    length = 0;
                }
                None if kept.trim().is_empty() => return String::new(),
                _ => mentioned += 1,
            }
        } else if let Some(after) = rest.strip_prefix(CLOSE) {
            match mentioned.checked_sub(1) {
                Some(fewer) => mentioned = fewer,
                None => {
                    kept.clear();
                    rest = after;
                    length = 0;
                }
            }
        }
        kept.push_str(&rest[..length]);
        rest = &rest[length..];
    }
    kept.push_str(rest);
    kept.trim().to_owned()
}

/// The length of the fenced block or inline code that `text` starts with, or else of its first
/// mark.
fn code_length(text: &str) -> usize {
    let mark = if text.starts_with('~') { '~' } else { '`' };
    let (fence, inside) = text.split_at(text.len() - text.trim_start_matches(mark).len());
    let code = || inside.find(fence).map(|end| &inside[..end]);
    let with_fences = |code: &str| code.len() + 2 * fence.len();
    match (mark, fence.len()) {
        (_, 3..) => code().map_or(text.len(), with_fences),
        ('`', 1..) => code()
            .filter(|code| !code.contains("\n\n"))
            .map_or(fence.len(), with_fences),
        _ => 1,
    }
}

/// What follows the tag that closes some thinking, which may itself quote such a tag.
fn after_closing(thinking: &str) -> Option<&str> {
    let is_quoted = |at: usize| {
        let before = thinking[..at].chars().next_back();
        let after = thinking[at + CLOSE.len()..].chars().next();
        before == after && before.is_some_and(|quote| "`'\"".contains(quote))
    };
    let (at, _) = thinking
        .match_indices(CLOSE)
        .find(|&(at, _)| !is_quoted(at))?;
    Some(&thinking[at + CLOSE.len()..])
}

/// Whether what follows `text` would start a line or a sentence. A line that is indented is code.
fn is_between_sentences(text: &str) -> bool {
    let line = text.rsplit('\n').next().unwrap_or_default();
    let is_code = line.starts_with("    ") || line.starts_with('\t');
    let line = line.trim_end();
    !is_code
        && (line.is_empty() || line.ends_with(['.', '!', '?', '。']) && !line.ends_with("e.g."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinking_is_removed() {
        for (text, kept) in [
            ("<think>a</think> B. <think>c</think>D.", "B. D."),
            ("<think>a</think><think>b</think>C.", "C."),
            ("First:\n<think>a\n\nb</think>\nC.", "First:\n\nC."),
            (" <think>never closed", ""),
            (
                "<think>One ` and a `</think>` here.</think>Use `x`.",
                "Use `x`.",
            ),
            ("<think>Say 'a'</think>B.", "B."),
            ("<think>a.</think>.env is read.", ".env is read."),
            ("Yes. Wait, no.</think>No.", "No."),
            ("A stray ` here.</think>\n\nUse `x`.", "Use `x`."),
            ("<think>a</think>b</think>C.", "C."),
            (
                "<think>r</think>Use `print('</think>')` here.",
                "Use `print('</think>')` here.",
            ),
        ] {
            assert_eq!(without_thinking(text), kept);
        }
    }

    #[test]
    fn talk_of_it_is_kept() {
        for text in [
            "Use `<think>` and `</think>`",
            "Use ``a ` </think>`` here",
            "It prints <think> first",
            "Done. <think> is never closed",
            "It looks for <think> first.\n\nBack up.\n\nThen it looks for </think> and stops.",
            "Use:\n```xml\n<think>\n\n</think>\n```\nor\n~~~\n</think>\n~~~",
            "Use:\n\n    <think>a</think>",
            "Tags, e.g. <think>a</think>, stay. So do ~ and a < b.",
        ] {
            assert_eq!(without_thinking(text), text);
        }
    }
}
