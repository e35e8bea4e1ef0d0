//! The one way in which this crate opens the log.

use machine::{Code, JobId, Refusal};
use store::{Log, OlderJob, Opened, PluginDir};

use crate::Error;
use crate::system::processes;

/// Opens the log in `dir`. It is made if it is missing, and migrated if it is of an older format.
///
/// While an older release is running a job in it, the call is refused and nothing is changed.
pub fn open(dir: &PluginDir) -> Result<Log, Error> {
    match Log::open_or_migrate(dir, processes::is_alive)? {
        Opened::Current(log) => Ok(log),
        Opened::InUse(jobs) => Err(refusal(&jobs).into()),
    }
}

fn refusal(jobs: &[OlderJob]) -> Refusal {
    let steps: Vec<String> = jobs.iter().map(way_out).collect();
    Code::OlderRelease.because(format!(
        "An older pi-freebuff is still at work in the log, so this one has changed nothing.\n{}\n\
         Then try again, and restart any OMP that was running before the update.",
        steps.join("\n")
    ))
}

/// A Task ends by itself. A Worker lasts until it is closed, and outlives its controller's OMP.
fn way_out(OlderJob { id, writer }: &OlderJob) -> String {
    match id {
        JobId::Task(_) => format!("  Wait for Task {id} to end, or end its process, pid {writer}."),
        JobId::Worker(_) => {
            format!(
                "  Close Worker {id} in the session that has it, or end its host, pid {writer}."
            )
        }
    }
}
