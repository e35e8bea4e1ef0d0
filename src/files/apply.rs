//! `undo` and `apply`: carries a job's changes out of its Target, or into it.

use std::fmt;
use std::time::{Duration, Instant};

use machine::files::{Head, Refs, Work, list};
use machine::task::Task;
use machine::worker::{Activity, Worker};
use machine::{Code, Millis, Phase, Process};
use serde::Serialize;
use store::{Direction, FileEvent, Lease, Leased, Log};

use super::plan::Earlier;
use super::{Git, Job, Paths, Plan, Selection, Snapshotter, copies, target};
use crate::Error;
use crate::system::Environment;
use crate::system::orphans::is_orphan;
use crate::text::{count, shell_word};

/// The longest wait for another undo.
const PATIENCE: Duration = Duration::from_secs(10);

/// One undo or apply.
pub(crate) struct Apply<'a> {
    pub(crate) direction: Direction,
    pub(crate) paths: Paths<'a>,
    pub(crate) is_dry_run: bool,
    /// The process that asks for it. If that is a Worker's agent, it is busy with nothing else.
    pub(crate) asker: Process,
    /// Whether conflicts are marked in the job's copy, for its agent to resolve.
    pub(crate) marks_conflicts: bool,
}

/// What it did, or would do.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Applied {
    task_id: String,
    #[serde(skip)]
    noun: &'static str,
    #[serde(skip)]
    direction: Direction,
    dry_run: bool,
    /// The files that it writes or deletes.
    files: Vec<String>,
    /// Those of them in which later edits were kept.
    merged: Vec<String>,
    left_alone: Vec<String>,
    unprotected: Vec<String>,
    /// The time at which `restore` finds the files as they were until now.
    #[serde(skip_serializing_if = "Option::is_none")]
    restore_at: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    git_commands: Vec<String>,
}

impl Apply<'_> {
    /// `work` is that of `job`, and of the earlier jobs in its copy that are `brought` along.
    pub(crate) fn run(
        &self,
        log: &Log,
        job: &Job,
        work: &Work,
        brought: &[String],
        environment: &Environment,
    ) -> Result<Applied, Error> {
        let _alone = claim(log, job, &self.asker)?;
        let mut snapshotter = Snapshotter::new(log.dir(), &job.target, &job.id, environment)?;
        let earlier = self.earlier(log, job, &mut snapshotter)?;
        if job.copy.is_some() && self.direction == Direction::Undo && !earlier.was_applied {
            let why = format!(
                "{job} is isolated and was never applied, so there is nothing to undo. `pi-freebuff discard {}` gives it up.",
                job.id
            );
            return Err(Code::NotApplied.because(why).into());
        }
        let selection = Selection::new(snapshotter.contents(), &job.target, work, &self.paths)?;
        let plan = Plan::new(&mut snapshotter, &selection, self.direction, &earlier)?;
        if let Some(copy) = job
            .copy
            .as_ref()
            .filter(|_| self.marks_conflicts && !plan.conflicts.is_empty())
        {
            let paths = plan.mark_conflicts(copy);
            job.record(
                log,
                FileEvent::Conflicted {
                    before: plan.before.clone(),
                    paths,
                },
            )?;
        }
        plan.check(&mut snapshotter)?;

        let (paths, merged, mut restore_at) = (plan.paths(), plan.merged(), None);
        if !self.is_dry_run {
            if !plan.is_empty() {
                let event = FileEvent::Writing {
                    direction: self.direction,
                    before: plan.before.clone(),
                    paths: paths.clone(),
                    merged: merged.clone(),
                };
                restore_at = Some(job.record(log, event.clone())?);
                for id in brought {
                    Job {
                        id: id.clone(),
                        ..job.clone()
                    }
                    .record(log, event.clone())?;
                }
            }
            plan.write(&mut snapshotter)?;
            if job.has_ended && self.direction == Direction::Apply && selection.unchosen.is_empty()
            {
                for id in brought.iter().chain([&job.id]) {
                    copies::close(log, id)?;
                }
            }
        }

        let moved = work.head.as_ref().filter(|_| job.copy.is_none());
        let head = moved.map(|moved| {
            if self.direction == Direction::Undo {
                &moved.before
            } else {
                &moved.after
            }
        });
        let refs = head.and_then(|_| Git::at(&job.target, environment)?.refs());
        let skipped = plan
            .unprotected
            .iter()
            .filter(|path| !work.unprotected.contains(path));
        Ok(Applied {
            task_id: job.id.clone(),
            noun: job.noun,
            direction: self.direction,
            dry_run: self.is_dry_run,
            files: paths,
            merged: merged.into_iter().map(|(path, _)| path).collect(),
            left_alone: selection.left_alone,
            unprotected: work.unprotected.iter().chain(skipped).cloned().collect(),
            restore_at: restore_at.map(|Millis(at)| format!("{}.{:03}", at / 1000, at % 1000)),
            git_commands: head
                .zip(refs)
                .map(|(head, now)| moves_to(head, &now))
                .unwrap_or_default(),
        })
    }

    /// What the job's earlier undos and applies mean for this one.
    fn earlier(
        &self,
        log: &Log,
        job: &Job,
        snapshotter: &mut Snapshotter,
    ) -> Result<Earlier, Error> {
        let mut earlier = Earlier::default();
        for note in log.file_notes(&job.id)? {
            match note.event {
                FileEvent::Writing {
                    direction,
                    paths,
                    merged,
                    ..
                } => {
                    earlier.was_applied |= direction == Direction::Apply;
                    if direction == self.direction {
                        earlier.merged.extend(merged);
                    } else {
                        earlier.merged.retain(|(path, _)| !paths.contains(path));
                    }
                }
                FileEvent::Conflicted { before, paths } => {
                    let target = snapshotter.tree(&before)?;
                    earlier.shown.extend(
                        paths
                            .into_iter()
                            .filter_map(|path| Some((target.held(path.as_bytes())?, path.into())))
                            .map(|(node, path)| (path, node)),
                    );
                }
                FileEvent::LateSnapshot { .. } => continue,
            }
        }
        Ok(earlier)
    }
}

