//! Gives a job its copy: the one that its chain has, or a new one.

use std::path::Path;
use std::time::Duration;

use machine::files::{SnapshotId, list};
use machine::task::TaskId;
use machine::{Code, JobId, Refusal};
use store::{Job, Log, Note, WaitingCopy};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::{Tally, finish, open_in, open_with, sweep};
use crate::Error;
use crate::config::Config;
use crate::files::copy::{self, Made, Order, place};
use crate::files::{Contents, Snapshotter};
use crate::jobs::{Chain, work};
use crate::trace::OrTrace;

/// How often callers hear how far a copy has come.
const PROGRESS: Duration = Duration::from_millis(500);

const LACKING: &str = "The copy lacks these, which are ignored and large, or can't be read. \
                       The setting copyIgnored names those to bring along";
const STRANDED: &str = "A copy can't have these environments, as their programs would run the \
                        original";

/// The copy that a job needs.
pub struct Wanted<'a> {
    /// The job.
    pub job: &'a JobId,
    /// What it is a copy of.
    pub target: &'a Path,
    /// Where it goes.
    pub path: &'a Path,
    /// The Task whose work it goes on from.
    pub follows: Option<&'a Job>,
    /// A question needs no dependencies.
    pub is_for_question: bool,
    /// Whether it is only whole after [`set_up`](super::set_up).
    pub has_setup: bool,
    /// It is kept up to date while the copy is made.
    pub tally: &'a Tally,
}

/// The copy that a job has got.
#[derive(Debug, Default)]
pub struct Opened {
    pub(crate) is_new: bool,
    /// The first Task whose work it has.
    pub(crate) builds_on: Option<TaskId>,
    pub(crate) warnings: Vec<String>,
}

/// The work that a follow-up's copy must have.
struct Earlier {
    first: Option<TaskId>,
    last: SnapshotId,
}

/// A copy that is still there is used as it is. Any other is made from the Target as it is now, with
/// the files of any earlier work that the Target doesn't have.
pub fn open(log: &Log, config: &Config, wanted: &Wanted<'_>) -> Result<Opened, Error> {
    let earlier = wanted.follows.map(|job| earlier_work(log, job, config));
    let earlier = earlier.transpose()?.flatten();
    let mut opened = Opened::default();
    let bytes = match open_in(log, wanted.path)?.first() {
        Some(open) if place::is_whole(wanted.path) => open.bytes,
        _ => {
            opened.is_new = true;
            opened.warnings = make(log, config, wanted, earlier.as_ref())?;
            wanted.tally.bytes()
        }
    };
    opened.builds_on = earlier.and_then(|earlier| earlier.first);
    log.note(&Note::CopyOpened(WaitingCopy {
        task_id: wanted.job.clone(),
        path: wanted.path.to_owned(),
        target: wanted.target.to_owned(),
        bytes,
    }))?;
    Ok(opened)
}

/// Waits for a thread that makes a copy, and tells `publish` how far that has come. Nothing is lost if
/// this is cancelled.
pub(crate) async fn with_progress<T>(
    making: &mut JoinHandle<Result<T, Error>>,
    tally: &Tally,
    publish: &impl Fn(String),
) -> Result<T, Error> {
    loop {
        match timeout(PROGRESS, &mut *making).await {
            Ok(made) => return made?,
            Err(_) if tally.bytes() > 0 => publish(tally.to_string()),
            Err(_) => {}
        }
    }
}

/// There is none if the Target has all of it, so that the follow-up can go on from there.
fn earlier_work(log: &Log, followed: &Job, config: &Config) -> Result<Option<Earlier>, Error> {
    if followed.copy().is_none() {
        return Ok(None);
    }
    // Another follow-up may have made the copy again since.
    let in_copy = open_with(log, followed)?
        .into_iter()
        .rfind(Job::has_snapshots);
    let chain = Chain::around(log, in_copy.as_ref().unwrap_or(followed), false)?;
    let newest = chain.newest();
    if !newest.has_open_copy && newest.was_applied {
        return Ok(None);
    }
    let last = work::keep_up(log, newest, &config.environment)?;
    let is_empty = |job: &Job| job.work().is_some_and(|work| work.changes.is_empty());
    if !newest.has_open_copy && last.changes.is_empty() && chain.meant.iter().all(is_empty) {
        return Ok(None);
    }
    if !Contents::open(log.dir())?.reading()?.is_held(&last.last)? {
        let why = format!(
            "The copy of {newest} is gone, and its snapshots have since been thinned or pruned, so \
             it can't be made again. Start a new Task."
        );
        return Err(Code::NoCopy.because(why).into());
    }
    let first = chain.meant[0].task();
    Ok(Some(Earlier {
        first: first.map(|first| first.builds_on.as_ref().unwrap_or(&first.id).clone()),
        last: last.last,
    }))
}

/// Returns the warnings about it.
fn make(
    log: &Log,
    config: &Config,
    wanted: &Wanted<'_>,
    earlier: Option<&Earlier>,
) -> Result<Vec<String>, Error> {
    let mut snapshotter =
        Snapshotter::new(log.dir(), wanted.target, wanted.job, &config.environment)?;
    let order = Order {
        job: wanted.job,
        path: wanted.path,
        earlier: earlier.map(|earlier| &earlier.last),
        with_dependencies: !wanted.is_for_question,
        extras: if wanted.is_for_question {
            &[]
        } else {
            &config.copy_ignored
        },
        tally: wanted.tally,
    };
    sweep(log).or_trace("remove stray copies");
    let made = copy::make(&mut snapshotter, &order)?;
    if !made.stranded.is_empty() && !wanted.has_setup {
        place::remove(log.dir(), wanted.path).or_trace("remove an unusable copy");
        return Err(needs_setup(&made.stranded).into());
    }
    if !wanted.has_setup {
        finish(wanted.path)?;
    }
    Ok(warnings(&made, wanted))
}

fn needs_setup(environments: &[String]) -> Refusal {
    Code::NeedsSetup.because(format!(
        "{}\nNothing was sent. Give a command that makes them in the copy, such as \
         --setup \"uv sync\", or set it as `setup` in `projects`. With --setup true, the copy does \
         without them.",
        list(STRANDED, environments)
    ))
}

fn warnings(made: &Made, wanted: &Wanted<'_>) -> Vec<String> {
    let mut warnings = Vec::new();
    if !made.lacking.is_empty() {
        warnings.push(list(LACKING, &made.lacking));
    }
    let elsewhere = || {
        let why = place::obstacle(wanted.target)
            .map(|why| format!(", as the folder around the project {why}"));
        format!(
            "The copy is in the plugin directory{}",
            why.unwrap_or_default()
        )
    };
    if !made.unresolved.is_empty() {
        let heading = format!("{}. These paths lead nowhere from there", elsewhere());
        warnings.push(list(&heading, &made.unresolved));
    }
    let has_space = |path: &Path| path.to_string_lossy().contains(' ');
    if has_space(wanted.path) && !has_space(wanted.target) {
        warnings.push(format!(
            "{}. Its path has a space, which can break a script. A pluginDir without one avoids that.",
            elsewhere()
        ));
    }
    warnings
}
