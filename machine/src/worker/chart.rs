//! A Worker's lifecycle. `task.rs` has the states of its task.
//!
//! | State          | On                                           | Then           |
//! |----------------|----------------------------------------------|----------------|
//! | `launching`    | the agent is ready: give it the task         | `connected`    |
//! |                | 60 s with no key typed: kill                 | `dying`        |
//! | `connected`    | 30 s with no word from the agent             | `unresponsive` |
//! | `unresponsive` | any word from it                             | `connected`    |
//! | these three    | a close that is in order: tell it to exit    | `closing`      |
//! | the last two   | a person detaches it                         | `disconnected` |
//! | `closing`      | 15 s: say that the exit is unconfirmed       |                |
//! | any            | the agent exits, or the host is found dead   | `closed`       |
//! |                | its window or lead goes, or a person ends it | `dying`        |
//! | `dying`        | its tree is gone                             | `closed`       |

use statig::Outcome::{Handled, Super, Transition};
use statig::blocking::{IntoStateMachineExt, StateMachine};
use statig::state_machine;

use super::context::{Context, LAUNCH, Signal, Timer};
use super::events::{Action, Input, Order};
use super::heartbeat::SILENCE;
use super::letter::Body;
use super::state::{Lifecycle, TaskState, Topic, WorkerState};
use super::task::TaskChart;
use crate::{Code, Millis, text};

const EXIT: Millis = Millis::secs(15);

pub(super) const HOST_DIED: &str = "The Worker's host died.";

type Next = statig::Outcome<State>;

pub(super) struct Chart {
    task: StateMachine<TaskChart>,
}

impl Chart {
    pub(super) fn new() -> Self {
        Self {
            task: TaskChart.state_machine(),
        }
    }

    /// Once the task is settled, the agent is told to exit.
    fn pass_to_task(&mut self, cx: &mut Context, signal: &Signal<'_>) -> Next {
        self.task.handle_with_context(signal, cx);
        if !matches!(
            cx.state.task_state,
            TaskState::Accepted | TaskState::Abandoned
        ) {
            return Super;
        }
        cx.timers.stop_all();
        cx.timers.set(Timer::Lifecycle, cx.now + EXIT);
        cx.update("controller.close", |worker| {
            worker.lifecycle_state = Lifecycle::Closing
        });
        cx.order(Order::Exit, "controller.close");
        Transition(State::closing(false))
    }
}

#[state_machine(
    initial = "State::launching()",
    context_identifier = "cx",
    event_identifier = "signal",
    state(derive(Debug))
)]
impl Chart {
    #[state(superstate = "alive")]
    fn launching(&mut self, cx: &mut Context, signal: &Signal<'_>) -> Next {
        match signal {
            Signal::Letter(Body::Ready(model)) => {
                cx.notify(Topic::WorkerReady, model.to_string(), "agent.ready");
                let next = connect(cx, "agent.ready");
                self.task.handle_with_context(signal, cx);
                next
            }
            Signal::Letter(Body::Send(..) | Body::Close(_)) => self.pass_to_task(cx, signal),
            // The person may be answering a question that the agent asks at its start.
            Signal::Input(Input::Typed(_)) => {
                cx.timers.set(Timer::Lifecycle, cx.now + LAUNCH);
                Handled
            }
            Signal::Letter(Body::Stop) => {
                refuse(cx, "The Worker is still launching. Close it to give it up.")
            }
            Signal::Input(Input::SpawnFailed(cause)) => {
                end(cx, Topic::LaunchFailed, cause, "spawn.failed")
            }
            Signal::Input(Input::Exited(status)) => {
                let cause = format!("The agent exited with status {status} before it was ready.");
                end(
                    cx,
                    Topic::LaunchFailed,
                    &with_screen(cx, &cause),
                    "agent.exited",
                )
            }
            Signal::Timer(Timer::Lifecycle) => {
                let cause = with_screen(
                    cx,
                    &format!("The agent was not ready after {LAUNCH}, and was ended."),
                );
                kill(cx, Topic::LaunchFailed, &cause, "timer.launch")
            }
            _ => Super,
        }
    }

    #[state(superstate = "working")]
    fn connected(cx: &mut Context, signal: &Signal<'_>) -> Next {
        match signal {
            Signal::Input(Input::Silent) => {
                cx.update("agent.silent", |worker| {
                    worker.lifecycle_state = Lifecycle::Unresponsive
                });
                let summary =
                    format!("The agent has sent no heartbeat for {SILENCE}. It may yet recover.");
                cx.notify(Topic::Unresponsive, summary, "agent.silent");
                Transition(State::unresponsive())
            }
            _ => Super,
        }
    }

    #[state(superstate = "working")]
    fn unresponsive(cx: &mut Context, signal: &Signal<'_>) -> Next {
        match signal {
            Signal::Heard => connect(cx, "agent.heard"),
            _ => Super,
        }
    }

    #[state(superstate = "alive")]
    fn disconnected(cx: &mut Context, signal: &Signal<'_>) -> Next {
        match signal {
            Signal::Letter(Body::Send(..) | Body::Stop | Body::Close(_) | Body::Report(_)) => {
                refuse(
                    cx,
                    "A person detached this Worker, so it is no longer supervised.",
                )
            }
            Signal::Input(Input::LeadDied) => Handled,
            _ => Super,
        }
    }

