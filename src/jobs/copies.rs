//! The private copies that isolated jobs work in. The log says whose work still waits in them.

use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};
use std::time::Duration;

use machine::files::{SnapshotId, list};
use machine::{Code, JobId};
use store::{Job, Log, Note, PluginDir, WaitingCopy};

use super::{read, running, work};
use crate::Error;
use crate::config::Config;
use crate::files::{Contents, Snapshotter, canonical, copy, remove_folder};
use crate::system::Environment;
use crate::trace::OrTrace;

/// A copy is made before the log has its Worker, so one this young may be about to be used.
const YOUNG: Duration = Duration::from_secs(3600);

const LACKING: &str = "The copy lacks these ignored folders and large files. \
                       The setting copyIgnored names those to bring along";

/// Where a job's copy of `target` goes. It keeps the Target's name, which agents show and go by.
pub fn place(dir: &PluginDir, job: &JobId, target: &Path) -> PathBuf {
    canonical(&dir.copies())
        .join(job.as_str())
        .join(target.file_name().unwrap_or_default())
}

/// Gives a job its copy of `target` at `path`, and returns a warning if that lacks anything.
///
/// A copy that still has waiting work is used as it is. Any other is made from `snapshot`, or else
/// from the Target as it is now.
pub fn open(
    log: &Log,
    config: &Config,
    job: &JobId,
    target: &Path,
    path: &Path,
    snapshot: Option<&SnapshotId>,
) -> Result<Option<String>, Error> {
    let made = match waiting_in(log, path)?.first() {
        Some(earlier) if path.is_dir() => copy::Made {
            bytes: earlier.bytes,
            lacking: Vec::new(),
        },
        _ => {
            let mut snapshotter = Snapshotter::new(log.dir(), target, job, &config.environment)?;
            snapshotter.leave_out_ignored_folders();
            copy::make(&mut snapshotter, snapshot, path, &config.copy_ignored)?
        }
    };
    log.note(&Note::CopyOpened(WaitingCopy {
        task_id: job.clone(),
        path: path.to_owned(),
        target: target.to_owned(),
        bytes: made.bytes,
    }))?;
    Ok((!made.lacking.is_empty()).then(|| list(LACKING, &made.lacking)))
}

/// The snapshot from which to make a copy for a follow-up to `earlier`. There is none if the Target
/// has all the earlier work, so that the follow-up can go on from there.
pub(crate) fn snapshot_to_follow(
    log: &Log,
    earlier: &Job,
    environment: &Environment,
) -> Result<Option<SnapshotId>, Error> {
    let Some(path) = earlier.copy() else {
        return Ok(None);
    };
    let is_waiting = !waiting_in(log, path)?.is_empty();
    if !is_waiting && earlier.was_applied {
        return Ok(None);
    }
    let work = work(log, earlier, environment)?;
    if !is_waiting && work.changes.is_empty() {
        return Ok(None);
    }
    if !Contents::open(log.dir())?.reading()?.is_held(&work.last)? {
        let why = format!(
            "{earlier} was discarded, and its snapshots have since been thinned or pruned, so its \
             copy can't be made again. Start a new Task."
        );
        return Err(Code::NoCopy.because(why).into());
    }
    Ok(Some(work.last))
}

/// Ends a job's wait, and says whether it was waiting. The copy goes with the last job in it.
pub(crate) fn close(log: &Log, job: &JobId) -> store::Result<bool> {
    let copies = log.facts()?.copies;
    let Some(closed) = copies.iter().find(|copy| copy.task_id == *job) else {
        return Ok(false);
    };
    log.note(&Note::CopyClosed(job.clone()))?;
    // A log that was moved or copied names the copies of another plugin directory.
    let our_copies = canonical(&log.dir().copies());
    if closed.path.starts_with(our_copies) && waiting_in(log, &closed.path)?.is_empty() {
        // On Windows a program in it can keep it for now. `log prune` tries again.
        copy::remove(&closed.path).or_trace("remove a copy");
    }
    Ok(true)
}

