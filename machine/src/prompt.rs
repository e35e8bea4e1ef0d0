//! From what a caller wrote to what is safe to paste.

use serde::{Deserialize, Serialize};

use crate::{Code, Refusal, RunIn};

/// Text for freebuff: not blank, not huge, and with nothing in it that a terminal would act on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Prompt(String);

/// A prompt in the form that freebuff can only take as a message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Paste(String);

impl Prompt {
    /// The most bytes that a prompt may have.
    pub const LIMIT: usize = 1 << 20;

    /// Strips escape sequences and control characters, apart from newlines and tabs.
    pub fn new(text: &str) -> Result<Self, Refusal> {
        let prompt = strip(text.trim_start_matches('\u{feff}'));
        if prompt.trim().is_empty() {
            Err(Code::BadPrompt.because("The prompt is blank. Say what freebuff should do."))
        } else if prompt.len() > Self::LIMIT {
            Err(Self::too_long())
        } else {
            Ok(Self(prompt))
        }
    }

    /// The refusal of a prompt over the limit.
    pub fn too_long() -> Refusal {
        Code::BadPrompt.because(
            "The prompt is over the limit of 1 MiB. Put the bulk in a file, and name the file in \
             the prompt.",
        )
    }

    /// The prompt as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The plain word in front keeps freebuff from running `!…`, `/…` or `exit`, or attaching a
    /// path. The space behind keeps a final `@name` from taking the Enter.
    pub fn paste(&self, run_in: RunIn, question: Option<&str>) -> Paste {
        let place = match run_in {
            RunIn::Target => "",
            RunIn::Workspace => {
                "(The project is the folder repo/. Search, edit and run commands there, and read \
                 repo/AGENTS.md first if it exists.)\n\n"
            }
        };
        // freebuff saves a question only once it has been answered, so a continued chat lacks it.
        let asked = question
            .map(|question| format!("(You asked:\n{}\nMy reply follows.)\n\n", strip(question)));
        Paste(format!(
            "Task: {place}{}{} ",
            asked.unwrap_or_default(),
            self.0.trim_end()
        ))
    }
}

impl Paste {
    /// The text between the paste markers.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

fn strip(mut rest: &str) -> String {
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_text_survives() {
        for (given, kept) in [
            ("\u{feff}a\r\nb\rc\td", "a\nb\nc\td"),
            ("a\x1b[201~b\u{9b}31mc\x1b[1 qd", "abcd"),
            ("a\x1b]0;title\x07b\x1b]8;;url\x1b\\c\x1b(Bd\x1b7e", "abcde"),
            ("a\0\x08\x7f\u{85}b", "ab"),
            ("a\x1b]never ends\nb", "a]never ends\nb"),
            ("a\x1b日本", "a日本"),
        ] {
            assert_eq!(Prompt::new(given).unwrap().as_str(), kept);
        }
    }

    #[test]
    fn blank_and_huge_prompts_are_refused() {
        for text in ["", " \n\t", "\x1b[31m\x03", &"x".repeat(Prompt::LIMIT + 1)] {
            assert_eq!(Prompt::new(text).unwrap_err().code, Code::BadPrompt);
        }
        assert!(Prompt::new(&"x".repeat(1024 * 1024)).is_ok());
    }

    #[test]
    fn a_paste_is_never_a_command_or_an_open_mention() {
        let paste = Prompt::new("!rm @x\n").unwrap().paste(RunIn::Target, None);
        assert_eq!(paste.as_str(), "Task: !rm @x ");
    }

    #[test]
    fn a_paste_says_where_to_work_and_what_was_asked() {
        let paste = Prompt::new("Red")
            .unwrap()
            .paste(RunIn::Workspace, Some("Which\x1b[201~ color?"));
        assert!(
            paste
                .as_str()
                .starts_with("Task: (The project is the folder repo/.")
        );
        assert!(
            paste
                .as_str()
                .ends_with("(You asked:\nWhich color?\nMy reply follows.)\n\nRed ")
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_control_character_gets_through(text in "[\x00-\x20\x7f-\u{9f}\\[\\]0-9;~a-c\\\\]{0,40}") {
            prop_assert!(strip(&text).chars().all(|c| !c.is_control() || c == '\n' || c == '\t'));
        }
    }
}