/// The right to write to the job's Target, unless an agent is at work in it.
fn claim(log: &Log, job: &Job, asker: &Process) -> Result<Lease, Error> {
    let busy = |who: String| {
        Code::TargetBusy.because(format!(
            "{who}, so nothing was written. Try again when it has ended."
        ))
    };
    let started = Instant::now();
    let lease = loop {
        match log.lease(Leased::Writing)? {
            Some(lease) => break lease,
            None if started.elapsed() > PATIENCE => {
                return Err(busy("Another undo or apply is running".to_owned()).into());
            }
            None => std::thread::sleep(Duration::from_millis(10)),
        }
    };

    for task in log.open_streams::<Task>()? {
        let is_active = task.view.phase.phase != Phase::Queued && task.view.ending.is_none();
        if is_active && target::overlap(task.view.root(), &job.target) && !is_orphan(log, &task)? {
            return Err(busy(format!("Task {} is running in this Target", task.id)).into());
        }
    }
    for worker in log.open_streams::<Worker>()? {
        let is_in_the_way = worker.id.as_str() == job.id
            || target::overlap(
                worker.view.copy.as_ref().unwrap_or(&worker.view.cwd),
                &job.target,
            );
        let is_busy = worker.view.state.activity == Activity::Busy
            && worker.view.agent.as_ref() != Some(asker);
        if is_in_the_way && is_busy && !is_orphan(log, &worker)? {
            return Err(busy(format!("Worker {} is in the middle of a turn", worker.id)).into());
        }
    }
    Ok(lease)
}

/// The git commands that check `wanted` out again, and touch neither a file nor the index.
fn moves_to(wanted: &Head, now: &Refs) -> Vec<String> {
    let Some(branch) = &wanted.branch else {
        let commit = wanted.commit.iter().filter(|_| now.head != *wanted);
        return commit
            .map(|commit| format!("git update-ref --no-deref HEAD {commit}"))
            .collect();
    };
    let name =
        shell_word(&format!("refs/heads/{branch}")).unwrap_or("refs/heads/BRANCH".to_owned());
    let switch =
        (now.head.branch != wanted.branch).then(|| format!("git symbolic-ref HEAD {name}"));
    let reset =
        (now.branches.get(branch) != wanted.commit.as_ref()).then(|| match &wanted.commit {
            Some(commit) => format!("git reset --soft {commit}"),
            None => "git update-ref -d HEAD".to_owned(),
        });
    switch.into_iter().chain(reset).collect()
}

impl fmt::Display for Applied {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (noun, id, files) = (self.noun, &self.task_id, count(self.files.len(), "file"));
        let (did, would, already) = match self.direction {
            Direction::Undo => ("Undid", "Would undo", "Nothing to undo"),
            Direction::Apply => ("Applied", "Would apply", "Nothing to apply"),
        };
        let verb = if self.dry_run { would } else { did };
        match self.files.as_slice() {
            [] => write!(f, "{already}: no file needs a change for {noun} {id}.")?,
            paths => write!(
                f,
                "{}",
                list(&format!("{verb} {noun} {id} in {files}"), paths)
            )?,
        }
        let lists = [
            ("Merged, with the later edits kept", &self.merged),
            (
                "Left alone, as someone else changed them. Name one to include it",
                &self.left_alone,
            ),
            (
                "Left as they are, as no snapshot holds them",
                &self.unprotected,
            ),
            (
                "HEAD has moved, and was left alone. This moves it without touching a file",
                &self.git_commands,
            ),
        ];
        for (heading, items) in lists.into_iter().filter(|(_, items)| !items.is_empty()) {
            write!(f, "\n{}", list(heading, items))?;
        }
        if let Some(at) = &self.restore_at {
            write!(
                f,
                "\nThe files as they were until now: pi-freebuff restore {id} --at {at} --to NEW_FOLDER"
            )?;
        }
        Ok(())
    }
}
