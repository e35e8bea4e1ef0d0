//! The values in a file of settings, such as `.env`. One lost key matters more than many kept lines.

use std::collections::BTreeSet;

use bstr::ByteSlice;
use machine::files::{Setting, settings};

/// Whether a value that `before` has is gone from `after`. If it only gave way to another, that was
/// a targeted replacement, unless the whole file `is_reset` to another one, such as its example.
pub(super) fn has_lost_value(before: &[u8], after: &[u8], is_reset: bool) -> bool {
    let after = after.to_str_lossy();
    let names = BTreeSet::from_iter(with_values(&after).map(|setting| setting.name));
    with_values(&before.to_str_lossy())
        .any(|was| !after.contains(was.value) && (is_reset || !names.contains(was.name)))
}

fn with_values(text: &str) -> impl Iterator<Item = Setting<'_>> {
    let is_given = |value: &str| value.contains(|c: char| !c.is_ascii_punctuation());
    settings(text).filter(move |setting| setting.starts_line && is_given(setting.value))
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