    #[state(superstate = "alive")]
    fn closing(overdue: &mut bool, cx: &mut Context, signal: &Signal<'_>) -> Next {
        match signal {
            Signal::Input(Input::Exited(0)) if !*overdue => {
                close(cx, "agent.exited");
                cx.record(
                    Topic::ChildExit,
                    false,
                    "The agent exited as it was told.".into(),
                    None,
                    "agent.exited",
                );
                Transition(State::closed())
            }
            Signal::Timer(Timer::Lifecycle) => {
                *overdue = true;
                let summary = format!(
                    "The agent has not exited {EXIT} after it was told to. A person can end it \
                     with `pi-freebuff workers end {}`.",
                    cx.start.id
                );
                cx.notify(Topic::ChildExitUnconfirmed, summary, "timer.exit");
                Handled
            }
            Signal::Letter(Body::Send(..) | Body::Stop | Body::Close(_) | Body::Report(_)) => {
                refuse(cx, "The Worker has been told to exit already.")
            }
            _ => Super,
        }
    }

    /// `topic` and `cause` are for the notice that follows the kill.
    #[state]
    #[expect(
        clippy::ptr_arg,
        reason = "statig takes a state's fields from these types"
    )]
    fn dying(topic: &Topic, cause: &String, cx: &mut Context, signal: &Signal<'_>) -> Next {
        match signal {
            Signal::Input(Input::Killed | Input::OwnerDied) => end(cx, *topic, cause, "tree.gone"),
            _ => Handled,
        }
    }

    #[state]
    fn closed() -> Next {
        Handled
    }

    #[superstate(superstate = "alive")]
    fn working(&mut self, cx: &mut Context, signal: &Signal<'_>) -> Next {
        match signal {
            Signal::Letter(Body::Model(model)) => {
                cx.notify(Topic::ModelChanged, model.to_string(), "agent.model");
                Handled
            }
            Signal::Letter(Body::Approval(call)) => {
                cx.update("agent.approval", |worker| {
                    worker.needs_approval = call.is_some()
                });
                if let Some(call) = call {
                    let call = text::one_line(call, 1000);
                    let summary = format!("The agent waits for a person to approve: {call}");
                    cx.notify(Topic::ApprovalNeeded, summary, "agent.approval");
                }
                Handled
            }
            Signal::Letter(Body::Detach) => {
                cx.timers.stop_all();
                cx.drop_pending("person.detach");
                cx.update("person.detach", |worker| {
                    worker.lifecycle_state = Lifecycle::Disconnected
                });
                let summary = "A person detached the agent. It goes on unsupervised.";
                cx.notify(Topic::Disconnected, summary, "person.detach");
                Transition(State::disconnected())
            }
            _ => self.pass_to_task(cx, signal),
        }
    }

    #[superstate]
    fn alive(cx: &mut Context, signal: &Signal<'_>) -> Next {
        let exit = Topic::ChildExit;
        match signal {
            Signal::Input(Input::Exited(status)) => end(
                cx,
                exit,
                &format!("The agent exited with status {status}."),
                "agent.exited",
            ),
            Signal::Input(Input::OwnerDied) => end(cx, exit, HOST_DIED, "owner.died"),
            Signal::Input(Input::HungUp) => kill(
                cx,
                exit,
                "The Worker's window was closed, or its host was ended.",
                "host.hung_up",
            ),
            Signal::Input(Input::LeadDied) => {
                kill(cx, exit, "The Worker's lead is gone.", "lead.died")
            }
            Signal::Letter(Body::Kill) => {
                cx.reply(None, "person.kill");
                kill(cx, exit, "A person ended the Worker.", "person.kill")
            }
            _ => Handled,
        }
    }
}

fn connect(cx: &mut Context, rule: &'static str) -> Next {
    cx.timers.stop(Timer::Lifecycle);
    cx.update(rule, |worker| worker.lifecycle_state = Lifecycle::Connected);
    Transition(State::connected())
}

fn refuse(cx: &mut Context, why: &str) -> Next {
    cx.reply(Some(Code::InvalidState.because(why)), "letter.out_of_place");
    Handled
}

fn with_screen(cx: &Context, cause: &str) -> String {
    match text::last_rows(cx.terminal.text().lines()).as_str() {
        "" => cause.to_owned(),
        rows => format!("{cause} Its last screen:\n{rows}"),
    }
}

fn kill(cx: &mut Context, topic: Topic, cause: &str, rule: &'static str) -> Next {
    cx.timers.stop_all();
    cx.decide(Action::Kill, rule);
    Transition(State::dying(topic, cause.to_owned()))
}

fn end(cx: &mut Context, topic: Topic, cause: &str, rule: &'static str) -> Next {
    close(cx, rule);
    cx.notify(topic, cause, rule);
    Transition(State::closed())
}

fn close(cx: &mut Context, rule: &'static str) {
    cx.timers.stop_all();
    cx.drop_pending(rule);
    cx.update(rule, WorkerState::close);
}
