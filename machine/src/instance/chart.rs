//! The states of an Instance, and every way from one to the next.
//!
//! | State      | On                                       | Then       |
//! |------------|------------------------------------------|------------|
//! | `unborn`   | a Task wants it: spawn                   | `spawning` |
//! | `spawning` | its process: lend                        | `lent`     |
//! | `lent`     | the Task is done                         | `saving`   |
//! | `saving`   | the chat is on disk, or 1 s              | `idle`     |
//! |            | the same, in a copy: kill                | `dying`    |
//! | `idle`     | a Task that it suits                     | `checking` |
//! |            | a Task that it doesn't suit: kill        | `dying`    |
//! |            | `idleMs`: kill                           | `dying`    |
//! | `checking` | `ready`, for a follow-up: lend           | `lent`     |
//! |            | `ready`, for any other Task: send `/new` | `typed`    |
//! | `typed`    | `draft`: Enter                           | `clearing` |
//! | `clearing` | an empty composer: lend                  | `lent`     |
//! | `dying`    | its tree is gone                         | `ended`    |
//!
//! The last three before `dying` are `renewing`: any other screen, or 5 s, kills the Instance so
//! that the Task gets a new one. A stop kills it in every state.
//!
//! It suits a Task if it is running, was launched as a new one would be, and has a follow-up's chat
//! open.
//!
//! A probe's or a capture's Instance is `watched` whenever it isn't `lent`. It gets no key and has
//! no timeout, and each turn that a person starts becomes a Task.

use statig::Outcome::{Handled, Super, Transition};
use statig::state_machine;

use super::context::{Context, Signal};
use super::events::{Action, Input, Memory, Purpose, Request, Why};
use crate::screen::Screen;
use crate::watcher::{CLOSELY, NOW_AND_THEN};
use crate::wording::halt_message;
use crate::{Key, Keyframe, Millis, TaskId};

/// freebuff saves its chat up to 200 ms after the turn's end, and a follow-up needs that file.
const SAVE: Millis = Millis::secs(1);
const RENEW: Millis = Millis::secs(5);

type Next = statig::Outcome<State>;

#[derive(Debug)]
pub(super) struct Chart;

#[state_machine(
    initial = "State::unborn()",
    context_identifier = "cx",
    event_identifier = "signal",
    state(derive(Debug))
)]
impl Chart {
    #[state(superstate = "alive")]
    fn unborn(cx: &mut Context, signal: &Signal<'_>) -> Next {
        let task = match signal {
            Signal::Input(Input::Wanted(task, _)) => Some(task.clone()),
            Signal::Input(Input::Opened) => None,
            _ => return Super,
        };
        cx.decide(Action::Spawn, "instance.wanted");
        Transition(State::spawning(task))
    }

    #[state(superstate = "alive")]
    fn spawning(task: &Option<TaskId>, cx: &mut Context, signal: &Signal<'_>) -> Next {
        let Signal::Input(Input::Spawned(_)) = signal else {
            return Super;
        };
        let Some(task) = task else {
            return watch(cx, None);
        };
        cx.decide(Action::Lend(task.clone(), None), "lend.new");
        Transition(State::lent())
    }

    #[state(superstate = "alive")]
    fn lent(cx: &mut Context, signal: &Signal<'_>) -> Next {
        let Signal::Input(Input::Returned(keyframe)) = signal else {
            return Super;
        };
        if cx.purpose != Purpose::Tasks {
            return watch(cx, Some(keyframe));
        }
        cx.watcher.restart(cx.now, Some(keyframe));
        cx.timeout = Some(cx.now + SAVE);
        Transition(State::saving())
    }

    #[state(superstate = "alive")]
    fn watched(cx: &mut Context, signal: &Signal<'_>) -> Next {
        match signal {
            Signal::Screen(screen) if cx.watcher.report(cx.now).is_some() => {
                cx.decide(
                    Action::Saw(*screen, cx.watcher.reading.level),
                    "screen.signature",
                );
                Handled
            }
            Signal::Input(Input::Chat(_, line)) if line.begins_turn(&cx.policy.signatures) => {
                cx.decide(Action::TurnBegan, "capture.send_line");
                Handled
            }
            Signal::Input(Input::Wanted(task, _)) => lend(cx, task, "lend.capture"),
            _ => Super,
        }
    }

    #[state(superstate = "alive")]
    fn saving(cx: &mut Context, signal: &Signal<'_>) -> Next {
        let rule = match signal {
            Signal::Input(Input::Saved) => "chat.saved",
            Signal::Timeout => "timer.save",
            _ => return Super,
        };
        // An Instance must not outlast its copy, which goes whenever that is applied.
        if cx.is_in_copy {
            return kill(cx, Why::Stopped, "reuse.in_copy");
        }
        cx.decide(Action::Idle, rule);
        cx.timeout = Some(cx.now + cx.policy.timings.idle_ms);
        Transition(State::idle())
    }

