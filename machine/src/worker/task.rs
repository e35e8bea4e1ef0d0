//! The states of a Worker's task. The lifecycle's chart passes on what concerns them.
//!
//! | State       | On                                             | Then                       |
//! |-------------|------------------------------------------------|----------------------------|
//! | `created`   | the agent is ready: give it the task           | `running`                  |
//! | `running`   | the turn settles with no candidate             | `resting`                  |
//! | `in_review` | any new turn, since the report may not hold    | `running`                  |
//! |             | an accept, with nothing that stands against it | `settled`, or `applying`   |
//! | `applying`  | its copy's changes are in the Target           | `settled`                  |
//! |             | they conflict                                  | `in_review`                |
//! | `stopping`  | the agent has taken the abort, and is idle     | `resting`                  |
//! | any of them | the turn settles with a candidate: commit it   | `in_review` or `resting`   |
//! |             | the agent is idle and messages wait: send all  | `running`                  |
//! |             | a stop: abort the turn                         | `stopping`                 |
//! |             | a close that gives it up                       | `settled`                  |
//!
//! `resting` stands for the five task states in which only the controller can move things on.
//!
//! A report is a candidate until its turn has settled. A person's key, a stop, another turn or a
//! message that is about to be sent voids it. A lead that waits for its Workers owes no report.
//!
//! A candidate that says `completed` also waits for the Worker's check, which ends if it is voided.

use statig::Outcome::{Handled, Super, Transition};
use statig::state_machine;

use super::brief;
use super::context::{Context, Signal, Timer};
use super::events::{Action, Input, Order};
use super::letter::{Body, Disposition, Sending};
use super::pending::{Checking, Handover};
use super::report::{Report, Status};
use super::review::review;
use super::state::{Activity, Lifecycle, TaskState, Topic};
use crate::evidence::{Check, CheckExit, Interruption};
use crate::{Code, Millis, text};

/// How long an agent that has taken a message may take to begin its turn.
const TURN: Millis = Millis::secs(30);

type Next = statig::Outcome<State>;

#[derive(Debug)]
pub(super) struct TaskChart;

#[state_machine(
    initial = "State::created()",
    context_identifier = "cx",
    event_identifier = "signal",
    state(derive(Debug))
)]
impl TaskChart {
    #[state(superstate = "open")]
    fn created(cx: &mut Context, signal: &Signal<'_>) -> Next {
        match signal {
            Signal::Letter(Body::Ready(_)) => prompt(cx, brief::task(&cx.start), 0, "task.first"),
            _ => Super,
        }
    }

    #[state(superstate = "open")]
    fn running(cx: &mut Context, signal: &Signal<'_>) -> Next {
        match *signal {
            Signal::Letter(&Body::Activity(activity)) => {
                let owes_report = activity == Activity::Idle;
                on_activity(cx, activity, owes_report)
            }
            _ => Super,
        }
    }

    #[state(superstate = "open")]
    fn resting() -> Next {
        Super
    }

    #[state(superstate = "open")]
    fn in_review(cx: &mut Context, signal: &Signal<'_>) -> Next {
        match signal {
            Signal::Letter(Body::Activity(Activity::Busy)) => {
                note_activity(cx, Activity::Busy);
                enter(cx, TaskState::Running, "turn.outdates_report")
            }
            Signal::Letter(Body::Close(Disposition::Accepted)) => match objection(cx) {
                Some(why) => refuse_to_accept(cx, why),
                None if cx.start.isolation().is_some() => {
                    cx.decide(Action::Apply, "accept.isolated");
                    Transition(State::applying())
                }
                None => settle(cx, TaskState::Accepted),
            },
            _ => Super,
        }
    }

    #[state]
    fn applying(cx: &mut Context, signal: &Signal<'_>) -> Next {
        match signal {
            Signal::Input(Input::Applied(None)) => settle(cx, TaskState::Accepted),
            Signal::Input(Input::Applied(refusal)) => {
                cx.reply(refusal.clone(), "accept.not_applied");
                Transition(State::in_review())
            }
            _ => Handled,
        }
    }

