//! Tasks: their queue, and the host that runs each on an Instance.
//!
//! A [`Request`] is checked, and [`submit`] puts it into the one queue of all processes. A
//! [`Driver`] waits for that Task's turn, and runs it. Any process can [`Watch`] it.

mod driver;
mod dumps;
mod follow_up;
mod hour;
mod instance;
mod lock;
mod lock_state;
mod observe;
mod queue;
mod recovery;
mod request;
mod run;
mod runner;
mod snapshots;
mod stop_requests;
mod task;
mod waiter;
mod watch;

pub use machine::queue::{Place, WaitingFor};

pub use self::driver::{Driver, stop};
pub use self::lock_state::LockState;
pub use self::observe::{Captured, Sighting, capture, probe};
pub(crate) use self::queue::Queue;
pub use self::recovery::abandon_orphaned_tasks;
pub(crate) use self::recovery::end_orphans_in;
pub(crate) use self::request::NewTask;
pub use self::request::{Request, RunOptions, check_halt};
pub(crate) use self::runner::{MOST_WAITING, TaskRunner};
pub use self::task::{Handle, HostedTask, submit};
pub use self::watch::Watch;
pub(crate) use crate::freebuff::running_instance;
