//! The `freebuff_*` tools, and the pushes of Tasks' results.

mod calls;
mod pushes;
mod tool;
mod wording;

pub use self::calls::{Call, Interim};
pub use self::pushes::{poll, suspend};
pub use self::tool::{ApplyArguments, DiffArguments, Tool, tools_json};

use store::Log;

use super::Caller;
use crate::Error;
use crate::config::Config;
use crate::tasks::abandon_orphaned_tasks;

/// The caller's configuration, and its log with the Tasks of dead processes ended.
fn open(caller: &Caller) -> Result<(Config, Log), Error> {
    let config = Config::load(&caller.environment())?;
    let log = crate::log::open(&config.plugin_dir)?;
    abandon_orphaned_tasks(&log)?;
    Ok((config, log))
}