    #[state(superstate = "open")]
    fn stopping(cx: &mut Context, signal: &Signal<'_>) -> Next {
        let has_stopped = match *signal {
            Signal::Letter(&Body::Took(number)) if is_awaited(cx, number) => {
                cx.pending.handover = Handover::Done;
                cx.state.activity != Activity::Busy
            }
            Signal::Letter(&Body::Activity(activity)) => note_activity(cx, activity),
            Signal::Letter(Body::Report(report)) => {
                return reject(
                    cx,
                    report
                        .flaw()
                        .unwrap_or("The report came after the Worker was told to stop."),
                );
            }
            _ => return Super,
        };
        if !has_stopped {
            return Handled;
        }
        let stopped = enter(cx, TaskState::Stopped, "turn.stopped");
        cx.notify(
            Topic::Stopped,
            "The agent has stopped. Its edits so far stay.",
            "turn.stopped",
        );
        dispatch(cx).unwrap_or(stopped)
    }

    #[state]
    fn settled() -> Next {
        Handled
    }

    #[superstate]
    fn open(cx: &mut Context, signal: &Signal<'_>) -> Next {
        match *signal {
            Signal::Letter(Body::Send(kind, message)) => send(cx, *kind, message),
            Signal::Letter(Body::Stop) => {
                cx.drop_pending("controller.stop");
                let stopping = enter(cx, TaskState::Stopping, "controller.stop");
                cx.order(Order::Abort, "controller.stop");
                cx.pending.handover = Handover::Ordered;
                cx.reply(None, "controller.stop");
                stopping
            }
            Signal::Letter(Body::Close(Disposition::Abandoned)) => settle(cx, TaskState::Abandoned),
            Signal::Letter(Body::Close(Disposition::Accepted)) if cx.state.is_checking => {
                refuse_to_accept(
                    cx,
                    "Its check is still running. Wait for its report.".into(),
                )
            }
            Signal::Letter(Body::Close(Disposition::Accepted)) => {
                let state = cx.state.task_state;
                refuse_to_accept(
                    cx,
                    format!("The task is {state}, and needs a completed report first."),
                )
            }
            Signal::Letter(&Body::Took(number)) if is_awaited(cx, number) => {
                cx.pending.handover = Handover::Taken;
                cx.timers.set(Timer::Turn, cx.now + TURN);
                let topic = if cx.state.run_id == 1 {
                    Topic::TaskAccepted
                } else {
                    Topic::FollowupAccepted
                };
                cx.notify(
                    topic,
                    format!("Run {} is with the agent.", cx.state.run_id),
                    "agent.took",
                );
                Handled
            }
            Signal::Timer(Timer::Turn) => {
                cx.pending.handover = Handover::Done;
                let cause = format!(
                    "The agent began no turn within {TURN} of its message. Check its model and its \
                     login."
                );
                let missing = miss(cx, &cause, "timer.turn");
                dispatch(cx).unwrap_or(missing)
            }
            Signal::Letter(&Body::Activity(activity)) => on_activity(cx, activity, false),
            Signal::Letter(Body::Report(report)) => take_report(cx, report),
            Signal::Letter(Body::ProviderFailed(error)) => {
                cx.pending.provider_error = Some(error.clone());
                Handled
            }
            Signal::Input(Input::Changes(files)) => check_or_commit(cx, files.clone()),
            Signal::Input(Input::Checked(exit)) => on_checked(cx, exit),
            Signal::Timer(Timer::Check) => {
                if let Some(checking) = &mut cx.pending.checking {
                    checking.interruption = Some(Interruption::Limit);
                    cx.decide(Action::EndCheck, "timer.check");
                }
                Handled
            }
            // A key that answers an approval is no message to the agent.
            Signal::Input(Input::Typed(_)) if !cx.state.needs_approval => {
                if !cx.state.paused {
                    cx.update("person.typed", |worker| worker.paused = true);
                    cx.notify(
                        Topic::LocalInput,
                        "A person typed in the Worker's window.",
                        "person.typed",
                    );
                }
                // A turn that settled before the key keeps its report.
                if cx.pending.checking.is_none() {
                    cx.pending.voided |= cx.void("A person typed.", "person.typed");
                }
                Handled
            }
            _ => Handled,
        }
    }
}

