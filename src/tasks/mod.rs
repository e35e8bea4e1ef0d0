//! Tasks: their queue, and the host that runs each on an Instance.
//!
//! [`submit`] checks a request and puts a Task into the one queue of all processes. A [`Driver`] waits
//! for that Task's turn, and runs it. Any process can [`look`] at a Task, [`wait`] for it and [`cancel`] it.

pub(crate) mod terms;

mod driver;
mod dumps;
mod hour;
mod instance;
mod lock;
mod lock_state;
mod observe;
mod queue;
mod recovery;
mod remote;
mod report;
mod run;
mod runner;
mod snapshots;
mod status;
mod stop_requests;
mod task;
mod waiter;

pub use machine::queue::{Place, WaitingFor};

pub use self::driver::Driver;
pub use self::lock_state::LockState;
pub use self::observe::{Captured, Sighting, capture, probe};
pub(crate) use self::queue::Queue;
pub(crate) use self::recovery::end_orphans_in;
pub use self::recovery::{abandon_orphaned_tasks, stop};
pub(crate) use self::remote::newest_in;
pub use self::remote::{cancel, find_task, look, wait};
pub use self::report::Report;
pub(crate) use self::runner::{Entry, MOST_WAITING, TaskRunner};
pub use self::status::Status;
pub use self::task::{Handle, HostedTask, Request, check_halt, submit};
pub(crate) use crate::freebuff::running_instance;
