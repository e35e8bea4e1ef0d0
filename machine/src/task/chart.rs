//! The states of a Task, and every way from one to the next.
//!
//! | State        | Phase      | On                                      | Then         |
//! |--------------|------------|-----------------------------------------|--------------|
//! | `queued`     | queued     | the Lock                                | `detached`   |
//! |              |            | its [waiter](crate::queue) gives up     | `ended`      |
//! | `detached`   | submitting | an Instance                             | `opening`    |
//! |              |            | the same, in a capture                  | `observing`  |
//! | `opening`    | submitting | `trust`, `landing`, `continue`: Enter   |              |
//! |              |            | `lapsed` on a reused Instance: replace  | `detached`   |
//! |              |            | an empty composer: a snapshot, once     |              |
//! |              |            | an empty composer after that: paste     | `pasted`     |
//! | `pasted`     | submitting | `draft`: Enter                          | `entered`    |
//! | `entered`    | submitting | `draft` after 3 s, allowed `cost`: Enter|              |
//! |              |            | the Ack                                 | `working`    |
//! | `working`    | working    | the turn's last line, or the watchdog   | `releasing`  |
//! |              |            | an idle screen for 5 or 10 s            | `releasing`  |
//! |              |            | a last line that says error             | `explaining` |
//! |              |            | a question                              | `asking`     |
//! |              |            | a cancel                                | `cancelling` |
//! | `observing`  | working    | the turn's end, with no key or watchdog | as `working` |
//! | `asking`     | working    | freebuff's save of the chat, or 6 s     | `releasing`  |
//! | `explaining` | settling   | its cause, or 1 s                       | `releasing`  |
//! | `cancelling` | settling   | the turn's end, or the last Ctrl-C      | `releasing`  |
//! | `releasing`  | settling   | the Instance is kept or killed          | `ended`      |
//! |              |            | the same, with an answer and a check    | `checking`   |
//! | `checking`   | settling   | its time limit, or a cancel: end it     |              |
//! |              |            | the check's exit                        | `ended`      |
//!
//! The superstates hold what several states share, from the inside out: `submitted` (since our
//! Enter), `committed` (since the paste), `attached` and `undecided`. No way leads back from
//! `committed`, which is why a prompt is pasted once. A refusal halts the product in any state,
//! and leaves the Task to end as it will.

use statig::Outcome::{Handled, Super, Transition};
use statig::state_machine;

use super::context::{Context, Protection, Signal, Timer};
use super::events::{Action, Ending, Input};
use super::explain;
use super::failure::Failure;
use super::gates::Gates;
use crate::chat::{Cause, Meaning};
use crate::evidence::Interruption;
use crate::screen::Screen;
use crate::{Key, Millis, Outcome, Phase, PhaseSource, queue};