/// Lets go of the copy of an ended job that has left nothing in it.
pub(crate) fn close_if_unused(log: &Log, id: &JobId) -> store::Result<()> {
    let Some(job) = log.job(id)? else {
        return Ok(());
    };
    let is_unused = match job.work() {
        Some(work) => {
            work.changes.is_empty() && work.unprotected.is_empty() && work.warnings.is_empty()
        }
        None => !job.has_snapshots(),
    };
    // A follow-up stays for as long as the Tasks before it, since applying it applies them.
    if is_unused && waiting_with(log, &job)? == [job.id()] {
        close(log, id)?;
    }
    Ok(())
}

/// Gives up an ended job's work, with that of the other jobs in its copy, and returns their ids.
pub(crate) fn discard(
    log: &Log,
    job: &Job,
    environment: &Environment,
) -> Result<Vec<JobId>, Error> {
    if job.has_ended() && job.copy().is_some() {
        // Work that has no last snapshot yet gets one, so that `apply` can still fetch it. A
        // refusal means that there is nothing to fetch.
        match work(log, job, environment) {
            Ok(_) | Err(Error::Refused(_)) => {}
            Err(error) => return Err(error),
        }
    }
    let ids = waiting_with(log, job)?;
    if ids.is_empty() {
        let why =
            format!("{job} has no copy that waits. `pi-freebuff status` lists those that do.");
        return Err(Code::NoCopy.because(why).into());
    }
    let running = running(log)?;
    if let Some(id) = ids.iter().find(|id| running.contains(id)) {
        let why = format!("{id} is still running in that copy. End it first.");
        return Err(Code::TargetBusy.because(why).into());
    }
    for id in &ids {
        close(log, id)?;
    }
    Ok(ids)
}

/// Removes the copies that no job waits in or runs in.
pub(crate) fn sweep(log: &Log) -> store::Result<()> {
    // The folders are listed first, so that the log is at least as new as the list.
    let listing = fs::read_dir(log.dir().copies()).into_iter().flatten();
    let folders: Vec<_> = listing.flatten().collect();
    let running = running(log)?;
    let waiting = log.facts()?.copies;

    for folder in folders {
        // A folder has the name of the first job in it.
        let name = folder.file_name();
        let is_running = running.iter().any(|job| name == job.as_str());
        let is_waiting = waiting.iter().any(|copy| {
            name == copy.task_id.as_str()
                || copy.path.parent().and_then(Path::file_name) == Some(&name)
        });
        if !is_running && !is_waiting && !is_young(&folder) {
            // The next sweep tries again.
            remove_folder(&folder.path()).or_trace("remove a stray copy");
        }
    }
    Ok(())
}

fn is_young(folder: &DirEntry) -> bool {
    let modified = folder.metadata().and_then(|folder| folder.modified());
    modified.is_ok_and(|at| at.elapsed().is_ok_and(|age| age < YOUNG))
}

/// The jobs that worked in `job`'s copy before it and still wait, newest first.
pub(super) fn waiting_before(log: &Log, job: &Job) -> Result<Vec<Job>, Error> {
    let ids = waiting_with(log, job)?;
    let own_place = ids.iter().position(|id| *id == job.id()).unwrap_or(0);
    ids[..own_place]
        .iter()
        .rev()
        .map(|id| read(log, id))
        .collect()
}

/// The jobs whose work waits in `job`'s copy, oldest first.
fn waiting_with(log: &Log, job: &Job) -> store::Result<Vec<JobId>> {
    let Some(path) = job.copy() else {
        return Ok(Vec::new());
    };
    let waiting = waiting_in(log, path)?;
    Ok(waiting.into_iter().map(|copy| copy.task_id).collect())
}

fn waiting_in(log: &Log, path: &Path) -> store::Result<Vec<WaitingCopy>> {
    let mut copies = log.facts()?.copies;
    copies.retain(|copy| copy.path == path);
    Ok(copies)
}
