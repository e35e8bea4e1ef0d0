//! A Worker's files: recorded from before its start, and worked out again whenever they are wanted.

use std::path::{Path, PathBuf};

use machine::files::{Author, Occasion, Snapshot, SnapshotId, Work};
use machine::worker::{Activity, Body, Files, Input, Letter, WorkerId};
use machine::{Code, Event, Millis};
use store::{FileEvent, Log, StreamName, WorkerView};

use crate::Error;
use crate::config::Config;
use crate::files::{Blame, Git, Interval, Job, Snapshotter, Trail, copies, date, target};
use crate::system::Environment;

/// How long after a stream's last event a write may still be that of its Worker.
const AFTERGLOW: Millis = Millis::secs(10);

/// Takes a new Worker's first snapshot, in a copy if it is isolated, and returns a warning about that
/// copy. Where no Task may run, such as in the home directory, a Worker has no snapshots.
pub(super) fn begin(
    log: &Log,
    config: &Config,
    id: &WorkerId,
    cwd: &Path,
    isolate: Option<bool>,
) -> Result<(Option<Files>, Option<String>), Error> {
    let is_isolated = config.isolates(isolate)?;
    let target = match target::resolve(cwd, config) {
        Err(refusal) if is_isolated => return Err(refusal.into()),
        Ok(target) if config.policy.snapshots => target,
        _ => return Ok((None, None)),
    };
    let copy = is_isolated.then(|| copies::place(log.dir(), id.as_str(), &target));
    let warning = match &copy {
        Some(copy) => copies::open(log, config, id.as_str(), [&target, copy], None)?,
        None => None,
    };

    let (root, begun_at) = (copy.as_ref().unwrap_or(&target), store::now());
    let id = Snapshotter::new(log.dir(), root, id.as_str(), &config.environment)?.take()?;
    let refs = Git::at(root, &config.environment).and_then(|git| git.refs());
    let first = Snapshot {
        id,
        occasion: Occasion::Paste,
        begun_at,
        steps: 0,
        refs,
    };
    Ok((
        Some(Files {
            target,
            copy,
            first,
        }),
        warning,
    ))
}

/// What a Worker's stream says about its files.
pub(crate) struct Story {
    pub(crate) job: Job,
    files: Files,
    /// Each snapshot with its time in the Worker's life, from the first on.
    pub(crate) snapshots: Vec<(Millis, SnapshotId)>,
    named: Vec<PathBuf>,
    /// What the latest snapshot showed, unless a turn has begun since.
    at_rest: Option<Box<Work>>,
}

impl Story {
    pub(crate) fn read(log: &Log, worker: &WorkerView) -> Result<Self, Error> {
        let (mut files, mut snapshots, mut named, mut at_rest) =
            (None, Vec::new(), Vec::new(), None);
        for event in log.events(&worker.id) {
            let event = event?;
            match event.value {
                Event::Start(_, start) => {
                    snapshots.extend(
                        start
                            .files
                            .iter()
                            .map(|files| (event.at, files.first.id.clone())),
                    );
                    files = start.files;
                }
                Event::Input(Input::Letter(Letter {
                    body: Body::Wrote(paths),
                    ..
                })) => named.extend(paths),
                Event::Input(Input::Work(work)) => {
                    snapshots.push((event.at, work.last.clone()));
                    at_rest = Some(work);
                }
                Event::Input(Input::Letter(letter))
                    if letter.body == Body::Activity(Activity::Busy) =>
                {
                    at_rest = None
                }
                _ => continue,
            }
        }
        let files: Files = files.ok_or_else(|| {
            Code::NoSnapshot.because(format!("Worker {} has no snapshots.", worker.id))
        })?;
        let job = Job {
            id: worker.id.to_string(),
            noun: "Worker",
            target: files.target.clone(),
            copy: files.copy.clone(),
            has_ended: worker.has_ended(),
            started_at: worker.started_at,
            last_event_at: log.last_event_at(&StreamName::of(&worker.id))?,
        };
        Ok(Self {
            at_rest,
            job,
            files,
            snapshots,
            named,
        })
    }

    /// Its work so far. In a shared tree that ends with its latest turn, since later edits are somebody else's.
    pub(crate) fn work(&self, log: &Log, environment: &Environment) -> Result<Box<Work>, Error> {
        let at_rest = self
            .at_rest
            .clone()
            .filter(|_| self.job.has_ended || self.job.copy.is_none());
        match at_rest.or(self.job.settled(log)?.map(|(work, _)| work)) {
            Some(work) => Ok(work),
            None => self.work_now(log, environment),
        }
    }

    /// Its work as of a new snapshot.
    pub(super) fn work_now(
        &self,
        log: &Log,
        environment: &Environment,
    ) -> Result<Box<Work>, Error> {
        let Self {
            job,
            files:
                Files {
                    target,
                    copy,
                    first,
                },
            ..
        } = self;
        let root = copy.as_ref().unwrap_or(target);
        let mut snapshotter = Snapshotter::new(log.dir(), root, &job.id, environment)?;
        snapshotter.follow(&first.id)?;
        let mut ends: Vec<_> = self.snapshots.iter().map(|(_, id)| id.clone()).collect();
        // A copy that somebody has removed doesn't mean that the Worker deleted every file.
        if copy.is_none() || root.is_dir() {
            ends.push(snapshotter.take()?);
        }

        let trail = Trail {
            first: first.id.clone(),
            begun: date(first.begun_at + Millis(1)),
            refs: first.refs.clone(),
            intervals: ends
                .into_iter()
                .map(|end| Interval {
                    end,
                    may_have_run_commands: false,
                })
                .collect(),
            blame: if copy.is_some() {
                Blame::All(Author::Worker, Author::Worker)
            } else {
                Blame::Guess(Author::Worker)
            },
            named: self.named.clone(),
            over_at: job
                .has_ended
                .then(|| date(job.started_at + job.last_event_at + AFTERGLOW)),
        };
        let work = Box::new(trail.work(&mut snapshotter)?);
        if job.has_ended && root.is_dir() {
            job.record(
                log,
                FileEvent::LateSnapshot {
                    work: work.clone(),
                    commands: Vec::new(),
                },
            )?;
        }
        Ok(work)
    }
}
