//! Why a recording could not be read, or passed on.

use std::{fmt, io};

use machine::worker::WorkerState;
use machine::{OutcomeKind, Phase};
use store::{Defect, FORMAT, StreamName};

/// A recording that can't be read to its end, or written in the form that was asked for.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The log is at fault.
    #[error(transparent)]
    Log(#[from] store::Error),
    /// An export is at fault.
    #[error("{file}, line {line}: {problem}.")]
    Export {
        /// What the file is called.
        file: String,
        /// Where in it, from 1.
        line: u64,
        /// What is wrong there.
        #[source]
        problem: BadExport,
    },
    /// The stream's frames are gone.
    #[error(
        "The frames of {0} were pruned, so it can't be played. `show` and its archive still work."
    )]
    Pruned(StreamName),
    /// No redacted export would be true to the stream. It has the first standing, and the export
    /// would have the second.
    #[error(
        "{0} is {1}, and a redacted export would replay as {2}. `pi-freebuff replay` shows whether \
         the rules have changed. If so, run it again and export that."
    )]
    Unredactable(StreamName, Standing, Standing),
    /// The result could not be written.
    #[error(transparent)]
    Output(#[from] io::Error),
}

/// What is wrong with a line of an export.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum BadExport {
    #[error(transparent)]
    Unreadable(io::Error),
    #[error("the file is empty")]
    Empty,
    #[error(
        "it has format {0}, and this pi-freebuff reads up to format {FORMAT}. Update pi-freebuff"
    )]
    Newer(u64),
    #[error(
        "this is not the heading that `pi-freebuff export` writes. An export has a line for each \
         event, of up to {limit_mib} MiB. It may stand in a Markdown fence, with no other text around it"
    )]
    NoHeading { limit_mib: u64 },
    #[error("the line is over the limit on one event, {limit_mib} MiB")]
    LineTooLong { limit_mib: u64 },
    #[error("the line is cut short, so the file was truncated or wrapped")]
    LineCutShort,
    #[error("this is not an event ({})", within_its_line(.0))]
    NotAnEvent(#[source] serde_json::Error),
    #[error("event {seq} {defect}")]
    Event {
        seq: u64,
        #[source]
        defect: Defect,
    },
    #[error("the file ends early, so it was truncated")]
    EndsEarly,
    #[error("events before this last line are missing")]
    EventsMissing,
    #[error("there is more after the end of the export")]
    MoreAfterEnd,
}

/// The parser sees one line at a time, and so takes each for the first.
fn within_its_line(error: &serde_json::Error) -> String {
    error.to_string().replace("line 1 ", "")
}

/// How a job ended or how it stands, without any of its text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    /// A Task that has not ended.
    Running(Phase),
    /// A Task that has.
    Ended(OutcomeKind),
    /// A Worker, at any point of its life.
    Worker(WorkerState),
}

impl fmt::Display for Standing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Running(phase) => phase.fmt(f),
            Self::Ended(outcome) => outcome.fmt(f),
            Self::Worker(state) => state.fmt(f),
        }
    }
}