/// How long a draft may outlast our Enter before the Enter counts as lost.
const STRANDED: Millis = Millis::secs(3);
/// freebuff saves a running chat every 5 s, and a follow-up goes on from that save.
const SAVE: Millis = Millis::secs(6);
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
            Signal::Input(Input::Queue(news)) => wait(cx, Some(news)),
            Signal::Timer(Timer::Queue) => wait(cx, None),
            Signal::Input(Input::Claimed) => {
                cx.timers.stop(Timer::Queue);
                cx.enter(Phase::Submitting, PhaseSource::Machine, "lock.claimed", "");
                Transition(State::detached())
            }
            Signal::Input(Input::Dropped(refusal)) => {
                end(cx, Outcome::Dropped(refusal.clone()), "queue.dropped")
            }
            Signal::Input(Input::Cancel) => withdraw(cx, Failure::Cancelled),
            Signal::Input(Input::Shutdown) => withdraw(cx, Failure::ShutDown),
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
                Transition(State::opening(
                    attached.keyframe.is_some(),
                    Gates::default(),
                ))
            }
            Signal::Input(Input::SpawnFailed(cause)) => fail(cx, Failure::SpawnFailed(cause)),
            Signal::Input(Input::Dropped(refusal)) => {
                end(cx, Outcome::Dropped(refusal.clone()), "snapshot.failed")
            }
            _ => Super,
        }
    }

    #[state(superstate = "attached")]
    fn opening(reused: &bool, gates: &mut Gates, cx: &mut Context, signal: &Signal<'_>) -> Next {
        match *signal {
            Signal::Screen(Screen::Trust) => {
                gates.decline_agents(cx);
                Handled
            }
            Signal::Screen(Screen::Landing | Screen::Continue) => {
                gates.start_hour(cx);
                Handled
            }
            Signal::Screen(Screen::Lapsed) if *reused => {
                cx.detach();
                Transition(State::detached())
            }
            Signal::Input(Input::Snapshot(_)) => {
                cx.protection = Protection::Settled;
                cx.catch_up();
                Handled
            }
            Signal::Input(Input::Dropped(refusal)) => {
                release(cx, Outcome::Dropped(refusal.clone()), "snapshot.failed", "")
            }
            Signal::Screen(Screen::Welcome | Screen::Ready | Screen::Lapsed) => {
                if !cx.may_paste() || !cx.press(Key::Paste(cx.paste.clone()), "open.paste") {
                    return Handled;
                }
                gates.passed(cx);
                cx.await_ack();
                Transition(State::pasted())
            }
            Signal::UpdateShown => {
                gates.reopen();
                Handled
            }
            Signal::Timer(Timer::Gate) => gates
                .obstacle(cx)
                .map_or(Handled, |failure| fail(cx, failure)),
            Signal::Timer(Timer::Ready) => fail(cx, gates.timeout(cx)),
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
    fn entered(
        stranded: &mut bool,
        paid: &mut bool,
        cx: &mut Context,
        signal: &Signal<'_>,
    ) -> Next {
        match *signal {
            Signal::Line(Meaning::Sending, line) if cx.forgot(line) => fail(cx, Failure::Forgot),
            Signal::Line(Meaning::Sending, line) => {
                ack(cx, PhaseSource::ChatLog, "ack.send_line", &line.msg)
            }
            Signal::Line(
                meaning @ (Meaning::StepStarted {
                    has_our_prompt: true,
                }
                | Meaning::StepEnded { main: true }),
                line,
            ) => {
                let next = ack(cx, PhaseSource::ChatLog, "ack.prompt_line", &line.msg);
                cx.record(meaning, line);
                next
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
                    cx.cost_answered = true;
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
            // Only the idle timer may call this displaced, since steps can still be arriving.
            Signal::Screen(Screen::Superseded) => Handled,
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

    /// A kill would lose the steps since freebuff's last save.
    #[state(superstate = "submitted")]
    fn asking(cx: &mut Context, signal: &Signal<'_>) -> Next {
        match signal {
            Signal::Screen(Screen::Working) => {
                cx.timers.stop(Timer::Save);
                cx.start_watchdog();
                Transition(State::working())
            }
            Signal::Screen(_) => {
                cx.note_question();
                Handled
            }
            Signal::Timer(Timer::Save | Timer::Idle | Timer::Freeze | Timer::Deadline)
            | Signal::Input(
                Input::Questions(_) | Input::Cancel | Input::Shutdown | Input::Exited(_),
            ) => fail(cx, Failure::Question),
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
            Signal::Line(meaning @ Meaning::TurnEnded(output), line) => {
                cx.record(meaning, line);
                match cx.result(output) {
                    Ok(answer) => release(
                        cx,
                        Outcome::Done { answer },
                        "cancel.answer_landed",
                        &line.msg,
                    ),
                    Err(_) if cx.refusal.is_some() => fail(cx, Failure::TurnError),
                    Err(_) => fail(cx, Failure::Cancelled),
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
                    *ctrl_cs += 1;
                    *due = false;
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
    #[expect(
        clippy::borrowed_box,
        reason = "statig takes a state's fields from these types"
    )]
    fn releasing(ending: &Box<Ending>, cx: &mut Context, signal: &Signal<'_>) -> Next {
        match signal {
            Signal::Input(Input::Released(_)) if cx.start_check(ending) => {
                Transition(State::checking(ending.clone()))
            }
            Signal::Input(Input::Released(_) | Input::OwnerDied) => {
                cx.end_checked(ending.clone(), None, "end.released");
                Transition(State::ended())
            }
            _ => Handled,
        }
    }

    /// The answer is kept, however the check ends.
    #[state]
    #[expect(
        clippy::borrowed_box,
        reason = "statig takes a state's fields from these types"
    )]
    fn checking(ending: &Box<Ending>, cx: &mut Context, signal: &Signal<'_>) -> Next {
        match signal {
            Signal::Timer(Timer::Check) => {
                cx.interrupt_check(Interruption::Limit, "timer.check");
                Handled
            }
            Signal::Input(Input::Cancel | Input::Shutdown) => {
                cx.interrupt_check(Interruption::Cancel, "cancel.check");
                Handled
            }
            Signal::Input(Input::Checked(exit)) => {
                cx.end_checked(ending.clone(), Some(exit), "end.checked");
                Transition(State::ended())
            }
            Signal::Input(Input::OwnerDied | Input::LogFailed(_)) => {
                cx.end_checked(ending.clone(), None, "end.unchecked");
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
                let Meaning::TurnEnded(output) = meaning else {
                    return Handled;
                };
                cx.settle(PhaseSource::ChatLog, "turn.ended", &line.msg);
                match cx.result(output) {
                    Ok(answer) => release(cx, Outcome::Done { answer }, "turn.answered", ""),
                    // Nothing that may still be shown could outweigh a refusal.
                    Err(_) if cx.refusal.is_some() => fail(cx, Failure::TurnError),
                    Err(Failure::TurnError) => {
                        let is_exiting = cx.logged_cause() == Some(Cause::Signal);
                        cx.start(
                            Timer::Explain,
                            if is_exiting { EXPLAIN_EXIT } else { EXPLAIN },
                        );
                        Transition(State::explaining())
                    }
                    Err(failure) => fail(cx, failure),
                }
            }
            Signal::Timer(Timer::Idle) => fail(cx, cx.idle_failure()),
            Signal::Screen(Screen::Question) => {
                cx.enter(Phase::Working, PhaseSource::Screen, "ack.screen", "");
                cx.timers.stop(Timer::Ack);
                cx.start(Timer::Save, SAVE);
                cx.note_question();
                Transition(State::asking())
            }
            Signal::Input(Input::Cancel) => {
                cx.settle(PhaseSource::Machine, "cancel.asked", "");
                cx.check_interruption = Some(Interruption::Cancel);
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
            Signal::Screen(Screen::Cost) if !cx.cost_answered => fail(cx, Failure::Cost),
            Signal::Screen(Screen::Login) => fail(cx, Failure::Login),
            Signal::Screen(Screen::Blocked) => fail(cx, Failure::Blocked),
            Signal::Input(Input::Exited(status)) => fail(cx, Failure::Exited(*status)),
            _ => Super,
        }
    }

    #[superstate]
    fn undecided(cx: &mut Context, signal: &Signal<'_>) -> Next {
        match signal {
            Signal::Input(Input::Cancel) => fail(cx, Failure::Cancelled),
            Signal::Input(Input::Shutdown) => fail(cx, Failure::ShutDown),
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

fn wait(cx: &mut Context, news: Option<&queue::Input>) -> Next {
    match cx.wait(news) {
        Some(refusal) => end(cx, Outcome::Dropped(refusal), "queue.dropped"),
        None => Handled,
    }
}

fn ack(cx: &mut Context, source: PhaseSource, rule: &'static str, evidence: &str) -> Next {
    cx.enter(Phase::Working, source, rule, evidence);
    cx.start_watchdog();
    Transition(State::working())
}

/// Ends a Task that is still in the queue.
fn withdraw(cx: &mut Context, failure: Failure<'_>) -> Next {
    let outcome = explain::outcome(failure, cx);
    end(cx, outcome, "cancel.queued")
}

fn fail(cx: &mut Context, failure: Failure<'_>) -> Next {
    cx.last_look();
    if let Some(words) = explain::refusal_shown(failure, cx) {
        cx.halt(&words);
    }
    let outcome = explain::outcome(failure, cx);
    let evidence = cx.watcher.reading.evidence.clone();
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
