//! One model of a job's result, as text, JSON and HTML.
//!
//! A [`TaskResult`] or a [`WorkerResult`] is the model, and its JSON is its `Serialize`. Beside its
//! fields it lists its `Fact`s, and all text and the page are laid out from that list:
//!
//! | Form | Shown by | Laid out in |
//! |---|---|---|
//! | A brief | `run`, `wait`, `cancel`, the tools and the pushes | `text.rs` |
//! | A `FullResult`, with the steps | `show` | `text.rs` |
//! | The same, with the terminal | `export --html` | `page/` |
//!
//! So a new field is one edit, in `task.rs`, `worker.rs`, `files.rs` or `evidence.rs`,
//! and every front shows it.

mod advice;
mod applied;
mod branched;
mod evidence;
mod fact;
mod failure;
mod files;
mod full;
mod list;
mod old_archive;
mod original;
mod page;

mod report;
mod task;
mod text;
mod worker;

pub(crate) use self::advice::{Reader, after_branch_conflict, after_conflict};
pub(crate) use self::applied::omissions;
pub(crate) use self::branched::discarded;
pub(crate) use self::failure::Failure;
pub(crate) use self::files::lost_for_good;
pub(crate) use self::full::FullResult;
pub(crate) use self::list::{Listed, listing};
pub(crate) use self::old_archive::OldResult;
pub(crate) use self::page::write_page;
pub(crate) use self::report::event_text;
pub(crate) use self::task::Started;
pub use self::task::TaskResult;
pub(crate) use self::text::Brief;
pub use self::worker::WorkerResult;
