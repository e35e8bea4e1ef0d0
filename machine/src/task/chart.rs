//! The states of a Task, and every way from one to the next.
//!
//! | State        | Phase      | On                                      | Then         |
//! |--------------|------------|-----------------------------------------|--------------|
//! | `queued`     | queued     | the Lock                                | `detached`   |
//! | `detached`   | submitting | an Instance                             | `opening`    |
//! |              |            | the same, in a capture                  | `observing`  |
//! | `opening`    | submitting | `trust`, `landing`, `continue`: Enter   |              |
//! |              |            | `lapsed` on a reused Instance: replace  | `detached`   |
//! |              |            | an empty composer: paste                | `pasted`     |
//! | `pasted`     | submitting | `draft`: Enter                          | `entered`    |
//! | `entered`    | submitting | `draft` after 3 s, allowed `cost`: Enter|              |
//! |              |            | the Ack                                 | `working`    |
//! | `working`    | working    | the answer, the watchdog, a question    | `releasing`  |
//! |              |            | a turn that ends in an error            | `explaining` |
//! |              |            | a cancel                                | `cancelling` |
//! | `observing`  | working    | the turn's end, with no key or watchdog | as `working` |
//! | `explaining` | settling   | its cause, or 1 s                       | `releasing`  |
//! | `cancelling` | settling   | the turn's end, or the last Ctrl-C      | `releasing`  |
//! | `releasing`  | settling   | the Instance is kept or killed          | `ended`      |
//!
//! The superstates hold what several states share, from the inside out: `submitted` (since our
//! Enter), `committed` (since the paste), `attached` and `undecided`. No way leads back from
//! `committed`, which is why a prompt is pasted once.

use statig::Outcome::{Handled, Super, Transition};
use statig::state_machine;

use super::context::{Context, Signal, Timer};
use super::failure::Failure;
use super::{Action, Input};
use crate::chat::Meaning;
use crate::screen::Screen;
use crate::{Key, Millis, Outcome, Phase, PhaseSource};

/// How long a draft may outlast our Enter before the Enter counts as lost.
const STRANDED: Millis = Millis::secs(3);
/// How long a composer may lack its usage row during a turn.
const LAPSE: Millis = Millis::secs(10);
/// How long an error may take to reach the screen.
const EXPLAIN: Millis = Millis::secs(1);
/// How long a launcher may take to say that it stopped freebuff for an update.
const EXPLAIN_EXIT: Millis = Millis::secs(5);
/// How long Esc gets to end the turn.
const AFTER_ESC: Millis = Millis::secs(2);
/// How long each Ctrl-C gets.
const AFTER_CTRL_C: Millis = Millis(600);
const MOST_CTRL_CS: u8 = 3;
/// The whole ladder, whatever the screen does. It leaves time for the kill within 5 s.
const LADDER: Millis = Millis::secs(4);

const HOUR_STARTED: &str = "A new freebuff hour was started for this Task.";
const AGENTS_DECLINED: &str = "freebuff asked to run the agent files in this repository, and was told no. Set trustAgents to allow them.";
const COST_CONFIRMED: &str =
    "freebuff asked to spend from your balance, and was told yes, as confirmCost allows.";

type Next = statig::Outcome<State>;

#[derive(Debug)]
pub(super) struct Chart;

#[state_machine(
    initial = "State::queued()",
    context_identifier = "cx",
    event_identifier = "signal",
    state(derive(Debug))
)]
impl Chart {
    #[state(superstate = "undecided")]
    fn queued(cx: &mut Context, signal: &Signal<'_>) -> Next {
        match signal {
            Signal::Input(Input::Claimed) => {
                cx.enter(Phase::Submitting, PhaseSource::Machine, "lock.claimed", "");
                Transition(State::detached())
            }
            Signal::Input(Input::Dropped(refusal)) => {
                end(cx, Outcome::Dropped(refusal.clone()), "queue.dropped")
            }
            Signal::Input(Input::Cancel | Input::Shutdown) => {
                let outcome = Failure::Cancelled.outcome(cx);
                end(cx, outcome, "cancel.queued")
            }
            _ => Super,
        }
    }

