//! The OMP extension. The TypeScript in `extension/` only forwards to [`addon`] and shows results.

pub mod addon;

mod delivery;
mod hub;
mod schema;
mod tools;
mod wording;
mod workers;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

pub use self::schema::tools_json;
pub use self::workers::worker_tools_json;
use crate::Environment;
use crate::config::Config;
use crate::host::Error;

/// The session that a call comes from, as it is at that moment.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Caller {
    session: String,
    cwd: PathBuf,
    env: BTreeMap<String, String>,
    /// Whether a person is there. If not, the host also exits without waiting for a push.
    attended: bool,
    /// The `pi-freebuff` binary that came with the addon.
    cli: PathBuf,
}

impl Caller {
    fn environment(&self) -> Environment {
        self.env.iter().collect()
    }

    fn open(&self) -> Result<(Config, store::Log), Error> {
        let config = Config::load(&self.environment())?;
        let log = store::Log::open(&config.plugin_dir)?;
        crate::host::abandon_orphaned_tasks(&log)?;
        Ok((config, log))
    }
}
