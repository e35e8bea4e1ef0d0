//! Gets a new Worker's files ready. Its controller does that, before there is a host.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use machine::JobId;
use machine::evidence::CheckPlan;
use machine::files::{Occasion, Snapshot};
use machine::worker::Files;
use store::Log;
use tokio::task::spawn_blocking;

use super::check::{self, Workplace};
use super::copies::{self, Tally, Wanted};
use super::snapshot::take_snapshot;
use super::target;
use crate::Error;
use crate::config::Config;
use crate::files::Snapshotter;
use crate::files::copy::Relocation;

/// What a new Worker's caller has asked of its files.
pub(crate) struct WorkerWishes {
    pub(crate) cwd: PathBuf,
    pub(crate) isolate: Option<bool>,
    pub(crate) setup: Option<String>,
}

/// A new Worker's files.
#[derive(Default)]
pub(crate) struct WorkerFiles {
    /// There are none where no Task may run, such as in the home directory.
    pub(crate) files: Option<Files>,
    /// The first snapshot of its Target, if it works in a copy.
    pub(crate) original: Option<Snapshot>,
    /// About that copy.
    pub(crate) warnings: Vec<String>,
}

/// Gives a new Worker its copy if it is isolated, and takes its first snapshots. `publish` hears how
/// far a copy has come.
pub(crate) async fn prepare_worker(
    log: &Log,
    config: &Config,
    job: &JobId,
    wishes: WorkerWishes,
    publish: &impl Fn(String),
) -> Result<WorkerFiles, Error> {
    let is_isolated = config.isolates(wishes.isolate, wishes.setup.is_some())?;
    let target = match target::resolve(&wishes.cwd, config) {
        Ok(target) if config.policy.snapshots => target,
        Err(refusal) if is_isolated => return Err(refusal.into()),
        _ => return Ok(WorkerFiles::default()),
    };
    let place = Place {
        log: log.clone(),
        config: config.clone(),
        job: job.clone(),
        target,
    };
    if !is_isolated {
        return spawn_blocking(move || place.first_snapshots(None, Vec::new())).await?;
    }

    let wanted = (wishes.setup.as_deref()).map(|command| (command, &*wishes.cwd));
    let setup = check::plan(config, &place.target, wanted, config.setup.as_ref())?;
    let copy = copies::place(log.dir(), job, &place.target);
    let prepared = place.in_copy(copy, setup, publish).await;
    if prepared.is_err() {
        copies::drop_unused(log, job)?;
    }
    prepared
}

/// Where a new Worker works.
#[derive(Clone)]
struct Place {
    log: Log,
    config: Config,
    job: JobId,
    target: PathBuf,
}

impl Place {
    async fn in_copy(
        self,
        copy: PathBuf,
        setup: Option<CheckPlan>,
        publish: &impl Fn(String),
    ) -> Result<WorkerFiles, Error> {
        let (place, path, has_setup) = (self.clone(), copy.clone(), setup.is_some());
        let tally = Arc::new(Tally::default());
        let counted = Arc::clone(&tally);
        let mut opening = spawn_blocking(move || {
            let wanted = Wanted {
                job: &place.job,
                target: &place.target,
                path: &path,
                follows: None,
                is_for_question: false,
                has_setup,
                tally: &counted,
            };
            copies::open(&place.log, &place.config, &wanted)
        });
        let warnings = copies::with_progress(&mut opening, &tally, publish)
            .await?
            .warnings;
        if let Some(plan) = setup {
            let workplace = Workplace {
                job: self.job.clone(),
                target: &self.target,
                root: &copy,
                environment: Relocation::new(&self.target, &copy)
                    .environment(&self.config.environment),
                writable: None,
            };
            copies::set_up(self.log.dir(), &plan, &workplace, publish).await?;
        }
        spawn_blocking(move || self.first_snapshots(Some(copy), warnings)).await?
    }

    fn first_snapshots(
        self,
        copy: Option<PathBuf>,
        warnings: Vec<String>,
    ) -> Result<WorkerFiles, Error> {
        let take = |root: &Path, is_copy| {
            let mut snapshotter =
                Snapshotter::new(self.log.dir(), root, &self.job, &self.config.environment)?;
            if is_copy {
                snapshotter.leave_out_ignored_folders();
            }
            take_snapshot(&mut snapshotter, Occasion::Paste, is_copy)
        };
        let of_copy = copy.as_deref().map(|copy| take(copy, true)).transpose()?;
        let of_target = take(&self.target, false)?;
        let (first, original) = match of_copy {
            Some(of_copy) => (of_copy, Some(of_target)),
            None => (of_target, None),
        };
        let target = self.target;
        Ok(WorkerFiles {
            files: Some(Files {
                target,
                copy,
                first,
            }),
            original,
            warnings,
        })
    }
}
