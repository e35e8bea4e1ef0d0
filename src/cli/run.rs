//! `run`: one Task to its end, or with `--detach` to its start.

use std::io::{self, Read};
use std::time::Duration;

use machine::{Code, Prompt, Refusal};

use super::progress::Progress;
use super::reply::Next;
use super::signals::{self, Forwarding};
use super::{Front, Reply, block_on, runtime, say};
use crate::jobs::ticket::Ticket;
use crate::ops::{self, Approved, Closing, Context};
use crate::system::platform;
use crate::tasks::RunOptions;
use crate::view::TaskResult;
use crate::{Error, text};

/// It is not read unasked, since a shell's loop may own it.
const UNREAD_INPUT: &str = "Text was waiting on standard input, and freebuff did not get it. To add it \
                            to a prompt, end the command with a lone -.";

#[derive(clap::Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    pub(super) options: RunOptions,
    /// Add standard input to the prompt
    #[arg(value_name = "-", value_parser = ["-"], hide_possible_values = true)]
    input: Option<String>,
    /// Go on from this project's newest Task, as --follow-up does
    #[arg(short, long = "continue", conflicts_with = "follow_up")]
    continues: bool,
}

impl From<RunOptions> for Arguments {
    fn from(options: RunOptions) -> Self {
        Self {
            options,
            input: None,
            continues: false,
        }
    }
}

/// Waits for freebuff's end when it is dropped, and until then goes on hearing signals.
pub(super) struct Afterwards {
    _closing: Closing,
    _signals: Forwarding,
}

pub(super) fn run(arguments: Arguments, front: &Front) -> Result<Reply, Error> {
    let mut options = arguments.options;
    let is_input_wanted = options.prompt == "-" || arguments.input.is_some();
    let is_input_unread = front.owns_terminal && !is_input_wanted;
    if front.owns_terminal && is_input_wanted {
        options.prompt = match options.prompt.as_str() {
            "-" => read_input()?,
            prompt => format!("{prompt}\n\n{}", read_input()?),
        };
    } else if is_input_unread && platform::has_waiting_input() {
        say(UNREAD_INPUT);
    }
    if arguments.continues {
        options.follow_up = Some(front.context.open()?.task_to_continue()?.to_string());
    }
    // A command inside OMP must not hold the person up, nor end with OMP.
    if options.detach == Some(true) || !front.owns_terminal {
        return detach(front.context.approve(options)?, front);
    }

    let to_its_end = |task: Approved| {
        say(&task.take_notice().unwrap_or_default());
        drive(task, Progress::new(front))
    };
    match front.context.approve(options).and_then(to_its_end) {
        Ok((mut result, afterwards)) => {
            // A slow program in front of the pipe may have written only by now.
            if is_input_unread && platform::has_waiting_input() {
                result.warnings.push(UNREAD_INPUT.to_owned());
            }
            Ok(Reply {
                _afterwards: Some(afterwards),
                ..ending(&result, front)?
            })
        }
        // Callers get a Verdict for this, however early it comes.
        Err(Error::Log(error)) => ending(&TaskResult::log_failed(&error), front),
        Err(error) => Err(error),
    }
}

/// The hidden command that hosts a detached Task. Its result is for whoever reads the log.
pub(super) fn host(ticket: &Ticket, context: &Context) -> Result<Reply, Error> {
    drive(context.redeem(ticket)?, Progress::hidden())?;
    Ok(Reply::printed())
}

/// Runs a Task in this process.
pub(super) fn drive(task: Approved, progress: Progress) -> Result<(TaskResult, Afterwards), Error> {
    let runtime = runtime()?;
    let (task, handle) = task.queue()?;
    let signals = signals::forward_to(handle.clone())?;
    let (result, closing) = ops::drive(runtime, task, progress.follow(&handle));
    let afterwards = Afterwards {
        _closing: closing,
        _signals: signals,
    };
    Ok((result, afterwards))
}

/// What `run` and `wait` give for a Task that has ended.
pub(super) fn ending(result: &TaskResult, front: &Front) -> Result<Reply, Error> {
    if let Some(refusal) = result.refusal() {
        return Err(refusal.into());
    }
    // The answer can be huge, so it is kept out of the JSON value and written from where it is.
    let mut rest = result.clone();
    let answer = rest.answer.take();
    let mut brief = result.brief(front.context.reader());
    let awaits_reply = result.by_person && result.has_asked();
    let reply = Reply {
        answer,
        card: front.card(|| result.card()),
        next: result
            .task_id
            .clone()
            .filter(|_| awaits_reply)
            .map(Next::Reply),
        failures: brief.failures.take(),
        ..Reply::new(rest, "").with_aside(brief)
    };
    Ok(reply.passed(result.has_succeeded()))
}

/// Starts the Task's process, and returns at the Task's Ack or once it has to wait.
fn detach(task: Approved, front: &Front) -> Result<Reply, Error> {
    let notice = task.take_notice();
    let result = block_on(async {
        let watch = task.detach().await?;
        let is_under_way = |result: &TaskResult| result.acked || result.place.is_some();
        tokio::select! {
            result = watch.until(Duration::MAX, is_under_way) => result,
            // The caller doesn't have the id yet, so the Task must not outlive this.
            Some(()) = interrupted(front) => watch.cancel().await,
        }
    })?;

    let Some(started) = result.started() else {
        return Ok(Reply {
            notice,
            ..ending(&result, front)?
        });
    };
    let id = &started.task_id;
    let mut aside = format!("The Task is {}.", started.state());
    if front.owns_terminal {
        aside += &format!(" Get its result with: pi-freebuff wait {id}");
    }
    Ok(Reply {
        notice,
        card: front.card(|| started.card().and(&result.title)),
        next: Some(Next::Wait(id.clone())),
        ..Reply::new(&started, id).with_aside(aside)
    })
}

/// Inside OMP, signals are not ours to hear.
async fn interrupted(front: &Front) -> Option<()> {
    if front.owns_terminal {
        platform::interrupts().ok()?.recv().await
    } else {
        None
    }
}

/// An endless input is refused as soon as it is too long in any encoding.
fn read_input() -> Result<String, Refusal> {
    let mut input = io::stdin().lock().take(8 * Prompt::LIMIT as u64);
    let prompt = text::read(&mut input);
    if input.limit() == 0 {
        return Err(Prompt::too_long());
    }
    prompt.map_err(|error| {
        let why = format!("The prompt can't be read: {error}. Save it as UTF-8.");
        Code::BadPrompt.because(why)
    })
}
