//! Everything that touches the outside world. It tells the machines what happens and does what
//! they decide, and has no policy of its own.
//!
//! [`submit`] checks a request and queues a Task. A [`Driver`] runs such Tasks, one at a time.

pub mod processes;

mod changes;
mod chat_tail;
mod console;
mod driver;
mod freebuff;
mod instance;
mod launch;
mod lock;
mod observe;
pub(crate) mod platform;
mod pty;
mod recorder;
mod recovery;
mod run;
mod target;
mod task;
pub(crate) mod worker;

pub use self::driver::Driver;
pub use self::freebuff::{Freebuff, LiveRecord};
pub use self::launch::find_freebuff;
pub use self::lock::LockState;
pub use self::observe::{Captured, Sighting, capture, probe};
pub(crate) use self::recorder::new_id;
pub use self::recovery::{abandon_orphaned_tasks, adopt_orphaned_workers, stop};
pub(crate) use self::target::git_root;
pub use self::task::{Handle, LiveTask, Order, Request, check_halt, find_task, submit};

/// Why something that a caller asked for was not done.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The caller, or the state of the machine, must change first.
    #[error(transparent)]
    Refused(#[from] machine::Refusal),
    /// freebuff, or the person's terminal, could not be set up.
    #[error("{0}")]
    Setup(String),
    /// The log can't be used.
    #[error(transparent)]
    Log(#[from] store::Error),
}

/// Keeps the panics that the emulator recovers from off standard error.
pub fn hush_emulator_panics() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !panic.location().is_some_and(|location| location.file().contains("vt100")) {
            report(panic);
        }
    }));
}
