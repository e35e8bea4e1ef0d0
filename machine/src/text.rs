//! Small helpers for showing other people's text.

use serde::Serialize;

/// `text` on one line of at most `limit` characters, with no control characters.
pub fn one_line(text: &str, limit: usize) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let mut chars = words.flat_map(|word| [' '].into_iter().chain(word.chars())).skip(1);
    let mut line: String = chars.by_ref().take(limit).collect();
    if chars.next().is_some() {
        line.pop();
        line.push('…');
    }
    line
}

/// The last rows of a screen that have words in them, without their padding.
pub fn last_rows(screen: &str) -> String {
    let rows: Vec<_> = screen.lines().filter(|row| row.contains(char::is_alphanumeric)).collect();
    let rows = rows[rows.len().saturating_sub(12)..].iter();
    rows.map(|row| one_line(row.trim_matches([' ', '│', '█']), 200)).collect::<Vec<_>>().join("\n")
}

/// The name that a unit variant has in JSON.
pub fn name(variant: &impl Serialize) -> String {
    match serde_json::to_value(variant) {
        Ok(serde_json::Value::String(name)) => name,
        _ => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excerpt_is_the_last_twelve_rows_with_words() {
        let screen: String = (1..=20).map(|row| format!("│  row   {row} │\n╰──╯\n")).collect();
        let rows: Vec<_> = (9..=20).map(|row| format!("row {row}")).collect();
        assert_eq!(last_rows(&screen), rows.join("\n"));
    }

    #[test]
    fn one_line_folds_and_cuts() {
        assert_eq!(one_line("  a\n\tb\x1b c ", 5), "a b c");
        assert_eq!(one_line("日本語のテキスト", 4), "日本語…");
    }
}
