//! The lines of a diff. The style sheet numbers them, so the numbers are neither searched nor copied.

use maud::{Markup, html};

/// `text` is a patch from its first hunk on.
pub(super) fn hunks(text: &str) -> Markup {
    let lines = Vec::from_iter(text.lines());
    html! {
        @for hunk in lines.chunk_by(|_, next| !next.starts_with("@@")) {
            div .hunk style=[numbering(hunk[0])] {
                i { (hunk[0]) "\n" }
                // A run of removed lines stays together with the added lines that follow it.
                @for run in hunk[1..].chunk_by(|a, b| matches!((sign(a), sign(b)), ("-", "-" | "+") | ("+", "+"))) {
                    (lines_of(run))
                }
            }
        }
    }
}

/// Sets the counters from a header such as `@@ -3,7 +3,8 @@`.
fn numbering(header: &str) -> Option<String> {
    let before_first = |sign| {
        let (first, _) = header.split_once(sign)?.1.split_once(',')?;
        Some(first.parse::<i64>().ok()? - 1)
    };
    let old = before_first('-')?;
    let new = before_first('+')?;
    Some(format!("counter-reset:old {old} new {new}"))
}

fn sign(line: &str) -> &str {
    line.get(..1).unwrap_or_default()
}

/// Where as many lines are added as removed, each is compared with the one that it replaces.
fn lines_of(run: &[&str]) -> Markup {
    let removed = run.iter().filter(|line| sign(line) == "-").count();
    let counterpart =
        |place: usize| (2 * removed == run.len()).then(|| &run[(place + removed) % run.len()][1..]);
    html! {
        @for (place, line) in run.iter().enumerate() {
            @let text = line.get(1..).unwrap_or_default();
            @match sign(line) {
                "+" => ins { (marked(text, counterpart(place))) },
                "-" => del { (marked(text, counterpart(place))) },
                " " => span { (text) "\n" },
                _ => i { (line) "\n" },
            }
        }
    }
}

fn marked(line: &str, other: Option<&str>) -> Markup {
    let [start, middle, end] = other.map_or([line, "", ""], |other| split_at_change(line, other));
    html! { (start) @if !middle.is_empty() { mark { (middle) } } (end) "\n" }
}

/// What `line` starts with as `other` does, its own words, and what both end with. Lines that have
/// little in common are not split.
fn split_at_change<'a>(line: &'a str, other: &str) -> [&'a str; 3] {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let same = |(a, b): (char, char)| (a == b).then(|| a.len_utf8());

    let start: usize = line.chars().zip(other.chars()).map_while(same).sum();
    let start = line[..start].trim_end_matches(is_word).len();
    let (rest, other_rest) = (&line[start..], &other[start..]);
    let end: usize = (rest
        .chars()
        .rev()
        .zip(other_rest.chars().rev())
        .map_while(same))
    .sum();
    let end = rest[rest.len() - end..].trim_start_matches(is_word);

    let start = &line[..start];
    let shorter = line.trim_start().len().min(other.trim_start().len());
    if 3 * (start.trim_start().len() + end.len()) < shorter {
        return [line, "", ""];
    }
    [start, &rest[..rest.len() - end.len()], end]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_words_are_marked_unless_the_line_is_rewritten() {
        for (line, other, parts) in [
            (
                "let größe = 1;",
                "let grüße = 1;",
                ["let ", "größe", " = 1;"],
            ),
            ("call(a, b)", "call(a)", ["call(", "a, b", ")"]),
            (
                "    all new text",
                "    nothing alike",
                ["    all new text", "", ""],
            ),
            ("", "a", ["", "", ""]),
        ] {
            assert_eq!(split_at_change(line, other), parts);
        }
    }

    #[test]
    fn each_hunk_is_numbered_from_its_header() {
        let html = hunks("@@ -0,0 +1,1 @@\n+<a>\n@@ -7,2 +8,1 @@\n-@@\n x\n").into_string();
        assert!(html.contains("old -1 new 0") && html.contains("old 6 new 7"));
        assert!(html.contains("<ins>&lt;a&gt;\n</ins>") && html.contains("<del>@@\n</del>"));
    }
}
