//! The one way to hand a job to a host, which is a process of its own.
//!
//! The caller checks the job, names it, and leaves all that the host needs in a file of the private
//! plugin directory. So no prompt or key is ever on a command line. The host deletes the file as it
//! reads it, and then opens the job's stream, which tells the caller that the job is under way.
//! Whichever of the two deletes the file first decides whether the job runs.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Child, ExitStatus, Stdio};
use std::str::FromStr;
use std::time::Duration;
use std::{fmt, fs, io, thread};

use machine::JobId;
use machine::text::one_line;
use serde::Serialize;
use serde::de::DeserializeOwned;
use store::{Log, PluginDir};

use crate::Error;
use crate::system::wait::Wait;
use crate::trace::OrTrace;

/// How long a host may take to open its stream. It may need a new window first.
const STARTING: Duration = Duration::from_secs(30);
/// A ticket this old was left by a caller that died, for a host that never came.
const EXPIRY: Duration = Duration::from_secs(120);

/// Where a job waits for its host. As an argument it is in hex, which no shell or terminal takes
/// apart.
#[derive(Clone)]
pub(crate) struct Ticket(String);

/// Why a host has not opened its job's stream.
#[derive(Debug, thiserror::Error)]
pub(crate) enum NoHost {
    #[error("{} could not be started: {source}.", .program.display())]
    Spawn { program: PathBuf, source: io::Error },
    #[error(
        "{} could not start the {noun}: {} ({status}).",
        .program.display(),
        one_line(.printed, 300)
    )]
    Exit {
        noun: &'static str,
        program: PathBuf,
        status: ExitStatus,
        printed: String,
    },
    #[error("Its host did not start within {} s.", STARTING.as_secs())]
    Late,
}

/// How a hand-over has ended.
pub(crate) enum HandOver {
    /// The job's stream is in the log.
    Taken,
    /// No host has the job, and none ever will.
    Withdrawn(NoHost),
    /// A host has read the ticket, and may yet open the stream.
    Unknown(NoHost),
}

/// Leaves `work` in a ticket, has `spawn` start `program`, which is the host or opens a window for
/// it, and waits for the stream of `job`. `spawn` is given the program's standard error.
pub(crate) async fn hand_over(
    log: &Log,
    job: &JobId,
    work: &impl Serialize,
    program: &Path,
    spawn: impl FnOnce(&Ticket, Stdio) -> io::Result<Child>,
) -> Result<HandOver, Error> {
    let ticket = Ticket::issue(log.dir(), job, work)?;
    // A window would inherit a pipe, and keep it open for as long as it lives.
    let started = tempfile::tempfile().and_then(|errors| {
        let child = spawn(&ticket, errors.try_clone()?.into())?;
        Ok((reap(child)?, errors))
    });
    let cause = match started {
        Ok((reaper, errors)) => match wait_for_stream(log, job, program, reaper, errors).await? {
            Some(cause) => cause,
            None => return Ok(HandOver::Taken),
        },
        Err(source) => NoHost::Spawn {
            program: program.to_owned(),
            source,
        },
    };
    Ok(match fs::remove_file(&ticket.0) {
        Ok(()) => HandOver::Withdrawn(cause),
        Err(_) => HandOver::Unknown(cause),
    })
}

/// The thread that waits for a program's end.
pub(super) type Reaper = thread::JoinHandle<io::Result<ExitStatus>>;

/// A host runs for as long as its job, and with some settings so does Windows Terminal's opener.
pub(super) fn reap(mut child: Child) -> io::Result<Reaper> {
    let thread = thread::Builder::new().name("reaper".to_owned());
    thread.spawn(move || child.wait())
}

async fn wait_for_stream(
    log: &Log,
    job: &JobId,
    program: &Path,
    reaper: Reaper,
    errors: File,
) -> store::Result<Option<NoHost>> {
    let wait = Wait::up_to(STARTING);
    let mut reaper = Some(reaper);
    loop {
        // In this order, a host that has opened its stream and then failed still counts.
        let ended = reaper.take_if(|reaper| reaper.is_finished());
        if log.job(job)?.is_some() {
            return Ok(None);
        }
        // An opener that has succeeded says nothing of the host in its window.
        if let Some(Ok(Ok(status))) = ended.map(Reaper::join)
            && !status.success()
        {
            return Ok(Some(NoHost::Exit {
                noun: job.noun(),
                program: program.to_owned(),
                status,
                printed: printed(errors)
                    .or_trace("read a program's errors")
                    .unwrap_or_default(),
            }));
        }
        if !wait.again().await {
            return Ok(Some(NoHost::Late));
        }
    }
}

fn printed(mut errors: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    errors.rewind()?;
    errors.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

impl Ticket {
    fn issue(dir: &PluginDir, job: &JobId, work: &impl Serialize) -> store::Result<Self> {
        let path = dir.tickets().join(job.as_str());
        drop_expired(dir);
        let write = || {
            store::create_private_dir(&dir.tickets())?;
            fs::write(&path, serde_json::to_vec(work)?)
        };
        write().map_err(|error| store::Error::io(&path, error))?;
        Ok(Self(path.to_string_lossy().into_owned()))
    }

    /// Reads the ticket and deletes it.
    pub(crate) fn redeem<Work: DeserializeOwned>(&self) -> Result<Work, Error> {
        let read = || -> io::Result<Work> {
            let work = serde_json::from_slice(&fs::read(&self.0)?)?;
            fs::remove_file(&self.0)?;
            Ok(work)
        };
        read().map_err(Error::failed(
            "This is not a ticket that pi-freebuff has left for a host",
        ))
    }
}

/// Deletes the tickets that no host has come for, since they hold prompts and keys.
pub(crate) fn drop_expired(dir: &PluginDir) {
    for ticket in fs::read_dir(dir.tickets()).into_iter().flatten().flatten() {
        let written = ticket.metadata().and_then(|file| file.modified());
        if written.is_ok_and(|at| at.elapsed().is_ok_and(|age| age > EXPIRY)) {
            // The next ticket tries again.
            fs::remove_file(ticket.path()).or_trace("delete an expired ticket");
        }
    }
}

impl fmt::Display for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(&self.0))
    }
}

impl FromStr for Ticket {
    type Err = Box<dyn std::error::Error + Send + Sync>;

    fn from_str(argument: &str) -> Result<Self, Self::Err> {
        Ok(Self(String::from_utf8(hex::decode(argument)?)?))
    }
}
