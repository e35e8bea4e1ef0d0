//! Reads recorded streams back: to replay them, to look at them, and to pass them on.
//!
//! A [`Recording`] is one stream, from the log or from an export. Everything else here takes one.

mod cast;
mod compare;
mod comparison;
mod error;
mod export;
mod files;
mod film;
mod narrate;
mod paint;
mod player;
mod recording;
mod redact;
mod rerun;
mod rewrite;
mod steps;
mod update;
mod what_if;
mod worker;

pub use cast::export_cast;
pub use compare::compare;
pub use comparison::{Comparison, Divergence, Inconclusive};
pub use error::{BadExport, Error, Standing};
pub use export::export;
pub use files::FilesTimeline;
pub use film::{Film, Moment};
pub use narrate::{Entry, Narrated, Timeline, timeline};
pub use paint::{Span, paint};
pub use player::Player;
pub use recording::Recording;
pub use redact::redact;
pub use steps::{StepSummary, worker_steps};
pub use update::update;
pub use what_if::WhatIf;
