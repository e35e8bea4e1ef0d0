//! Everything that pi-freebuff decides, as pure functions of what it was told.
//!
//! Nothing here reads a clock, a file or a process. A host feeds a [`Machine`] stamped inputs and
//! carries out its decisions; replay feeds it the same inputs from the log. Start with [`task`].

pub mod chat;
pub mod evidence;
pub mod file_call;
pub mod files;
pub mod instance;
pub mod mask;
pub mod queue;
pub mod screen;
pub mod secrets;
pub mod task;
pub mod text;
pub mod worker;

mod event;
mod ids;
mod job;
mod key;
mod outcome;
mod policy;
mod prompt;
mod spelling;
mod terminal;
mod time;
mod watcher;
mod wording;

pub use event::{
    Action, Decision, Event, Frame, HasTerminal, Machine, Origin, Outbox, Stamped, Stimulus,
};
pub use ids::{BadId, Id, Pid, Process};
pub use job::JobId;
pub use key::Key;
pub use outcome::{
    Code, Crash, DriverError, NoAnswer, Outcome, OutcomeKind, Phase, PhaseSource, Refusal, Verdict,
};
pub use policy::{Policy, RunIn, Timings, Watchdog};
pub use prompt::{Paste, Prompt};
pub use spelling::Spelling;
pub use terminal::{COLUMNS, Decoder, Keyframe, ROWS, Terminal};
pub use time::Millis;
pub use vt100;

// The machines name each other's streams. With the names here, none has to import another for that.

/// The name of a Task.
pub type TaskId = Id<task::Task>;
/// The name of an Instance.
pub type InstanceId = Id<instance::Instance>;
/// The name of a Worker.
pub type WorkerId = Id<worker::Worker>;
/// The name of one of freebuff's chats, which is also the name of its folder.
pub type ChatId = Id<chat::ChatLine>;

/// Property tests try the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..Default::default()
    }
}