/// Every change of the task state goes through here.
fn enter(cx: &mut Context, state: TaskState, rule: &'static str) -> Next {
    cx.update(rule, |worker| worker.task_state = state);
    Transition(match state {
        TaskState::Created => State::created(),
        TaskState::Running => State::running(),
        TaskState::ReadyForReview => State::in_review(),
        TaskState::Stopping => State::stopping(),
        TaskState::Accepted | TaskState::Abandoned => State::settled(),
        TaskState::WaitingAnswer
        | TaskState::Blocked
        | TaskState::Failed
        | TaskState::ReportMissing
        | TaskState::Stopped => State::resting(),
    })
}

fn prompt(cx: &mut Context, text: String, revisions: u32, rule: &'static str) -> Next {
    cx.state.run_id += 1;
    cx.state.revision += revisions;
    let running = enter(cx, TaskState::Running, rule);
    cx.order(Order::Prompt(text), rule);
    cx.pending.handover = Handover::Ordered;
    running
}

fn send(cx: &mut Context, kind: Sending, message: &str) -> Next {
    if let Err(why) = cx.pending.enqueue(kind, message) {
        cx.notify(Topic::InboxRejected, &why, "queue.full");
        cx.reply(Some(Code::InboxFull.because(why)), "queue.full");
        return Handled;
    }
    cx.update("controller.send", |worker| worker.paused = false);
    let next = dispatch(cx).unwrap_or(Handled);
    cx.reply(None, "controller.send");
    next
}

/// Sends the waiting messages, if the agent can have them now.
fn dispatch(cx: &mut Context) -> Option<Next> {
    let is_free = cx.state.lifecycle_state != Lifecycle::Launching
        && cx.state.activity != Activity::Busy
        && cx.pending.handover == Handover::Done;
    if !is_free || cx.state.paused || cx.pending.queue.is_empty() {
        return None;
    }
    let crossed = cx.void("A message was waiting for the agent.", "queue.send");
    let messages = std::mem::take(&mut cx.pending.queue);
    let revised = messages.iter().any(|(kind, _)| *kind == Sending::Revision);
    Some(prompt(
        cx,
        brief::messages(&cx.start, &messages, crossed),
        revised.into(),
        "queue.send",
    ))
}

fn is_awaited(cx: &Context, order: u32) -> bool {
    order == cx.orders && cx.pending.handover == Handover::Ordered
}

/// Notes what the agent is doing, and says whether the latest order's turn has settled with that.
fn note_activity(cx: &mut Context, activity: Activity) -> bool {
    let before = cx.state.activity;
    if activity != before {
        cx.update("agent.activity", |worker| worker.activity = activity);
        cx.notify(Topic::Activity, activity.to_string(), "agent.activity");
    }
    if activity == Activity::Busy {
        cx.void("The agent began another turn.", "turn.began");
        cx.pending.voided = false;
        cx.pending.provider_error = None;
        if cx.pending.handover == Handover::Taken {
            cx.pending.handover = Handover::Done;
            cx.timers.stop(Timer::Turn);
        }
    }
    activity != Activity::Busy && before == Activity::Busy && cx.pending.handover == Handover::Done
}

/// Notes what the agent is doing, and deals with the end of its turn if that has come.
fn on_activity(cx: &mut Context, activity: Activity, owes_report: bool) -> Next {
    if !note_activity(cx, activity) {
        Handled
    } else if let Some(running) = dispatch(cx) {
        running
    } else if cx.pending.candidate.is_some() {
        cx.decide(Action::ListChanges, "turn.settled");
        Handled
    } else if cx.pending.voided {
        miss(
            cx,
            "A person typed in the Worker, which voided its report.",
            "turn.report_voided",
        )
    } else if let Some(error) = cx.pending.provider_error.take()
        && cx.state.task_state == TaskState::Running
    {
        let cause = format!("The agent's model failed, and its turn ended with no report: {error}");
        miss(cx, &cause, "turn.provider_failed")
    } else if owes_report {
        miss(
            cx,
            "The agent's turn ended with no report.",
            "turn.no_report",
        )
    } else {
        Handled
    }
}

fn miss(cx: &mut Context, cause: &str, rule: &'static str) -> Next {
    let missing = enter(cx, TaskState::ReportMissing, rule);
    cx.notify(
        Topic::ReportMissing,
        cause.to_owned() + &held_back(cx),
        rule,
    );
    missing
}

