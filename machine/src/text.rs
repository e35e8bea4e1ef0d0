//! Small helpers for showing other people's text.

use std::fmt::Display;
use std::path::Path;

/// Whether a terminal would act on `c`, or would break or reorder the text around it.
pub fn is_active(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// White space, box drawing and block elements.
pub(crate) fn is_structure(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{2500}'..='\u{259f}')
}

/// Where in `text` its slice `part` is.
pub(crate) fn span(text: &str, part: &str) -> std::ops::Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

/// `text` with its lines and tabs, and with nothing else that is active.
pub fn inert(text: &str) -> String {
    let is_layout = |place: usize, c| c == '\n' || c == '\t' || text[place..].starts_with("\r\n");
    let shown = |(place, c)| {
        if is_active(c) && !is_layout(place, c) {
            char::REPLACEMENT_CHARACTER
        } else {
            c
        }
    };
    text.char_indices().map(shown).collect()
}

/// A text without escape sequences and control characters, apart from newlines and tabs.
pub(crate) fn plain(mut rest: &str) -> String {
    let mut kept = String::with_capacity(rest.len());
    while let Some(c) = rest.chars().next() {
        rest = &rest[c.len_utf8()..];
        match c {
            '\x1b' => rest = after_escape(rest).unwrap_or(rest),
            '\u{9b}' => rest = after_csi(rest).unwrap_or(rest),
            '\r' if rest.starts_with('\n') => {}
            '\r' | '\n' => kept.push('\n'),
            c if c == '\t' || !c.is_control() => kept.push(c),
            _ => {}
        }
    }
    kept
}

/// What follows the sequence that an ESC opens. One that never ends takes no text with it.
fn after_escape(rest: &str) -> Option<&str> {
    let mut chars = rest.chars();
    match chars.next()? {
        '[' => after_csi(chars.as_str()),
        ']' | 'P' | '_' | '^' => {
            let end = &rest[rest.find(char::is_control)?..];
            end.strip_prefix('\x07')
                .or_else(|| end.strip_prefix("\x1b\\"))
        }
        '(' | ')' => chars
            .as_str()
            .strip_prefix(|c: char| c.is_ascii_alphanumeric()),
        '7' | '8' | '=' | '>' => Some(chars.as_str()),
        _ => None,
    }
}

fn after_csi(rest: &str) -> Option<&str> {
    rest.trim_start_matches(|c| matches!(c, '0'..='?'))
        .trim_start_matches(|c| matches!(c, ' '..='/'))
        .strip_prefix(|c| matches!(c, '@'..='~'))
}

/// A name, such as a path, that can't add a line to the message that it is in.
pub fn label(name: impl Display) -> String {
    name.to_string().replace(is_active, "\u{fffd}")
}

/// `text` on one line of at most `limit` characters, with nothing active in it.
pub fn one_line(text: &str, limit: usize) -> String {
    let words = text
        .split(|c: char| c.is_whitespace() || c.is_control())
        .filter(|word| !word.is_empty());
    let mut chars = words
        .flat_map(|word| [' '].into_iter().chain(word.chars()))
        .skip(1);
    let mut line: String = chars.by_ref().take(limit).collect();
    if chars.next().is_some() {
        line.pop();
        line.push('…');
    }
    label(line)
}

/// The start of `text`, with an ellipsis if there is more than `limit` bytes of it.
pub fn excerpt(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        text.to_owned()
    } else {
        format!("{}…", &text[..text.floor_char_boundary(limit)])
    }
}

/// The last of a screen's rows that have words in them, without their boxes and padding.
pub fn last_rows<'a>(rows: impl IntoIterator<Item = &'a str>) -> String {
    let worded = rows
        .into_iter()
        .filter(|row| row.contains(char::is_alphanumeric));
    let rows = Vec::from_iter(worded.map(|row| one_line(&row.replace(is_structure, " "), 200)));
    rows[rows.len().saturating_sub(12)..].join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excerpt_is_the_last_twelve_rows_with_words() {
        let screen: String = (1..=20)
            .map(|row| format!("│  row ─── {row} │\n╰──╯\n"))
            .collect();
        let rows: Vec<_> = (9..=20).map(|row| format!("row {row}")).collect();
        assert_eq!(last_rows(screen.lines()), rows.join("\n"));
    }

    #[test]
    fn nothing_active_is_shown() {
        let text = "a\x1b]52\x07\r\n\tb\rc\u{202e}\u{2067}\u{9b}";
        assert_eq!(
            inert(text),
            "a\u{fffd}]52\u{fffd}\r\n\tb\u{fffd}c\u{fffd}\u{fffd}\u{fffd}"
        );
        assert!(
            ![label(text), one_line(text, 99)]
                .concat()
                .contains(is_active)
        );
    }

    #[test]
    fn one_line_folds_and_cuts() {
        assert_eq!(one_line("  a\n\tb\x1b c ", 5), "a b c");
        assert_eq!(one_line("日本語のテキスト", 4), "日本語…");
    }
}

/// `text` with each mention of the folder `from`, or of a path in it, moved to the folder `to`.
pub fn relocate(text: &str, from: &Path, to: &Path) -> String {
    let from = from.to_string_lossy();
    let to = to.to_string_lossy();
    let is_in_name = |c: char| c.is_alphanumeric() || "-_".contains(c);
    let replace = |text: &str, from: &str, to: &str| {
        let mut moved = String::new();
        let mut done = 0;
        for (start, _) in text.match_indices(from) {
            let rest = &text[start + from.len()..];
            // A full stop ends a sentence, unless a name goes on behind it.
            let goes_on = rest
                .strip_prefix('.')
                .unwrap_or(rest)
                .starts_with(is_in_name);
            if !goes_on && !text[..start].ends_with(is_in_name) {
                moved.extend([&text[done..start], to]);
                done = start + from.len();
            }
        }
        moved + &text[done..]
    };
    let moved = replace(text, &from, &to);
    if from.contains('\\') {
        replace(&moved, &from.replace('\\', "/"), &to.replace('\\', "/"))
    } else {
        moved
    }
}

#[cfg(test)]
mod relocation {
    use super::*;

    #[test]
    fn only_whole_paths_move() {
        let moved = |text| relocate(text, Path::new("/a/app"), Path::new("/b"));
        assert_eq!(
            moved("See /a/app/x.rs, `/a/app` and /a/app."),
            "See /b/x.rs, `/b` and /b."
        );
        assert_eq!(
            moved("/a/apple /a/app.old /x/a/app /a/app-2"),
            "/a/apple /a/app.old /x/a/app /a/app-2"
        );
        assert_eq!(
            relocate(r"C:\p\x C:/p/x", Path::new(r"C:\p"), Path::new(r"D:\q")),
            r"D:\q\x D:/q/x"
        );
    }
}
