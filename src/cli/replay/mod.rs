//! `replay`.

mod replayed;
mod table;

use std::path::PathBuf;
use std::sync::Arc;

use indicatif::{ParallelProgressIterator, ProgressBar, ProgressFinish};
use machine::screen::Signatures;
use machine::task::Task;
use machine::worker::Worker;
use machine::{Code, JobId};
use rayon::prelude::*;
use replay::{Recording, WhatIf};
use store::{Log, StreamName};

use self::replayed::Replayed;
use self::table::{Attempt, tabulate};
use super::{Front, Reply};
use crate::Error;
use crate::ops::Context;

#[derive(clap::Args, Default)]
pub(super) struct Arguments {
    /// Tasks, or exported ones
    #[arg(value_name = "TASK|FILE")]
    subjects: Vec<String>,
    /// Every Task and Worker in the log
    #[arg(long, conflicts_with = "subjects")]
    all: bool,
    /// Try another setting, such as watchdog.freezeMs=30000
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Try this repair of the wording that freebuff is known by
    #[arg(long, value_name = "FILE")]
    signatures: Option<PathBuf>,
}

pub(super) fn replay(arguments: &Arguments, front: &Front) -> Result<Reply, Error> {
    let context = &front.context;
    let what_if = arguments.what_if(context)?;
    let named = |name: Option<&str>| {
        let subject = context.subject(name)?;
        one(|| subject.recording(), &what_if)
    };
    let bar = |length: usize| {
        let bar = front.progress(ProgressBar::new(length as u64));
        bar.with_finish(ProgressFinish::AndClear)
    };

    let attempts = match arguments.subjects.as_slice() {
        [] if arguments.all => {
            let log = context.open()?.log;
            let jobs = all_jobs(&log, &what_if)?;
            // One connection serves a single reader at a time, so each thread tries for its own.
            let connect = || crate::log::open(log.dir()).unwrap_or_else(|_| log.clone());
            let attempt = |log: &mut Log, job: &JobId| Attempt {
                name: job.to_string(),
                result: one(
                    || Ok(Recording::from_log(log, StreamName::of_job(job))),
                    &what_if,
                ),
            };
            let each = jobs.par_iter().progress_with(bar(jobs.len()));
            each.map_init(connect, attempt).collect()
        }
        [] | [_] => {
            let replayed = named(arguments.subjects.first().map(String::as_str))?;
            return Ok(Reply::new(&replayed, &replayed).passed(replayed.reproduced));
        }
        names => {
            let attempt = |name: &String| Attempt {
                name: name.clone(),
                result: named(Some(name)),
            };
            let each = names.par_iter().progress_with(bar(names.len()));
            each.map(attempt).collect()
        }
    };
    Ok(tabulate(attempts))
}

impl Arguments {
    fn what_if(&self, context: &Context) -> Result<WhatIf, Error> {
        let mut what_if = WhatIf::default();
        for setting in &self.set {
            what_if.set(setting)?;
        }
        if let Some(path) = &self.signatures {
            let signatures = Signatures::overridden_by(&context.read_file(path)?);
            what_if.signatures = Some(Arc::new(signatures.map_err(Error::bad_file(path))?));
        }
        Ok(what_if)
    }
}

/// The Tasks and then the Workers, each oldest first. Only a Task has a policy to change.
fn all_jobs(log: &Log, what_if: &WhatIf) -> store::Result<Vec<JobId>> {
    let tasks = log.ids::<Task>("", usize::MAX)?.into_iter();
    let mut jobs: Vec<_> = tasks.rev().map(JobId::Task).collect();
    if what_if.is_empty() {
        let workers = log.ids::<Worker>("", usize::MAX)?.into_iter();
        jobs.extend(workers.rev().map(JobId::Worker));
    }
    Ok(jobs)
}

/// Replays a job's own stream, and then that of its files.
fn one(open: impl Fn() -> Result<Recording, Error>, what_if: &WhatIf) -> Result<Replayed, Error> {
    let recording = open()?;
    let mut replayed = if !recording.is_of::<Worker>() {
        Replayed::of_task(what_if.replay(recording)?)
    } else if what_if.is_empty() {
        Replayed::of_worker(replay::compare(recording, |_| {})?)
    } else {
        let why = "--set and --signatures are for Tasks. A Worker has no policy.";
        return Err(Code::BadConfig.because(why).into());
    };
    if let Some(files) = open()?.into_files()? {
        replayed.add_files(replay::compare(files, |_| {})?);
    }
    Ok(replayed)
}
