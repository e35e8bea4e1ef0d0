//! freebuff as a program: its folders, its chat logs, how it is started, and its recorded versions.

pub(crate) mod corpus;
pub(crate) mod running_instance;

mod batch_file;
mod chat_tail;
mod dir;
mod hour;
mod launch;
mod update;
mod workspace;

pub use self::batch_file::BatchFileError;
pub(crate) use self::chat_tail::{ChatTail, Logged};
pub use self::corpus::Coverage;
pub use self::dir::Freebuff;
pub(crate) use self::dir::{ChatDir, modified};
pub use self::hour::LiveRecord;
pub(crate) use self::hour::{HOLD_PID, hold_pid, outlast};
pub(crate) use self::launch::{COMMAND_BROKER, Launch};
pub use self::launch::{LaunchError, find_freebuff};
pub use self::workspace::MountError;