    #[state(superstate = "undecided")]
    fn detached(cx: &mut Context, signal: &Signal<'_>) -> Next {
        match signal {
            Signal::Input(Input::Attached(attached)) if cx.captured => {
                cx.observe(attached);
                Transition(State::observing())
            }
            Signal::Input(Input::Attached(attached)) => {
                cx.attach(attached);
                Transition(State::opening(attached.keyframe.is_some(), Vec::new()))
            }
            Signal::Input(Input::SpawnFailed(cause)) => fail(cx, Failure::SpawnFailed(cause)),
            _ => Super,
        }
    }

    /// `answered` lists the screens that have had their one Enter.
    #[state(superstate = "attached")]
    fn opening(reused: &bool, answered: &mut Vec<Screen>, cx: &mut Context, signal: &Signal<'_>) -> Next {
        match *signal {
            Signal::Screen(screen @ (Screen::Trust | Screen::Landing | Screen::Continue)) => {
                let (rule, warning) = match screen {
                    Screen::Trust => ("open.decline_agents", AGENTS_DECLINED),
                    _ => ("open.start_hour", HOUR_STARTED),
                };
                if !answered.contains(&screen) && cx.press(Key::Enter, rule) {
                    answered.push(screen);
                    cx.warn(warning, rule);
                }
                Handled
            }
            Signal::Screen(Screen::Lapsed) if *reused => {
                cx.detach();
                Transition(State::detached())
            }
            Signal::Screen(Screen::Welcome | Screen::Ready | Screen::Lapsed) => {
                if !cx.press(Key::Paste(cx.paste.clone()), "open.paste") {
                    return Handled;
                }
                cx.timers.stop(Timer::Ready);
                cx.start(Timer::Ack, cx.policy.timings.ack_ms);
                Transition(State::pasted())
            }
            // The launcher replaced freebuff, and the new one asks again.
            Signal::UpdateShown => {
                answered.clear();
                Handled
            }
            Signal::Timer(Timer::Ready) => fail(cx, Failure::NotReady),
            _ => Super,
        }
    }

    /// An Enter in the same read as the paste is lost, so it waits for the echo.
    #[state(superstate = "committed")]
    fn pasted(cx: &mut Context, signal: &Signal<'_>) -> Next {
        match signal {
            Signal::Screen(Screen::Draft) if cx.press(Key::Enter, "submit.enter") => {
                cx.start(Timer::Stranded, STRANDED);
                Transition(State::entered(false, false))
            }
            _ => Super,
        }
    }

    /// `stranded` holds while a second Enter is allowed, and `paid` once a cost is confirmed.
    #[state(superstate = "submitted")]
    fn entered(stranded: &mut bool, paid: &mut bool, cx: &mut Context, signal: &Signal<'_>) -> Next {
        match *signal {
            Signal::Line(Meaning::Sending, line) if cx.forgot(line) => fail(cx, Failure::Forgot),
            Signal::Line(Meaning::Sending, line) => ack(cx, PhaseSource::ChatLog, "ack.send_line", &line.msg),
            Signal::Line(Meaning::StepStarted, line) if cx.is_our_prompt(line) => {
                ack(cx, PhaseSource::ChatLog, "ack.prompt_line", &line.msg)
            }
            Signal::Screen(Screen::Working) => {
                let evidence = cx.watcher.reading.evidence.clone();
                ack(cx, PhaseSource::Screen, "ack.screen", &evidence)
            }
            Signal::Timer(Timer::Stranded) => {
                *stranded = true;
                cx.catch_up();
                Handled
            }
            Signal::Screen(Screen::Draft) if *stranded => {
                *stranded = !cx.press(Key::Enter, "submit.enter_again");
                Handled
            }
            Signal::Screen(Screen::Cost) if cx.policy.confirm_cost => {
                if !*paid && cx.press(Key::Enter, "submit.confirm_cost") {
                    *paid = true;
                    cx.warn(COST_CONFIRMED, "submit.confirm_cost");
                }
                Handled
            }
            _ => Super,
        }
    }