    #[state(superstate = "alive")]
    fn idle(cx: &mut Context, signal: &Signal<'_>) -> Next {
        match signal {
            Signal::Input(Input::Requested(request)) => match objection(request) {
                Some(rule) => kill(cx, Why::Unsuitable, rule),
                None if request.continues.is_some() => check(cx, &request.task, Memory::Kept),
                None => check(cx, &request.task, Memory::Blank),
            },
            // Streams of formats 1 and 2 have this in place of a request.
            Signal::Input(Input::Wanted(task, memory)) => check(cx, task, *memory),
            Signal::Timeout => kill(cx, Why::Idle, "timer.idle"),
            _ => Super,
        }
    }

    #[state(superstate = "renewing")]
    fn checking(task: &TaskId, memory: &Memory, cx: &mut Context, signal: &Signal<'_>) -> Next {
        match signal {
            Signal::Screen(Screen::Ready) if !cx.is_current() => Handled,
            Signal::Screen(Screen::Ready) if *memory == Memory::Kept => {
                lend(cx, task, "lend.same_chat")
            }
            Signal::Screen(Screen::Ready) => {
                cx.decide(Action::Send(Key::New), "renew.type");
                Transition(State::typed(task.clone()))
            }
            // The screen can lag the end of the turn.
            Signal::Screen(Screen::Working) => Handled,
            _ => Super,
        }
    }

    #[state(superstate = "renewing")]
    fn typed(task: &TaskId, cx: &mut Context, signal: &Signal<'_>) -> Next {
        match signal {
            Signal::Screen(Screen::Draft) if cx.is_current() => {
                cx.decide(Action::Send(Key::Enter), "renew.enter");
                Transition(State::clearing(task.clone()))
            }
            Signal::Screen(Screen::Draft | Screen::Ready) => Handled,
            _ => Super,
        }
    }

    #[state(superstate = "renewing")]
    fn clearing(task: &TaskId, cx: &mut Context, signal: &Signal<'_>) -> Next {
        match signal {
            // Output that the host still holds would miss the keyframe, and so the Task's screen.
            Signal::Screen(Screen::Ready | Screen::Welcome) if cx.is_current() => {
                lend(cx, task, "lend.new_chat")
            }
            Signal::Screen(Screen::Draft | Screen::Ready | Screen::Welcome) => Handled,
            _ => Super,
        }
    }

    #[state]
    fn dying(why: &Why, cx: &mut Context, signal: &Signal<'_>) -> Next {
        match signal {
            Signal::Input(Input::Killed | Input::OwnerDied) => end(cx, *why, "tree.gone"),
            _ => Handled,
        }
    }

    #[state]
    fn ended() -> Next {
        Handled
    }

    #[superstate(superstate = "alive")]
    fn renewing(cx: &mut Context, signal: &Signal<'_>) -> Next {
        match signal {
            // Without frame markers, a screen can be read half drawn.
            Signal::Screen(Screen::Blank | Screen::Unknown) => Handled,
            Signal::Screen(_) => kill(cx, Why::Unsuitable, "renew.not_ready"),
            Signal::Timeout => kill(cx, Why::Unsuitable, "timer.renew"),
            _ => Super,
        }
    }

    #[superstate]
    fn alive(cx: &mut Context, signal: &Signal<'_>) -> Next {
        match signal {
            Signal::Input(Input::Stop(why)) => kill(cx, *why, "stop"),
            Signal::Input(Input::OwnerDied) => end(cx, Why::Orphaned, "owner.died"),
            Signal::Input(Input::Chat(_, line)) => {
                if let Some(refusal) = cx.policy.signatures.causes.refusal_in(line) {
                    cx.decide(Action::Halt(halt_message(&refusal)), "service.refused");
                }
                Handled
            }
            _ => Handled,
        }
    }
}

/// The rule by which an idle Instance can't serve a Task, if there is one.
fn objection(request: &Request) -> Option<&'static str> {
    if !request.is_running {
        Some("reuse.not_running")
    } else if !request.has_same_launch {
        Some("reuse.other_launch")
    } else if request.continues.is_some() && request.continues != request.open_chat {
        // freebuff only loads a chat as it starts.
        Some("reuse.other_chat")
    } else {
        None
    }
}

fn check(cx: &mut Context, task: &TaskId, memory: Memory) -> Next {
    cx.watcher.pace = Some(CLOSELY);
    cx.timeout = Some(cx.now + RENEW);
    cx.catch_up();
    Transition(State::checking(task.clone(), memory))
}

fn watch(cx: &mut Context, keyframe: Option<&Keyframe>) -> Next {
    cx.watcher.pace = Some(NOW_AND_THEN);
    cx.watcher.restart(cx.now, keyframe);
    Transition(State::watched())
}

fn lend(cx: &mut Context, task: &TaskId, rule: &'static str) -> Next {
    cx.rest();
    cx.decide(
        Action::Lend(task.clone(), Some(cx.watcher.terminal.keyframe())),
        rule,
    );
    Transition(State::lent())
}

fn kill(cx: &mut Context, why: Why, rule: &'static str) -> Next {
    cx.rest();
    cx.decide(Action::Kill(why), rule);
    Transition(State::dying(why))
}

fn end(cx: &mut Context, why: Why, rule: &'static str) -> Next {
    cx.rest();
    cx.decide(Action::Ended(why), rule);
    Transition(State::ended())
}
