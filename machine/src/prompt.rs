//! From what a caller wrote to what is safe to paste.

use serde::{Deserialize, Serialize};

use crate::task::FollowUp;
use crate::text::{label, plain};
use crate::{Code, Refusal, RunIn};

const IN_WORKSPACE: &str = "The project is the folder repo/. Search, edit and run commands there, and \
                            read repo/AGENTS.md first if it exists.";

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
        let prompt = plain(text.trim_start_matches('\u{feff}'));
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
    ///
    /// `folder` is the caller's, from the project's root.
    pub fn paste(&self, run_in: RunIn, folder: &str, earlier: Option<&FollowUp>) -> Paste {
        let mut notes = Vec::new();
        let mut folder = label(folder);
        if run_in == RunIn::Workspace {
            notes.push(IN_WORKSPACE.to_owned());
            if !folder.is_empty() {
                folder.insert_str(0, "repo/");
            }
        }
        if !folder.is_empty() {
            notes.push(format!(
                "I am in the folder {folder}/. That is what I mean by \"here\" or \"this package\", \
                 and my relative paths start there."
            ));
        }
        // freebuff saves a question only once it has been answered, so a continued chat lacks it.
        if let Some(question) = earlier.and_then(|earlier| earlier.question.as_ref()) {
            notes.push(format!("You asked:\n{question}\nMy reply follows."));
        }
        if let Some(check) = earlier.and_then(|earlier| earlier.failed_check.as_ref()) {
            notes.push(format!(
                "After your last turn I ran a check. {} The end of its output:\n{}\n",
                check.as_run().sentence(),
                check.output
            ));
        }
        let notes = String::from_iter(notes.iter().map(|note| format!("({})\n\n", plain(note))));
        Paste(format!("Task: {notes}{} ", self.0.trim_end()))
    }
}

impl Paste {
    /// The text between the paste markers.
    pub fn as_str(&self) -> &str {
        &self.0
    }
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
        let paste = Prompt::new("!rm @x\n")
            .unwrap()
            .paste(RunIn::Target, "", None);
        assert_eq!(paste.as_str(), "Task: !rm @x ");
    }

    #[test]
    fn a_paste_says_where_to_work_and_what_was_asked() {
        let earlier = FollowUp {
            task: "1".parse().unwrap(),
            chat: None,
            question: Some("Which\x1b[201~ color?".to_owned()),
            failed_check: None,
        };
        let paste = Prompt::new("Red").unwrap();
        let paste = paste.paste(RunIn::Workspace, "apps/web", Some(&earlier));
        assert!(
            paste
                .as_str()
                .contains("(I am in the folder repo/apps/web/.")
        );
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
            prop_assert!(plain(&text).chars().all(|c| !c.is_control() || c == '\n' || c == '\t'));
        }
    }
}
