//! The operating system: terminals, processes and the clock. It knows nothing of Tasks or Workers.

pub mod person;
pub mod processes;

pub(crate) mod console;
pub(crate) mod orphans;
pub(crate) mod platform;
pub(crate) mod pty;
pub(crate) mod recorder;
pub(crate) mod shell;
pub(crate) mod typing;
pub(crate) mod wait;

mod environment;

pub use self::console::ConsoleError;
pub use self::environment::Environment;
pub use self::pty::SpawnError;
