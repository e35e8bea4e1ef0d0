//! `show` and `screen`, for a job of the log and for an exported one.

use std::fs::File;
use std::path::{Path, PathBuf};

use machine::screen::{Level, Screen};
use machine::task::{Action, Task, TaskId};
use machine::worker::{Worker, WorkerId};
use machine::{Event, JobId, Millis};
use replay::{FilesTimeline, Narrated, Player, Recording, worker_steps};
use serde::Serialize;
use store::{Agent, Job, OldArchive, StreamName};

use super::{Context, Ops};
use crate::jobs::Detail;
use crate::view::{FullResult, OldResult};
use crate::{Error, jobs};

/// What a command that reads a record was given.
pub(crate) enum Subject {
    Job(Box<Ops>, JobId),
    /// It needs no settings and no log. The second path is the file as it was named.
    Export(PathBuf, String),
    /// The TypeScript extension left only its archive.
    OldArchive(Box<Ops>, OldArchive),
}

/// What `show` gives.
pub(crate) enum Shown {
    Full(Box<FullResult>),
    Old(Box<OldResult>),
}

/// A job's screen at one time.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Screenshot {
    #[serde(flatten)]
    pub(crate) of: Terminal,
    pub(crate) at_ms: Millis,
    pub(crate) text: String,
}

/// Whose screen it is. Only freebuff's have names.
#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub(crate) enum Terminal {
    Task {
        task_id: TaskId,
        screen: Screen,
        level: Level,
    },
    Worker {
        worker_id: WorkerId,
    },
}

impl Context {
    /// The file that `name` is, or else the job. With no name it is the newest Task.
    pub(crate) fn subject(&self, name: Option<&str>) -> Result<Subject, Error> {
        if let Some(name) = name {
            let path = self.directory.join(name);
            if name.contains(['.', '/', '\\']) || path.is_file() {
                return Ok(Subject::Export(path, name.to_owned()));
            }
        }
        let ops = Box::new(self.open()?);
        let unknown = match ops.find_job(name) {
            Ok(id) => return Ok(Subject::Job(ops, id)),
            Err(error @ Error::Refused(_)) => error,
            Err(error) => return Err(error),
        };
        let archive = match name {
            Some(name) => ops.lookup().old_archive(name)?,
            None => ops.log.old_archives()?.into_iter().next(),
        };
        Ok(Subject::OldArchive(ops, archive.ok_or(unknown)?))
    }
}

impl Subject {
    /// Opens its stream from the start.
    pub(crate) fn recording(&self) -> Result<Recording, Error> {
        match self {
            Self::Job(ops, id) => Ok(Recording::from_log(&ops.log, StreamName::of_job(id))),
            Self::Export(path, name) => {
                let file = File::open(path).map_err(Error::bad_file(Path::new(name)))?;
                Ok(Recording::from_export(name.clone(), file)?)
            }
            Self::OldArchive(_, archive) => Err(Error::NotReplayable(archive.id.clone())),
        }
    }

    /// The operations on the log that it is in.
    pub(super) fn ops(&self) -> Option<&Ops> {
        match self {
            Self::Job(ops, _) | Self::OldArchive(ops, _) => Some(ops),
            Self::Export(..) => None,
        }
    }

    pub(crate) fn show(&self) -> Result<Shown, Error> {
        if let Self::OldArchive(ops, archive) = self {
            return Ok(Shown::Old(Box::new(OldResult::read(&ops.log, archive))));
        }
        let (_, result) = full_result(|| self.recording(), self.ops(), Detail::Names)?;
        Ok(Shown::Full(Box::new(result)))
    }

    /// Its screen `at` a time, or else at its end.
    pub(crate) fn screen(&self, at: Option<Millis>) -> Result<Screenshot, Error> {
        let recording = self.recording()?;
        if recording.is_of::<Worker>() {
            let worker_id = recording.id()?;
            let (at_ms, text) = play::<Worker>(recording, at)?;
            let of = Terminal::Worker { worker_id };
            return Ok(Screenshot { of, at_ms, text });
        }

        // A Task's last screen is an event of its own, so it outlasts the frames.
        let mut decisions = recording.without_frames();
        let (_, start) = decisions.start::<Task>()?;
        let mut last = None;
        while let Some(event) = decisions.next_event::<Task>()? {
            if let Event::Decision(decision) = event.value
                && let Action::Ended(ending) = decision.action
                && at.is_none_or(|at| at >= event.at)
            {
                last = Some((event.at, ending.screen));
            }
        }
        let (at_ms, text) = match last {
            Some(last) => last,
            None => play::<Task>(self.recording()?, at)?,
        };
        let reading = start.policy.signatures.read(text);
        let of = Terminal::Task {
            task_id: decisions.id()?,
            screen: reading.screen,
            level: reading.level,
        };
        let text = reading.text;
        Ok(Screenshot { of, at_ms, text })
    }
}

/// Reads all that is shown of a job. An export has no snapshots and no copy, so `ops` adds those.
pub(super) fn full_result(
    open: impl Fn() -> Result<Recording, Error>,
    ops: Option<&Ops>,
    detail: Detail,
) -> Result<(Job, FullResult), Error> {
    let log = ops.map(|ops| (&ops.log, &ops.context.environment));
    // A late snapshot adds to the stream of the job's files, which is therefore read after it.
    let job = |agent: Agent| -> Result<(Job, Option<FilesTimeline>), Error> {
        let mut job = match log {
            Some((log, environment)) => {
                jobs::complete(log, log.uncut(log.job_of(agent)?)?, environment)
            }
            None => Job::from_stream(agent),
        };
        let files = open()?.into_files()?.map(FilesTimeline::read).transpose()?;
        if let Some(files) = files.as_ref().filter(|_| ops.is_none()) {
            job.add_files(files.view.clone());
        }
        Ok((job, files))
    };
    let recording = open()?;
    if recording.is_of::<Worker>() {
        let timeline = replay::timeline::<Worker>(recording)?;
        let (job, files) = job(timeline.view.into())?;
        let calls = files.as_ref().map_or(&[][..], |files| &files.steps);
        let steps = jobs::steps(log, &job, worker_steps(timeline.steps, calls), detail);
        let result = FullResult::of_worker(&job, timeline.start, timeline.is_redacted);
        return Ok((job, result.with_history(timeline.entries, steps, files)));
    }

    let timeline = replay::timeline::<Task>(recording)?;
    let (job, files) = job(timeline.view.into())?;
    let steps = jobs::steps(log, &job, timeline.steps, detail);
    let dir = ops.map(|ops| ops.log.dir());
    let result = FullResult::of_task(&job, timeline.start, dir, timeline.is_redacted);
    Ok((job, result.with_history(timeline.entries, steps, files)))
}

/// The screen at a time, or else at the end, with that time.
fn play<M: Narrated>(recording: Recording, at: Option<Millis>) -> Result<(Millis, String), Error> {
    let (mut player, ..) = Player::<M>::new(recording)?;
    player.play(at.unwrap_or(Millis(u64::MAX)), |_| {})?;
    Ok((at.unwrap_or(player.now()), player.terminal().text()))
}