    #[state(superstate = "submitted")]
    fn working(cx: &mut Context, signal: &Signal<'_>) -> Next {
        match *signal {
            Signal::Line(Meaning::Sending, line) if cx.forgot(line) => fail(cx, Failure::Forgot),
            Signal::Progress => {
                cx.restart_freeze();
                Handled
            }
            Signal::Screen(screen) => {
                if screen != Screen::Lapsed {
                    cx.timers.stop(Timer::Lapse);
                } else if !cx.timers.is_running(Timer::Lapse) {
                    cx.start(Timer::Lapse, LAPSE);
                }
                Super
            }
            Signal::Timer(Timer::Lapse) => fail(cx, Failure::Lapsed),
            Signal::Timer(Timer::Freeze) => fail(cx, Failure::Frozen),
            Signal::Timer(Timer::Deadline) => fail(cx, Failure::Deadline),
            _ => Super,
        }
    }

    /// What a screen calls for is the person's business.
    #[state(superstate = "submitted")]
    fn observing(cx: &mut Context, signal: &Signal<'_>) -> Next {
        match signal {
            Signal::Screen(_) => Handled,
            Signal::Input(Input::Cancel) => fail(cx, Failure::Cancelled),
            _ => Super,
        }
    }

    /// The log says that the turn failed before the screen and the chat's file say why.
    #[state(superstate = "committed")]
    fn explaining(cx: &mut Context, signal: &Signal<'_>) -> Next {
        match signal {
            Signal::Timer(Timer::Explain) | Signal::Input(Input::Exited(_) | Input::Shutdown) => {
                fail(cx, Failure::TurnError)
            }
            Signal::Input(Input::Cancel) => Handled,
            _ => Super,
        }
    }

    /// `due` holds once the last key has had its time.
    #[state(superstate = "undecided")]
    fn cancelling(ctrl_cs: &mut u8, due: &mut bool, cx: &mut Context, signal: &Signal<'_>) -> Next {
        match *signal {
            Signal::Line(Meaning::TurnEnded { answered }, line) => {
                cx.record(Meaning::TurnEnded { answered }, line);
                match cx.answer().filter(|_| answered) {
                    Some(answer) => release(cx, Outcome::Done { answer }, "cancel.answer_landed", &line.msg),
                    None if cx.turn.refusal.is_some() => fail(cx, Failure::TurnError),
                    None => fail(cx, Failure::Cancelled),
                }
            }
            Signal::Line(meaning, line) => {
                cx.record(meaning, line);
                Handled
            }
            Signal::Timer(Timer::Rung) if *ctrl_cs < MOST_CTRL_CS => {
                *due = true;
                cx.catch_up();
                Handled
            }
            // On any other screen, Ctrl-C would quit freebuff and give up the hour.
            Signal::Screen(Screen::Working) if *due => {
                if cx.press(Key::CtrlC, "cancel.ctrl_c") {
                    (*ctrl_cs, *due) = (*ctrl_cs + 1, false);
                    cx.start(Timer::Rung, AFTER_CTRL_C);
                }
                Handled
            }
            Signal::Screen(_) if *due => fail(cx, Failure::Cancelled),
            Signal::Timer(Timer::Rung | Timer::Ladder) | Signal::Input(Input::Exited(_)) => {
                fail(cx, Failure::Cancelled)
            }
            Signal::Input(Input::Cancel) => Handled,
            _ => Super,
        }
    }

    /// The outcome is fixed from here on, even if the owner dies.
    #[state]
    #[expect(clippy::borrowed_box, reason = "statig takes a state's fields from these types")]
    fn releasing(ending: &Box<super::Ending>, cx: &mut Context, signal: &Signal<'_>) -> Next {
        match signal {
            Signal::Input(Input::Released(_) | Input::OwnerDied) => {
                cx.end(ending.clone(), "end.released");
                Transition(State::ended())
            }
            _ => Handled,
        }
    }

    #[state]
    fn ended() -> Next {
        Handled
    }

