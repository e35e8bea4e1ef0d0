//! A command's result, and how it is printed.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use machine::Refusal;
use machine::text::{inert, is_active};
use serde::Serialize;
use serde_json::{Value, json};

use super::{old_archive, run};
use crate::Error;

/// A command's result, in both of its forms.
#[derive(Default)]
pub(super) struct Reply {
    /// For standard output.
    pub(super) text: String,
    /// A Task's answer, in place of `text` and as a field of `json`. A pipe gets it exactly as it is.
    pub(super) answer: Option<Arc<String>>,
    /// For standard error, after `text`.
    pub(super) aside: String,
    /// For standard error, before all else and even with `--json`.
    pub(super) notice: String,
    pub(super) json: Value,
    pub(super) status: u8,
    /// What is left to do once this is printed.
    pub(super) _closing: Option<run::Closing>,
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
        Self::new((), "")
    }

    /// Exits with 1 unless `passed`.
    pub(super) fn passed(self, passed: bool) -> Self {
        Self {
            status: u8::from(!passed),
            ..self
        }
    }

    pub(super) fn from_error(error: &anyhow::Error) -> Self {
        use ::replay::Error as Replay;

        let (own, replay) = (
            error.downcast_ref::<Error>(),
            error.downcast_ref::<Replay>(),
        );
        let (code, status) = match (own, refusal_in(error), replay) {
            (_, Some(refusal), _) => (refusal.code.to_string(), 2),
            (.., Some(Replay::Pruned(_) | Replay::Unredactable(..))) => {
                ("not_replayable".to_owned(), 2)
            }
            (.., Some(Replay::Export { .. })) => ("bad_file".to_owned(), 2),
            (Some(Error::Log(_)), ..) | (.., Some(Replay::Log(_))) => ("log_failed".to_owned(), 1),
            _ if error.is::<store::Error>() => ("log_failed".to_owned(), 1),
            _ if error.is::<old_archive::NotReplayable>() => ("not_replayable".to_owned(), 2),
            _ if error.is::<BadFile>() => ("bad_file".to_owned(), 2),
            _ => ("failed".to_owned(), 1),
        };
        let message = error.to_string();
        Self {
            aside: format!("{code}: {message}"),
            status,
            ..Self::new(json!({"code": code, "message": message}), "")
        }
    }

    pub(super) fn print(&self, is_json: bool) -> io::Result<()> {
        say(&self.notice);
        let mut out = BufWriter::new(io::stdout().lock());
        if is_json && !self.json.is_null() {
            self.write_json(&mut out)?;
            return writeln!(out).and_then(|()| out.flush());
        }
        let text = self
            .answer
            .as_deref()
            .unwrap_or(&self.text)
            .trim_end_matches('\n');
        if self.answer.is_some() && !out.get_ref().is_terminal() {
            writeln!(out, "{text}")?;
        } else if !text.is_empty() {
            for line in text.split_inclusive('\n') {
                out.write_all(inert(line).as_bytes())?;
            }
            writeln!(out)?;
        }
        out.flush()?;
        say(&self.aside);
        Ok(())
    }

    pub(super) fn write_json(&self, out: impl Write) -> io::Result<()> {
        #[derive(Serialize)]
        struct Answered<'a> {
            #[serde(flatten)]
            json: &'a Value,
            answer: &'a str,
        }

        let mut out = serde_json::Serializer::with_formatter(out, InertJson);
        let written = match &self.answer {
            Some(answer) => Answered {
                json: &self.json,
                answer,
            }
            .serialize(&mut out),
            None => self.json.serialize(&mut out),
        };
        Ok(written?)
    }
}

pub(super) fn refusal_in(error: &anyhow::Error) -> Option<&Refusal> {
    match error.downcast_ref() {
        Some(Error::Refused(refusal)) => Some(refusal),
        _ => error.downcast_ref(),
    }
}

/// A file named on the command line can't be used.
#[derive(Debug, thiserror::Error)]
#[error("{}: {}", .0.display(), .1)]
pub(super) struct BadFile(PathBuf, String);

impl BadFile {
    pub(super) fn at<E: ToString>(path: &Path) -> impl FnOnce(E) -> Self {
        move |cause| Self(path.to_owned(), cause.to_string())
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
            match part
                .char_indices()
                .next_back()
                .filter(|&(_, c)| is_active(c))
            {
                Some((end, c)) => write!(out, "{}\\u{:04x}", &part[..end], u32::from(c))?,
                None => out.write_all(part.as_bytes())?,
            }
        }
        Ok(())
    }
}

/// Tells the person something on standard error.
pub(super) fn say(words: &str) {
    if !words.is_empty() {
        let _ = writeln!(io::stderr(), "{}", inert(words.trim_end()));
    }
}
