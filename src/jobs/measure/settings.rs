//! The values in a file of settings, such as `.env`. One lost key matters more than many kept lines.

use std::collections::BTreeMap;

use bstr::ByteSlice;

/// Whether a value that `before` has is gone from `after`. If it only gave way to another, that was
/// a targeted replacement, unless the whole file `is_reset` to another one, such as its example.
pub(super) fn has_lost_value(before: &[u8], after: &[u8], is_reset: bool) -> bool {
    let now: BTreeMap<_, _> = settings(after).collect();
    settings(before)
        .any(|(name, value)| !after.contains_str(value) && (is_reset || !now.contains_key(name)))
}

/// Each name that has a value, in lines such as `export A=1`, `a: 1` and `"a": "1",`.
fn settings(text: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    fn bare(text: &[u8]) -> &[u8] {
        text.trim_with(|c| c.is_whitespace() || "\"',;\u{feff}".contains(c))
    }

    text.lines().filter_map(|line| {
        let (name, value) = line.split_at(line.find_byteset("=:")?);
        let name = bare(name);
        let name = name.strip_prefix(b"export ").unwrap_or(name);
        let value = bare(&value[1..]);
        let is_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-./".contains(byte);
        let has_value = value.iter().any(|byte| !byte.is_ascii_punctuation());
        (!name.is_empty() && name.iter().all(is_name) && has_value).then_some((name, value))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_lost_once_it_is_emptied_dropped_or_reset() {
        let before = "\u{feff}export KEY=\"s3cret\"\r\n# a note: soon\r\nPORT: 80\r\n";
        let is_lost =
            |after: &str, is_reset| has_lost_value(before.as_bytes(), after.as_bytes(), is_reset);
        assert!(is_lost("KEY=\nPORT=80", false));
        assert!(is_lost("PORT=80", false));
        assert!(is_lost("KEY=change-me\nPORT=80", true));

        assert!(!is_lost("KEY=s3cret\nPORT=81", false));
        assert!(!is_lost("RENAMED=s3cret\nPORT=80\nMORE=1", true));
    }
}
