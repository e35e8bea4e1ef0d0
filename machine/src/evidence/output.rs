//! What is kept of a command's output.

use crate::secrets::Secrets;
use crate::text;

/// The most bytes that are kept.
const LONGEST: usize = 4096;
/// How much of a stream's end is looked at. Colours can make up most of it.
pub const OUTPUT_READ: usize = 8 * LONGEST;

/// The end of what a command printed, as inert text with no secret in it.
///
/// Either stream may hold the failure, so neither crowds the other out.
pub fn kept_output(stdout: &str, stderr: &str, secrets: &Secrets) -> String {
    let [stdout, stderr] = [stdout, stderr].map(|printed| {
        // Secrets go before the last cut, which could leave a part of one that is not recognised.
        let plain = text::inert(&text::plain(last_lines(printed, OUTPUT_READ)));
        secrets.remove_from(plain).trim_end().to_owned()
    });
    let stderr = last_lines(&stderr, LONGEST - stdout.len().min(LONGEST / 2));
    let stdout = last_lines(&stdout, (LONGEST - stderr.len()).saturating_sub(1));
    format!("{stdout}\n{stderr}").trim_matches('\n').to_owned()
}

/// At most `limit` bytes from the end, which start with a whole line unless that loses half of them.
fn last_lines(printed: &str, limit: usize) -> &str {
    if printed.len() <= limit {
        return printed;
    }
    let end = &printed[printed.ceil_char_boundary(printed.len() - limit)..];
    match end.split_once('\n') {
        Some((part, lines)) if part.len() < lines.len() => lines,
        _ => end,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(stdout: &str, stderr: &str) -> String {
        kept_output(stdout, stderr, &Secrets::default())
    }

    #[test]
    fn a_flood_on_either_stream_leaves_room_for_the_other() {
        let flood = "a warning\n".repeat(9000);
        let summary_first = kept("16 failing\n", &flood);
        assert!(summary_first.starts_with("16 failing\na warning\n"));
        let summary_last = kept(&flood, "16 failing\n");
        assert!(summary_last.starts_with("a warning\n") && summary_last.ends_with("\n16 failing"));
        for output in [summary_first, summary_last, kept(&"é".repeat(9000), &flood)] {
            assert!((4000..=4096).contains(&output.len()), "{}", output.len());
        }
    }

    #[test]
    fn nothing_is_left_that_a_terminal_would_act_on() {
        let printed = "\x1b[31mred\x1b[0m\r\n\x1b]52;c;eA==\x07a\u{202e}b";
        assert_eq!(kept(printed, ""), "red\na\u{fffd}b");
    }
}
