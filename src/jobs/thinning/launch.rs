//! Thinning runs in a process of its own, which nobody waits for and which ends with its work.

use std::fs::File;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use store::{Lease, Leased, Log, PluginDir};

use super::age_cutoff;
use crate::Error;
use crate::config::{Config, Keeping};
use crate::files::{self, Contents, StorageError};
use crate::freebuff::modified;
use crate::jobs::ticket::reap;
use crate::system::wait::Wait;
use crate::system::{Environment, platform};
use crate::trace::OrTrace;

/// The hidden command that does it. It takes the plugin directory, the days and the bytes.
pub(crate) const COMMAND: &str = "thin";

/// The longest wait for an earlier such process. The next job starts another.
const PATIENCE: Duration = Duration::from_secs(600);
/// How long a measurement of the kept repositories counts.
const MEASURED_FOR: Duration = Duration::from_secs(600);

/// Starts that process if there may be work for it. This never waits for another process.
pub(crate) fn start_if_due(config: &Config) {
    let dir = &config.plugin_dir;
    let Some(program) = &config.cli else {
        return;
    };
    if is_due(dir, config.keep).or_trace("look whether thinning is due") != Some(true) {
        return;
    }
    let Keeping { whole_days, bytes } = config.keep;
    let mut command = Command::new(program);
    command.arg(COMMAND).arg(&dir.0);
    command.args([whole_days.to_string(), bytes.to_string()]);
    // Windows doesn't let a folder be deleted while it is a process's current one.
    command.current_dir(program.parent().unwrap_or(&dir.0));
    command.env_clear().envs(config.environment.iter());
    command.stdin(Stdio::null());
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let started = platform::spawn_detached(&mut command).and_then(reap);
    started.or_trace("start thinning");
}

fn is_due(dir: &PluginDir, keeping: Keeping) -> Result<bool, files::Error> {
    if !dir.contents().exists() {
        return Ok(false);
    }
    let look = || {
        let mut contents = Contents::open_with_patience(dir, Duration::ZERO)?;
        Ok(Contents::size(dir) > keeping.bytes
            || are_repositories_unmeasured(dir)
            || contents.has_thinnable_from(age_cutoff(keeping))?
            || contents.has_backlog()?)
    };
    match look() {
        // The process can wait for a look of its own.
        Err(files::Error::Storage {
            source: StorageError::Locked,
            ..
        }) => Ok(true),
        is_due => is_due,
    }
}

/// The kept repositories grow without our doing, when git lets go of a file that they share. To
/// measure them takes too long for the end of a job, so the process does that from time to time.
fn are_repositories_unmeasured(dir: &PluginDir) -> bool {
    let last = modified(&measured_at(dir)).or_else(|| modified(&dir.repositories()));
    last.is_some_and(|last| !last.elapsed().is_ok_and(|age| age < MEASURED_FOR))
}

/// An empty file, whose time says when the process last ran.
fn measured_at(dir: &PluginDir) -> PathBuf {
    dir.repositories().join("measured")
}

/// All that the process does.
pub(crate) fn serve(
    dir: &PluginDir,
    keeping: Keeping,
    environment: &Environment,
) -> Result<(), Error> {
    // Opening the log would make a directory again that has just been removed.
    if !dir.contents().exists() {
        return Ok(());
    }
    let log = crate::log::open(dir)?;
    let Some(_turn) = wait_for_turn(&log)? else {
        return Ok(());
    };
    if dir.repositories().exists() {
        let noted =
            File::create(measured_at(dir)).and_then(|file| file.set_modified(SystemTime::now()));
        noted.or_trace("note the time of thinning");
    }
    super::thin(&log, keeping, environment)
}

/// One process thins, and one more may wait, since the first may have missed the latest job.
fn wait_for_turn(log: &Log) -> store::Result<Option<Lease>> {
    let wait = Wait::up_to(PATIENCE);
    let Some(_next) = log.lease(Leased::NextThinning)? else {
        return Ok(None);
    };
    loop {
        let turn = log.lease(Leased::Thinning)?;
        if turn.is_some() || !wait.again_blocking() {
            return Ok(turn);
        }
    }
}
