//! The tools and pushes of the OMP extension. The TypeScript in `extension/` only forwards calls to
//! an [`Extension`], through the addon, and shows the results.

pub mod tasks;
pub mod workers;

mod delivery;
mod files;
mod message;
mod permission;
mod schema;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use serde::Deserialize;
use store::Log;

use self::delivery::Deliveries;
pub use self::delivery::News;
pub use self::message::Message;
use self::permission::Permissions;
use crate::Error;
use crate::config::Config;
use crate::system::Environment;
use crate::tasks::TaskRunner;
use crate::workers::agent::LastPosted;

/// What one OMP process keeps between calls. All of its sessions share it.
#[derive(Default)]
pub struct Extension {
    runner: Arc<TaskRunner>,
    /// The results of Tasks.
    results: Deliveries,
    /// The key events of Workers.
    events: Deliveries,
    /// If this process is a Worker's agent.
    posted: Mutex<Option<LastPosted>>,
    log: Mutex<Option<Log>>,
}

impl Extension {
    /// `listener` is called, on any thread, whenever a session may have something new to show.
    pub fn listen(&self, listener: impl Fn() + Send + 'static) {
        self.runner.listen(listener);
    }

    /// Drops the waiting Tasks of sessions that are closing.
    pub fn leave(&self, sessions: &[String]) {
        self.runner.leave(sessions);
    }

    /// Ends this process's Tasks and its Instance, and returns in time for OMP's exit.
    pub fn shutdown(&self) {
        self.runner.shutdown();
    }

    /// The caller's configuration and log. Polls are frequent, so one connection is kept.
    fn open(&self, caller: &Caller) -> Result<(Config, Log), Error> {
        let config = Config::load(&caller.environment())?;
        let mut kept = self.log.lock().unwrap_or_else(PoisonError::into_inner);
        let log = match kept.take().filter(|log| *log.dir() == config.plugin_dir) {
            Some(log) => log,
            None => crate::log::open(&config.plugin_dir)?,
        };
        Ok((config, kept.insert(log).clone()))
    }
}

/// The session that a call comes from, as it is at that moment.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Caller {
    session: String,
    /// Its directory.
    pub cwd: PathBuf,
    env: BTreeMap<String, String>,
    /// Whether a person is there. If not, OMP also exits without waiting for a push.
    pub attended: bool,
    /// They only come with a call of a tool.
    #[serde(default)]
    permissions: Permissions,
    /// The `pi-freebuff` binary that came with the addon.
    pub cli: PathBuf,
}

impl Caller {
    /// Its variables.
    pub fn environment(&self) -> Environment {
        self.env.iter().collect()
    }
}

/// Why OMP aborted a call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Abort {
    /// The person pressed Esc.
    Esc,
    /// The person typed a message, which must not wait for the call.
    Steered,
}