fn take_report(cx: &mut Context, report: &Report) -> Next {
    let crossed = (cx.pending.handover != Handover::Done)
        .then_some("The report crossed a message to the Worker.");
    if let Some(why) = report.flaw().or(crossed) {
        return reject(cx, why);
    }
    let mut report = report.clone();
    if let Some((copy, target)) = cx.start.isolation() {
        report.summary = text::relocate(&report.summary, copy, target);
    }
    if report.status == Status::Progress {
        cx.notify(Topic::Progress, report.summary, "report.progress");
    } else {
        cx.notify(
            Topic::ReportCandidate,
            report.headline(),
            "report.candidate",
        );
        cx.pending.candidate = Some(report);
    }
    cx.reply(None, "report.taken");
    Handled
}

fn reject(cx: &mut Context, why: &str) -> Next {
    cx.notify(Topic::ReportRejected, why, "report.rejected");
    cx.reply(Some(Code::ReportRejected.because(why)), "report.rejected");
    Handled
}

/// A report of finished work waits for the check. Any other counts at once.
fn check_or_commit(cx: &mut Context, changed_files: Option<Vec<String>>) -> Next {
    let candidate = cx.pending.candidate.as_ref();
    let is_completed = candidate.is_some_and(|report| report.status == Status::Completed);
    let Some(plan) = cx.start.check.as_ref().filter(|_| is_completed) else {
        return commit(cx, changed_files, None);
    };
    cx.timers.set(Timer::Check, cx.now + plan.limit_ms);
    cx.pending.checking = Some(Checking {
        changed_files,
        interruption: None,
    });
    cx.update("check.completed", |worker| worker.is_checking = true);
    cx.decide(Action::Check, "check.completed");
    Handled
}

/// Nothing waits for the check of a report that was voided.
fn on_checked(cx: &mut Context, exit: &CheckExit) -> Next {
    let Some((checking, plan)) = cx.stop_checking("check.ended").zip(cx.start.check.as_ref())
    else {
        return Handled;
    };
    let check = plan.judge(exit.clone(), checking.interruption);
    commit(cx, checking.changed_files, Some(check))
}

fn commit(cx: &mut Context, changed_files: Option<Vec<String>>, check: Option<Check>) -> Next {
    let Some(report) = cx.pending.candidate.take() else {
        return Handled;
    };
    let state = match report.status {
        Status::Completed => TaskState::ReadyForReview,
        Status::Question => TaskState::WaitingAnswer,
        Status::Blocked => TaskState::Blocked,
        Status::Failed => TaskState::Failed,
        Status::Progress => TaskState::Running,
    };
    let next = enter(cx, state, "report.commit");
    let summary = report.headline() + &held_back(cx);
    let committed = review(cx, report, changed_files, check);
    cx.pending.obstacles = committed.obstacles();
    cx.record(
        Topic::ReportCommitted,
        true,
        summary,
        Some(Box::new(committed)),
        "report.commit",
    );
    next
}

fn held_back(cx: &Context) -> String {
    match cx.pending.queue.len() {
        waiting @ 1.. if cx.state.paused => {
            format!(" Messages paused until the next worker_send: {waiting}.")
        }
        _ => String::new(),
    }
}

/// Why the work in review can't be accepted.
fn objection(cx: &Context) -> Option<String> {
    if cx.state.activity == Activity::WaitingChildren {
        return Some(
            "The lead still has Workers, which would end with it. Have it close them.".to_owned(),
        );
    }
    let obstacles = text::one_line(&cx.pending.obstacles.join("; "), 2000);
    (!obstacles.is_empty()).then(|| {
        format!(
            "The report and its evidence rule that out ({obstacles}). Send a revision, or close the Worker as \
             abandoned."
        )
    })
}

fn refuse_to_accept(cx: &mut Context, why: String) -> Next {
    cx.reply(Some(Code::NotAcceptable.because(why)), "accept.blocked");
    Handled
}

fn settle(cx: &mut Context, state: TaskState) -> Next {
    cx.drop_pending("controller.close");
    let settled = enter(cx, state, "controller.close");
    cx.reply(None, "controller.close");
    settled
}
