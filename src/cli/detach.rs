//! `run --detach`: a Task in a process of its own.
//!
//! That process is this program, with a hidden command. It takes the prompt on standard input, and
//! prints one line: the Task's id, or why there is no Task. All else is read from the log.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use anyhow::{Context as _, bail};
use machine::Refusal;
use machine::task::TaskId;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Context, Reply, block_on, run};
use crate::system::platform;
use crate::tasks::{self, Place, Report, Request, terms};

/// The hidden command.
pub(super) const SUBCOMMAND: &str = "task-host";

/// The host's one line.
#[derive(Serialize, Deserialize)]
enum Line {
    Queued(TaskId),
    Refused(Refusal),
    Failed(String),
}

/// What the caller is told of a Task that goes on.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Started<'a> {
    task_id: &'a TaskId,
    phase: machine::Phase,
    #[serde(flatten)]
    place: Option<&'a Place>,
}

/// Starts the Task's process, and returns at the Task's Ack or once it has to wait.
pub(super) fn start(request: &Request, context: &Context) -> anyhow::Result<Reply> {
    let log = context.log()?;
    let id = spawn_host(request, context)?;
    let mut notice = String::new();
    let _ = terms::show_once(&log, |text| notice = format!("{text}\n"));

    let report = block_on(async {
        let is_under_way = |report: &Report| report.acked || report.place.is_some();
        tokio::select! {
            report = tasks::wait(&log, &id, Duration::MAX, is_under_way) => report,
            // The caller doesn't have the id yet, so the Task must not outlive this.
            Some(()) = interrupted(context) => tasks::cancel(&log, &id).await,
        }
    })??;

    let reply = if report.is_over() && !report.acked {
        run::ending(&report)?
    } else {
        let place = report.place.as_ref();
        let state = place.map_or_else(|| report.phase.to_string(), Place::to_string);
        let next = if context.owns_terminal {
            format!(" Get its result with: pi-freebuff wait {id}")
        } else {
            String::new()
        };
        let started = Started {
            task_id: &id,
            phase: report.phase,
            place,
        };
        Reply {
            aside: format!("The Task is {state}.{next}"),
            ..Reply::new(started, &id)
        }
    };
    Ok(Reply { notice, ..reply })
}

/// Inside OMP, signals are not ours to hear.
async fn interrupted(context: &Context) -> Option<()> {
    if context.owns_terminal {
        platform::interrupts().ok()?.recv().await
    } else {
        None
    }
}

fn spawn_host(request: &Request, context: &Context) -> anyhow::Result<TaskId> {
    let mut command = Command::new(&context.program);
    command.arg(SUBCOMMAND).args(
        request
            .follow_up
            .iter()
            .map(|task| format!("--follow-up={task}")),
    );
    command.args(
        request
            .isolate
            .map(|isolate| format!("--isolate={isolate}")),
    );
    command
        .current_dir(&request.directory)
        .env_clear()
        .envs(context.environment.iter());
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut host = platform::spawn_detached(&mut command)
        .context("The Task's process could not be started")?;

    let (input, output) = (host.stdin.take(), host.stdout.take());
    thread::Builder::new()
        .name("reaper".to_owned())
        .spawn(move || host.wait())?;
    let (mut input, output) = input.zip(output).expect("both are piped");
    input.write_all(json!(request.prompt).to_string().as_bytes())?;
    drop(input);

    let mut line = String::new();
    BufReader::new(output).read_line(&mut line)?;
    match serde_json::from_str(&line) {
        Ok(Line::Queued(id)) => Ok(id),
        Ok(Line::Refused(refusal)) => Err(refusal.into()),
        Ok(Line::Failed(cause)) => bail!(cause),
        Err(_) => {
            bail!(
                "The Task's process ended without a word. `pi-freebuff tasks` shows whether the Task ran."
            )
        }
    }
}

/// The hidden command. The prompt is a JSON string, so half of one is never taken for all of it.
pub(super) fn host(follow_up: Option<String>, isolate: Option<bool>, context: &Context) -> Reply {
    let tell = |line: Line| {
        let _ = writeln!(io::stdout(), "{}", json!(line));
    };
    let drive = || {
        let prompt = serde_json::from_reader(io::stdin().lock())?;
        let request = Request {
            prompt,
            directory: context.directory.clone(),
            follow_up,
            isolate,
            session: None,
        };
        run::drive(context.config()?, request, context, |_, task| {
            tell(Line::Queued(task.id.clone()))
        })
    };
    match drive() {
        Ok((
            Report {
                task_id: Some(_), ..
            },
            _,
        )) => return Reply::printed(),
        Ok((report, _)) => tell(Line::Failed(report.message.unwrap_or_default())),
        Err(error) => tell(
            super::refusal_in(&error)
                .cloned()
                .map_or_else(|| Line::Failed(error.to_string()), Line::Refused),
        ),
    }
    Reply::printed().passed(false)
}
