//! One model of a job's result, as text, JSON and HTML.
//!
//! A [`TaskResult`] or a [`WorkerResult`] is the model, and its JSON is its `Serialize`. Beside its
//! fields it lists its `Fact`s, and all text and the page are laid out from that list:
//!
//! | Form | Shown by | Laid out in |
//! |---|---|---|
//! | A brief | `run`, `wait`, `cancel`, the tools and the pushes | `text.rs` |
//! | A [`Card`], for the person in OMP | The tools, the pushes and `/freebuff` | `card.rs` |
//! | A `FullResult`, with the steps | `show` | `text.rs` |
//! | The same, with the terminal | `export --html` | `page/` |
//!
//! So a new field is one edit, in `task.rs`, `worker.rs`, `files.rs` or `evidence.rs`,
//! and every front shows it.

pub(crate) mod advice;

mod applied;
mod branched;
mod card;
mod evidence;
mod fact;
mod failure;
mod files;
mod frame;
mod full;
mod headline;
mod list;
mod old_archive;
mod original;
mod output;
mod page;
mod report;
mod task;
mod text;
mod worker;

pub(crate) use self::advice::{Reader, after_branch_conflict, after_conflict};
pub(crate) use self::applied::{Rename, no_files, omissions, renames, scope};
pub(crate) use self::branched::discarded;
pub use self::card::Card;
pub(crate) use self::card::Form;
pub(crate) use self::failure::Failure;
pub(crate) use self::files::lost_for_good;
pub(crate) use self::frame::Frame;
pub(crate) use self::full::FullResult;
pub(crate) use self::headline::Started;
pub(crate) use self::list::{Listed, listing};
pub(crate) use self::old_archive::OldResult;
pub use self::output::Output;
pub(crate) use self::page::{Changes, Page};
pub(crate) use self::report::{event_advice, event_card, event_text};
pub use self::task::TaskResult;
pub(crate) use self::text::{Brief, Parted};
pub use self::worker::WorkerResult;
