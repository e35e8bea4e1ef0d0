//! `forget`: removes what a Task, a Worker or a capture said and showed from every file of ours.
//!
//! The files go first and the log's streams last, so a run that was cut short can be repeated.

mod reach;

use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use bstr::ByteSlice;
use machine::instance::Instance;
use machine::{Code, JobId, Refusal};
use serde::Serialize;

use self::reach::Reach;
use super::Ops;
use crate::Error;
use crate::files::{PastBudget, remove_folder};
use crate::freebuff::Freebuff;
use crate::jobs::{contents, copies};
use crate::system::person::Question;
use crate::system::wait::Wait;

/// How long the owner of an Instance that was ended may take to close its stream.
const CLOSING: Duration = Duration::from_secs(10);

const DAMAGED: &str = "The contents of its snapshots, since another snapshot is damaged and may \
                       need them. `log verify` names it";
const STILL_SHOWN: &str = "The process that ran it still has its freebuff, so nothing was \
                           removed. End that process first.";

/// What a `forget` has done. All lists are empty if it had been done before.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Forgotten {
    /// The ids of the jobs, or that of a capture with no turn.
    pub(crate) forgotten: Vec<String>,
    /// The lost work of which they had the last copy.
    pub(crate) lost_for_good: Vec<String>,
    /// The other jobs whose snapshots hold text that they wrote, or work that they lost.
    pub(crate) still_held_by: Vec<JobId>,
    /// The other places where its text may still be.
    pub(crate) unreachable: Vec<String>,
}

impl Ops {
    /// `name` is that of a job, or the id of a capture. Unless `is_confirmed`, the person is asked.
    pub(crate) async fn forget(&self, name: &str, is_confirmed: bool) -> Result<Forgotten, Error> {
        if self.log.has_forgotten(name) {
            // The earlier run may have been cut short before this.
            self.log.wipe()?;
            return Ok(Forgotten::default());
        }

        let mut reach = Reach::of(name, self)?;
        if !is_confirmed {
            let shown = reach.to_string();
            self.confirm(&shown)?;
            // The person may have taken minutes, and has agreed only to what they read.
            reach = Reach::of(name, self)?;
            if reach.to_string() != shown {
                let why = "That has changed meanwhile, so nothing was removed. Try again.";
                return Err(Code::Unconfirmed.because(why).into());
            }
        }

        self.end_instances(&reach).await?;
        let jobs = reach.jobs();
        self.remove_files(&reach, &jobs)?;
        if !contents::forget(&self.log, &jobs)? {
            reach.beyond.push(DAMAGED.to_owned());
        }
        self.log.forget(&reach.streams())?;
        self.log.wipe()?;

        let mut forgotten: Vec<_> = jobs.into_iter().map(String::from).collect();
        if forgotten.is_empty() {
            forgotten.push(name.to_owned());
        }
        Ok(Forgotten {
            forgotten,
            lost_for_good: reach.traces.last_copies.into_iter().collect(),
            still_held_by: reach.traces.held_by.into_iter().collect(),
            unreachable: reach.beyond,
        })
    }

    fn confirm(&self, facts: &str) -> Result<(), Refusal> {
        let question = Question {
            facts,
            question: "Forget that?",
            if_unanswered: None,
        };
        match self.context.person.ask(&question) {
            Some(true) => Ok(()),
            Some(false) => Err(Code::Declined.because("Nothing was removed.")),
            None => {
                let why = format!("{facts}\nNothing was removed. To go ahead, add --yes.");
                Err(Code::Unconfirmed.because(why))
            }
        }
    }

    /// An idle freebuff still shows the Task, and its stream is still being written.
    async fn end_instances(&self, reach: &Reach) -> Result<(), Error> {
        let wait = Wait::up_to(CLOSING);
        loop {
            let open = self.log.open_streams::<Instance>()?;
            if !open.iter().any(|open| reach.instances.contains(&open.id)) {
                return Ok(());
            }
            self.stop().await?;
            if !wait.again().await {
                return Err(Code::TargetBusy.because(STILL_SHOWN).into());
            }
        }
    }

    /// Removes all but the contents of snapshots and the log itself.
    fn remove_files(&self, reach: &Reach, jobs: &[JobId]) -> store::Result<()> {
        let dir = self.log.dir();
        for job in jobs {
            copies::close(&self.log, job)?;
            let mut folders = vec![dir.archives().join(job.as_str())];
            if let JobId::Worker(worker) = job {
                folders.push(dir.spool(worker));
            }
            for folder in folders {
                unless_absent(&folder, remove_folder(&folder))?;
            }
        }
        copies::remove_closed(&self.log, jobs)?;
        for target in reach.targets() {
            unless_absent(&dir.past_budget(), PastBudget::forget(dir, target))?;
        }
        for dump in Freebuff::of(&self.config).all_dumps() {
            if reach.has_dumped(&dump) {
                unless_absent(&dump, fs::remove_file(&dump))?;
            }
        }
        for file in [dir.errors(), dir.keeper_log()] {
            unless_absent(&file, drop_lines(&file, jobs))?;
        }
        Ok(())
    }
}

/// Rewrites a file without the lines that name one of `jobs`.
fn drop_lines(path: &Path, jobs: &[JobId]) -> io::Result<()> {
    let old = fs::read(path)?;
    let is_kept = |line: &&[u8]| !jobs.iter().any(|job| line.contains_str(job.as_str()));
    let kept: Vec<_> = old.lines_with_terminator().filter(is_kept).collect();
    let new = kept.concat();
    if new != old {
        let draft = path.with_extension("tmp");
        fs::write(&draft, new)?;
        fs::rename(&draft, path)?;
    }
    Ok(())
}

/// What was never there is as good as removed.
fn unless_absent(path: &Path, removal: io::Result<()>) -> store::Result<()> {
    match removal {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(store::Error::io(path, error)),
        _ => Ok(()),
    }
}
