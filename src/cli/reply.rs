//! A command's result, and how it is printed.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::sync::Arc;

use machine::task::TaskId;
use machine::text::{inert, is_active};
use serde::Serialize;
use serde_json::{Value, json};

use super::run::Afterwards;
use super::spooled::Spooled;
use crate::Error;
use crate::view::{Card, Failure};

/// A command's result, in both of its forms.
#[derive(Default)]
pub(super) struct Reply {
    /// For standard error, before all else and even with `--json`.
    pub(super) notice: Option<String>,
    /// For standard error, before the answer that it speaks against.
    pub(super) failures: Option<String>,
    /// For standard output.
    pub(super) text: String,
    /// A Task's answer, in place of `text` and as a field of `json`. A pipe gets it exactly as it
    /// is.
    pub(super) answer: Option<Arc<String>>,
    /// For standard error, after `text`.
    pub(super) aside: String,
    pub(super) json: Value,
    /// One more field of `json`.
    pub(super) patch: Option<Spooled>,
    pub(super) status: Exit,
    /// All of it, as OMP draws it. Without one, OMP shows the text.
    pub(super) card: Option<Card>,
    /// What OMP goes on with.
    pub(super) next: Option<Next>,
    /// What is left to do once this is printed.
    pub(super) _afterwards: Option<Afterwards>,
}

/// A command that follows another by itself in OMP.
pub(super) enum Next {
    /// For a Task that was left running.
    Wait(TaskId),
    /// For one that has asked the person a question.
    Reply(TaskId),
}

/// The exit statuses, as docs/commands.md gives them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Exit {
    #[default]
    Done = 0,
    Failed = 1,
    Refused = 2,
    /// A Task is still running, or an undo has left what it is unsure of.
    Unfinished = 3,
}

impl Reply {
    pub(super) fn new(json: impl Serialize, text: impl ToString) -> Self {
        Self {
            text: text.to_string(),
            json: json!(json),
            ..Self::default()
        }
    }

    /// For a command that has printed its result as it went.
    pub(super) fn printed() -> Self {
        Self::default()
    }

    pub(super) fn with_aside(self, aside: impl ToString) -> Self {
        let aside = aside.to_string();
        Self { aside, ..self }
    }

    /// Exits with 1 unless `passed`.
    pub(super) fn passed(self, passed: bool) -> Self {
        let status = if passed { Exit::Done } else { Exit::Failed };
        Self { status, ..self }
    }

    pub(super) fn print(&self, is_json: bool) -> io::Result<()> {
        say(self.notice.as_deref().unwrap_or_default());
        let mut out = BufWriter::new(io::stdout().lock());
        if is_json && !self.json.is_null() {
            self.write_json(&mut out)?;
            writeln!(out)?;
            return out.flush();
        }
        say(self.failures.as_deref().unwrap_or_default());
        let text = self.main_text().trim_end_matches('\n');
        if self.answer.is_some() && !out.get_ref().is_terminal() {
            writeln!(out, "{text}")?;
        } else if !text.is_empty() {
            // A line at a time, so that a huge answer is not copied.
            for line in text.split_inclusive('\n') {
                out.write_all(inert(line).as_bytes())?;
            }
            writeln!(out)?;
        }
        out.flush()?;
        say(&self.aside);
        Ok(())
    }

    /// All that a terminal would show, as one text.
    pub(super) fn as_shown(&self) -> String {
        let notice = self.notice.as_deref().unwrap_or_default();
        let failures = self.failures.as_deref().unwrap_or_default();
        let mut parts = vec![
            notice,
            failures,
            self.main_text().trim_end(),
            self.aside.trim_end(),
        ];
        parts.retain(|part| !part.is_empty());
        inert(&parts.join("\n"))
    }

    pub(super) fn write_json(&self, out: impl Write) -> io::Result<()> {
        /// The long fields are not copied into a `Value`.
        #[serde_with::skip_serializing_none]
        #[derive(Serialize)]
        struct WithLong<'a> {
            #[serde(flatten)]
            json: &'a Value,
            answer: Option<&'a String>,
            patch: Option<&'a Spooled>,
        }

        let whole = WithLong {
            json: &self.json,
            answer: self.answer.as_deref(),
            patch: self.patch.as_ref(),
        };
        let mut out = serde_json::Serializer::with_formatter(out, InertJson);
        Ok(whole.serialize(&mut out)?)
    }

    fn main_text(&self) -> &str {
        self.answer.as_deref().unwrap_or(&self.text)
    }
}

impl From<Error> for Reply {
    fn from(error: Error) -> Self {
        // Whoever has closed the pipe, such as `head`, has all that it wanted.
        if let Error::Output(cause) | Error::Replay(replay::Error::Output(cause)) = &error
            && cause.kind() == io::ErrorKind::BrokenPipe
        {
            return Self::printed();
        }
        let failure = Failure::from(&error);
        let status = if failure.is_refusal {
            Exit::Refused
        } else {
            Exit::Failed
        };
        Self {
            status,
            ..Self::new(&failure, "").with_aside(&failure)
        }
    }
}

/// Also escapes what JSON allows and a terminal would act on.
struct InertJson;

impl serde_json::ser::Formatter for InertJson {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        fragment: &str,
    ) -> io::Result<()> {
        for part in fragment.split_inclusive(is_active) {
            match part.char_indices().next_back() {
                Some((end, last)) if is_active(last) => {
                    write!(out, "{}\\u{:04x}", &part[..end], u32::from(last))?;
                }
                _ => out.write_all(part.as_bytes())?,
            }
        }
        Ok(())
    }
}

/// Tells the person something on standard error.
pub(super) fn say(words: &str) {
    if !words.is_empty() {
        // If standard error is closed, there is nowhere left to say so.
        let _ = writeln!(io::stderr(), "{}", inert(words.trim_end()));
    }
}
