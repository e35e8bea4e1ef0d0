//! Removes what a Task, a Worker or a capture said and showed from every file of ours.
//!
//! The files go first and the log's streams last, so a run that was cut short can be repeated.

mod reach;

use std::fs;
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use bstr::ByteSlice;
use machine::Code;
use machine::instance::Instance;
use store::Log;

pub(crate) use self::reach::Reach;
use crate::config::Config;
use crate::freebuff::Freebuff;
use crate::jobs::{contents, copies};
use crate::{Error, tasks};

/// How long the owner of an Instance that was ended may take to close its stream.
const CLOSING: Duration = Duration::from_secs(10);

const DAMAGED: &str = "The contents of its snapshots, since another snapshot is damaged and may need them. `log verify` names it";

/// Returns what could not be removed, besides what `reach` knew to be beyond it.
pub(crate) async fn forget(
    reach: &Reach,
    config: &Config,
    log: &Log,
) -> Result<Option<&'static str>, Error> {
    end_instances(reach, log).await?;
    let (dir, jobs) = (log.dir(), reach.jobs());
    for job in &jobs {
        copies::close(log, job)?;
        for folder in [
            dir.archives().join(job.as_str()),
            dir.copies().join(job.as_str()),
        ] {
            absent(&folder, fs::remove_dir_all(&folder))?;
        }
    }
    for worker in &reach.workers {
        let spool = dir.spool(&worker.id);
        absent(&spool, fs::remove_dir_all(&spool))?;
    }
    for dump in Freebuff::of(config)
        .all_dumps()
        .filter(|dump| reach.has_dumped(dump))
    {
        absent(&dump, fs::remove_file(&dump))?;
    }
    for file in [dir.errors(), dir.keeper_log()] {
        absent(&file, drop_lines(&file, &jobs))?;
    }
    let is_freed = contents::forget(log, &jobs)?;

    log.forget(&reach.streams())?;
    log.wipe()?;
    Ok((!is_freed).then_some(DAMAGED))
}

/// An idle freebuff still shows the Task, and its stream is still being written.
async fn end_instances(reach: &Reach, log: &Log) -> Result<(), Error> {
    let is_open = || {
        Ok::<_, Error>(
            log.open_streams::<Instance>()?
                .iter()
                .any(|it| reach.instances.contains(&it.id)),
        )
    };
    let started = Instant::now();
    while is_open()? {
        if started.elapsed() > CLOSING {
            let why = "The process that ran it still has its freebuff, so nothing was removed. End that process first.";
            return Err(Code::TargetBusy.because(why).into());
        }
        tasks::stop(log).await?;
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    Ok(())
}

fn drop_lines(path: &Path, ids: &[machine::JobId]) -> io::Result<()> {
    let old = fs::read(path)?;
    let is_kept = |line: &&[u8]| !ids.iter().any(|id| line.contains_str(id.as_str()));
    let new = old
        .lines_with_terminator()
        .filter(is_kept)
        .collect::<Vec<_>>()
        .concat();
    let draft = path.with_extension("tmp");
    if new == old {
        Ok(())
    } else {
        fs::write(&draft, new).and_then(|()| fs::rename(&draft, path))
    }
}

/// What was never there is as good as removed.
fn absent(path: &Path, removal: io::Result<()>) -> store::Result<()> {
    match removal {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(store::Error::io(path, error)),
        _ => Ok(()),
    }
}