    #[superstate(superstate = "committed")]
    fn submitted(cx: &mut Context, signal: &Signal<'_>) -> Next {
        match *signal {
            Signal::Line(meaning, line) => {
                cx.record(meaning, line);
                let Meaning::TurnEnded { answered } = meaning else { return Handled };
                cx.settle(PhaseSource::ChatLog, "turn.ended", &line.msg);
                match cx.answer() {
                    Some(answer) if answered => release(cx, Outcome::Done { answer }, "turn.answered", ""),
                    None if answered => fail(cx, Failure::NoText),
                    // Nothing can outweigh a refusal, and the halt must not wait.
                    _ if cx.turn.refusal.is_some() => fail(cx, Failure::TurnError),
                    _ => {
                        cx.start(Timer::Explain, if cx.is_exiting() { EXPLAIN_EXIT } else { EXPLAIN });
                        Transition(State::explaining())
                    }
                }
            }
            Signal::Screen(Screen::Question) => fail(cx, Failure::Question),
            Signal::Input(Input::Cancel) => {
                cx.settle(PhaseSource::Machine, "cancel.asked", "");
                cx.decide(Action::Send(Key::Esc), "cancel.esc", "");
                cx.start(Timer::Rung, AFTER_ESC);
                cx.start(Timer::Ladder, LADDER);
                Transition(State::cancelling(0, false))
            }
            _ => Super,
        }
    }

    #[superstate(superstate = "attached")]
    fn committed(cx: &mut Context, signal: &Signal<'_>) -> Next {
        match signal {
            Signal::UpdateShown | Signal::NewProcess => fail(cx, Failure::Restarted),
            Signal::Timer(Timer::Ack) => fail(cx, Failure::AckMissing),
            _ => Super,
        }
    }

    /// None of these screens gets a key.
    #[superstate(superstate = "undecided")]
    fn attached(cx: &mut Context, signal: &Signal<'_>) -> Next {
        match *signal {
            Signal::Screen(Screen::TakeOver) => fail(cx, Failure::SlotHeld),
            Signal::Screen(Screen::Superseded) => fail(cx, Failure::Superseded),
            Signal::Screen(Screen::Cost) => fail(cx, Failure::Cost),
            Signal::Screen(Screen::Login) => fail(cx, Failure::Login),
            Signal::Screen(Screen::Blocked) => fail(cx, Failure::Blocked),
            Signal::Input(Input::Exited(status)) => fail(cx, Failure::Exited(*status)),
            _ => Super,
        }
    }

    #[superstate]
    fn undecided(cx: &mut Context, signal: &Signal<'_>) -> Next {
        match signal {
            Signal::Input(Input::Cancel | Input::Shutdown) => fail(cx, Failure::Cancelled),
            Signal::Input(Input::LogFailed(cause)) => fail(cx, Failure::LogFailed(cause)),
            Signal::Input(Input::OwnerDied) => end(cx, Outcome::Abandoned, "owner.died"),
            Signal::Input(Input::Warning(warning)) => {
                cx.warn(warning, "host.warning");
                Handled
            }
            _ => Handled,
        }
    }
}

fn ack(cx: &mut Context, source: PhaseSource, rule: &'static str, evidence: &str) -> Next {
    cx.enter(Phase::Working, source, rule, evidence);
    cx.start_watchdog();
    Transition(State::working())
}

fn fail(cx: &mut Context, failure: Failure<'_>) -> Next {
    cx.last_look();
    let (outcome, evidence) = (failure.outcome(cx), cx.watcher.reading.evidence.clone());
    cx.settle(failure.source(), failure.rule(), &evidence);
    release(cx, outcome, failure.rule(), "")
}

fn release(cx: &mut Context, outcome: Outcome, rule: &'static str, evidence: &str) -> Next {
    Transition(State::releasing(cx.release(outcome, rule, evidence)))
}

/// For a Task with no Instance to wait for.
fn end(cx: &mut Context, outcome: Outcome, rule: &'static str) -> Next {
    cx.last_look();
    let ending = cx.ending(outcome);
    cx.end(ending, rule);
    Transition(State::ended())
}
