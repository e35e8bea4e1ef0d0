//! Both machines against a freebuff that does anything at any time, on a seeded virtual clock.
//!
//! `SIMULATED_TASKS` sets how many Tasks are run.

use std::collections::{BTreeMap, VecDeque};

use fastrand::Rng;
use machine::chat::ChatLine;
use machine::instance::{self, Instance, Memory};
use machine::screen::Screen;
use machine::task::{self, Released, Task};
use machine::{
    Decision, Decoder, HasTerminal, Key, Keyframe, Machine, Millis, Phase, Policy, Stamped,
    Stimulus, Timings, Watchdog,
};
use serde_json::json;

use crate::screens::*;
use crate::story::{SENDING, attached, line, start};

/// What the simulated freebuff does next.
#[derive(Clone)]
enum Move {
    Show(Screen),
    Tell(task::Input),
    Wait(Millis),
}

/// The words of a refusal that no signature knows.
const STRIKE: &str = "A strike";

/// A freebuff, and the terminal between it and the machine.
struct World {
    rng: Rng,
    now: Millis,
    /// What it has begun to draw, which the machine may not have seen yet.
    showing: Screen,
    /// Bytes that are written and not yet read.
    unread: VecDeque<u8>,
    decoder: Decoder,
    plan: VecDeque<Move>,
    /// When it goes on with the plan.
    busy_until: Millis,
}

const SCREENS: [(Screen, fn() -> String); 16] = [
    (Screen::Unknown, || page("Something new")),
    (Screen::Connecting, || update(2)),
    (Screen::Waiting, waiting),
    (Screen::Trust, trust),
    (Screen::Landing, landing),
    (Screen::Continue, session_ended),
    (Screen::Welcome, welcome),
    (Screen::Ready, || {
        ready_below("  日本語 · Enter: take over 😀")
    }),
    (Screen::Draft, || draft("Task: Fix the bug.")),
    (Screen::Working, working),
    (Screen::Lapsed, lapsed),
    (Screen::TakeOver, take_over),
    (Screen::Superseded, superseded),
    (Screen::Cost, cost),
    (Screen::Blocked, blocked),
    (Screen::Question, question),
];

impl World {
    fn new(seed: u64) -> Self {
        let rng = Rng::with_seed(seed);
        let unread = VecDeque::new();
        let plan = VecDeque::new();
        Self {
            rng,
            now: Millis(0),
            showing: Screen::Blank,
            unread,
            decoder: Decoder::default(),
            plan,
            busy_until: Millis(0),
        }
    }

    fn one_in(&mut self, n: u32) -> bool {
        self.rng.u32(..n) == 0
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())].clone()
    }

    /// What a real one would mostly do on `key`.
    fn react(&mut self, key: &Key) {
        use Screen::*;

        let log = |msg, data| Move::Tell(line(11, "ERROR", msg, data));
        let finished = |kind| log("Main prompt finished", json!({"outputType": kind}));
        let moves = match (key, self.showing) {
            _ if self.one_in(12) => vec![],
            (Key::Paste(_) | Key::New, _) => vec![Move::Show(Draft)],
            (Key::Enter, Draft) if self.one_in(5) => {
                vec![Move::Show(self.pick(&[TakeOver, Cost, Blocked, Draft]))]
            }
            (Key::Enter, Draft | Cost) => {
                let text = self.pick(&["Yes.", "Yes.", ""]);
                let step = |ends: bool| {
                    log(
                        "End agent main",
                        json!({"agentId": "main-agent", "fullResponse": text, "shouldEndTurn": ends}),
                    )
                };
                let error = self.pick(&[
                    json!("Oops"),
                    json!("process-exit"),
                    json!("Your free session ended"),
                    json!({"message": STRIKE, "statusCode": 403}),
                ]);
                let error = log("Agent execution failed", json!({"error": error}));
                let ending = match self.rng.u8(..12) {
                    0 | 1 => vec![error, finished("error")],
                    2 => vec![],
                    3 => vec![error, Move::Show(Ready)],
                    4 => vec![
                        error,
                        step(true),
                        finished("lastMessage"),
                        Move::Show(Ready),
                    ],
                    5 => vec![step(false), finished("lastMessage"), Move::Show(Ready)],
                    6 => {
                        let slow = [Move::Wait(Millis::secs(3)), step(false)];
                        let work = slow.into_iter().cycle().take(2 * self.rng.usize(..6));
                        [Move::Show(self.pick(&[Lapsed, Superseded, Ready]))]
                            .into_iter()
                            .chain(work)
                            .collect()
                    }
                    _ => vec![step(true), finished("lastMessage"), Move::Show(Ready)],
                };
                [vec![log(SENDING, json!({})), Move::Show(Working)], ending].concat()
            }
            (Key::Enter, _) => vec![Move::Show(Ready)],
            (Key::Esc | Key::CtrlC, _) if self.one_in(2) => {
                vec![finished("error"), Move::Show(Ready)]
            }
            _ => vec![],
        };
        self.plan.extend(moves);
    }

    /// Lets freebuff make a move, and returns the input that it is, if it is not output.
    fn act(&mut self) -> Option<task::Input> {
        use task::Input::{Cancel, Command, Exited, LongLine, OwnerDied, Shutdown};

        let next = match self.rng.u32(..60) {
            0 | 1 => Move::Show(self.pick(&SCREENS).0),
            2 => Move::Tell(self.pick(&[
                Cancel,
                Cancel,
                Shutdown,
                Exited(1),
                OwnerDied,
                LongLine,
                Command(true),
                Command(false),
            ])),
            _ if self.now < self.busy_until => return None,
            _ => self.plan.pop_front()?,
        };
        match next {
            Move::Tell(input) => return Some(input),
            Move::Wait(time) => self.busy_until = self.now + time,
            Move::Show(screen) => {
                let (_, draw) = SCREENS.iter().find(|(name, _)| *name == screen)?;
                self.showing = screen;
                self.unread.extend(frame(&draw()).bytes());
            }
        }
        None
    }

    /// One read, which may end anywhere.
    fn read(&mut self) -> String {
        let length = if self.one_in(3) {
            self.rng.usize(..=self.unread.len())
        } else {
            self.unread.len()
        };
        let bytes: Vec<u8> = self.unread.drain(..length).collect();
        self.decoder.decode(&bytes)
    }

    /// Lets time pass, though never beyond `timer`.
    fn delay(&mut self, timer: Option<Millis>) {
        let longest = self.pick(&[1, 20, 20, 300, 5000]);
        let until = self.now + Millis(self.rng.u64(..longest));
        self.now = timer.map_or(until, |timer| {
            until.min(timer + Millis(self.rng.u64(..3))).max(self.now)
        });
    }
}

enum Recorded<I> {
    Output(String),
    Input(I),
    Tick,
}

/// A machine, and the stream that a log would hold of it.
struct Hosted<M: Machine> {
    start: M::Start,
    machine: M,
    inputs: Vec<(Millis, Recorded<M::Input>)>,
    decisions: Vec<Stamped<Decision<M::Action>>>,
    pending: VecDeque<M::Action>,
}

impl<M: Machine<Action: PartialEq>> Hosted<M> {
    fn new(start: M::Start) -> Self {
        Self {
            machine: M::new(&start),
            start,
            inputs: Vec::new(),
            decisions: Vec::new(),
            pending: VecDeque::new(),
        }
    }

    fn step(
        machine: &mut M,
        at: Millis,
        input: &Recorded<M::Input>,
    ) -> Vec<Stamped<Decision<M::Action>>> {
        match input {
            Recorded::Output(output) => machine.step(at, Stimulus::Output(output)),
            Recorded::Input(input) => machine.step(at, Stimulus::Input(input)),
            Recorded::Tick => machine.step(at, Stimulus::Tick),
        }
    }

    fn feed(&mut self, at: Millis, input: Recorded<M::Input>) {
        let decisions = Self::step(&mut self.machine, at, &input);
        match input {
            Recorded::Tick if decisions.is_empty() => {}
            Recorded::Input(input) => {
                let stored = serde_json::from_str(&serde_json::to_string(&input).unwrap()).unwrap();
                self.inputs.push((at, Recorded::Input(stored)));
            }
            input => self.inputs.push((at, input)),
        }
        self.pending.extend(
            decisions
                .iter()
                .map(|decision| decision.value.action.clone()),
        );
        self.decisions.extend(decisions);
    }

    /// freebuff can start a frame while the host catches up, so the last read may be half of one.
    fn catch_up(&mut self, world: &mut World, caught_up: M::Input) {
        let before = (world.showing, world.unread.len());
        if matches!(world.plan.front(), Some(Move::Show(_))) {
            world.act();
        }
        let unread = if world.showing != before.0 && world.one_in(2) {
            8
        } else {
            0
        };
        while world.unread.len() > unread {
            let bytes: Vec<u8> = world
                .unread
                .drain(..world.rng.usize(1..=world.unread.len() - unread))
                .collect();
            self.feed(world.now, Recorded::Output(world.decoder.decode(&bytes)));
        }
        self.feed(world.now, Recorded::Input(caught_up));
    }

    fn pass_time(&mut self, world: &mut World) {
        world.delay(self.machine.next_timer());
        let output = world.read();
        self.feed(
            world.now,
            if output.is_empty() {
                Recorded::Tick
            } else {
                Recorded::Output(output)
            },
        );
    }

    fn assert_replays(&self, seed: u64) {
        let mut machine = M::new(&self.start);
        let replayed: Vec<_> = self
            .inputs
            .iter()
            .flat_map(|(at, input)| Self::step(&mut machine, *at, input))
            .collect();
        assert_eq!(replayed, self.decisions, "seed {seed}");
    }
}

/// Runs one Task, and returns its outcome and, if its Instance is kept, that one's screen.
fn run_task(
    world: &mut World,
    keyframe: Option<Keyframe>,
    policy: Policy,
    seed: u64,
) -> (String, Option<Keyframe>) {
    use task::{Action, Input};

    let confirm_cost = policy.confirm_cost;
    let mut is_protected = !policy.snapshots;
    let mut task = Hosted::<Task>::new(start(policy));
    task.feed(world.now, Recorded::Input(Input::Claimed));
    task.feed(world.now, Recorded::Input(attached(keyframe)));

    let mut pastes = 0;
    let mut paid = 0;
    let mut endings = Vec::new();
    let mut kept = false;
    let give_up = world.now + Millis::secs(600);
    while !task.machine.is_finished() || !task.pending.is_empty() {
        assert!(world.now < give_up, "seed {seed}: the Task never ends");
        match task.pending.pop_front() {
            Some(Action::CatchUp) => task.catch_up(world, Input::CaughtUp),
            Some(Action::Send(key)) => {
                match (&key, world.showing) {
                    (Key::Paste(_), _) => {
                        assert!(is_protected, "seed {seed}: a paste before its snapshot");
                        pastes += 1;
                    }
                    (Key::Enter, Screen::Cost) if confirm_cost => paid += 1,
                    (Key::Enter, Screen::Trust | Screen::Landing | Screen::Continue) => {
                        assert_eq!(pastes, 0, "seed {seed}")
                    }
                    (Key::Enter, showing) => {
                        assert_eq!((showing, pastes), (Screen::Draft, 1), "seed {seed}")
                    }
                    (Key::CtrlC, showing) => assert_eq!(showing, Screen::Working, "seed {seed}"),
                    _ => {}
                }
                world.react(&key);
            }
            Some(Action::Snapshot) => {
                is_protected = true;
                task.feed(
                    world.now,
                    Recorded::Input(crate::story::snapshot(machine::files::Occasion::Paste)),
                );
            }
            Some(Action::Replace) => {
                respawn(world);
                task.feed(world.now, Recorded::Input(attached(None)));
            }
            Some(Action::Release(release)) => {
                kept = release == task::Release::Keep;
                task.feed(
                    world.now,
                    Recorded::Input(Input::Released(Released::default())),
                );
            }
            Some(Action::Ended(ending)) => endings.push(ending.outcome.to_string()),
            Some(_) => {}
            None => match world.act() {
                Some(input) => task.feed(world.now, Recorded::Input(input)),
                None => task.pass_time(world),
            },
        }
    }

    let keyframe = kept.then(|| task.machine.terminal().keyframe());
    for late in [
        Input::Cancel,
        Input::Exited(0),
        Input::OwnerDied,
        Input::CaughtUp,
    ] {
        task.feed(give_up, Recorded::Input(late));
    }
    assert!(
        task.pending.is_empty(),
        "seed {seed}: something was decided after the end"
    );
    assert!(
        pastes <= 1 && paid <= 1 && endings.len() == 1,
        "seed {seed}: {pastes} pastes, {paid} payments, {endings:?}"
    );
    task.assert_replays(seed);
    assert_truthful(&task, &endings[0], seed);
    (endings.remove(0), keyframe)
}

/// Holds the decisions against the chat log.
fn assert_truthful(task: &Hosted<Task>, ending: &str, seed: u64) {
    let lines = |is: fn(&ChatLine) -> bool| {
        task.inputs
            .iter()
            .filter_map(move |(at, input)| match input {
                Recorded::Input(task::Input::Chat(_, line)) if is(line) => Some(*at),
                _ => None,
            })
    };
    let decided = |is: fn(&task::Action) -> bool| {
        task.decisions
            .iter()
            .find(|decision| is(&decision.value.action))
            .map(|decision| decision.at)
    };

    let refused = lines(|line| {
        line.error
            .as_ref()
            .is_some_and(|error| error.message == STRIKE)
    })
    .next();
    assert_eq!(
        decided(|action| matches!(action, task::Action::Halt(_))),
        refused,
        "seed {seed}: a refusal always halts"
    );

    if ending == "done" {
        let ended = lines(|line| line.should_end_turn == Some(true)).next();
        assert!(
            ended.is_some(),
            "seed {seed}: done, and no step ended the turn"
        );
    }
    if ending == "displaced" && lines(|line| line.output_type.is_some()).next().is_none() {
        let acked = decided(|action| matches!(action, task::Action::Phase(Phase::Working, _)));
        let released = decided(|action| matches!(action, task::Action::Release(_))).unwrap();
        let mut steps = lines(|line| line.should_end_turn.is_some())
            .filter(|&at| acked.is_some_and(|acked| acked <= at));
        let is_recent = |at: Millis| at < released && released < at + Millis::secs(5);
        assert!(
            !steps.any(is_recent),
            "seed {seed}: displaced while steps arrive"
        );
    }
}

fn respawn(world: &mut World) {
    use Screen::*;

    world.showing = Blank;
    world.decoder = Decoder::default();
    world.unread.clear();
    world.plan =
        [Move::Show(world.pick(&[
            Welcome, Welcome, Ready, Landing, Trust, Continue, Lapsed,
        ]))]
        .into();
}

/// Offers a kept Instance to the next Task, and returns its screen if it is lent.
fn renew(world: &mut World, keyframe: Keyframe, seed: u64) -> Option<Keyframe> {
    use instance::{Action, Input};

    let mut instance = Hosted::<Instance>::new(crate::instance::start());
    let memory = world.pick(&[Memory::Blank, Memory::Kept]);
    let wanted = crate::instance::wanted(memory);
    for input in [
        wanted.clone(),
        crate::instance::spawned(),
        Input::Returned(keyframe),
        Input::Saved,
    ] {
        instance.feed(world.now, Recorded::Input(input));
    }
    instance.pending.clear();
    instance.feed(world.now, Recorded::Input(wanted));

    let lent = loop {
        match instance.pending.pop_front() {
            Some(Action::CatchUp) => instance.catch_up(world, Input::CaughtUp),
            Some(Action::Send(Key::Enter)) => {
                assert_eq!(world.showing, Screen::Draft, "seed {seed}");
                world.plan.push_back(Move::Show(Screen::Ready));
            }
            Some(Action::Send(key)) => world.react(&key),
            Some(Action::Lend(_, keyframe)) => break keyframe,
            Some(_) => break None,
            None => {
                world.act();
                instance.pass_time(world);
            }
        }
    };
    instance.assert_replays(seed);
    lent
}

#[test]
fn every_task_ends_once_and_truthfully_sends_no_harmful_key_and_replays() {
    let tasks: u64 = std::env::var("SIMULATED_TASKS").map_or(600, |count| count.parse().unwrap());
    let timings = Timings {
        ready_ms: Millis::secs(8),
        ack_ms: Millis::secs(8),
        ..Timings::default()
    };
    let watchdog = Watchdog {
        deadline_ms: Millis::secs(20),
        freeze_ms: Millis::secs(12),
    };
    let policy = Policy {
        timings,
        watchdog,
        ..Policy::default()
    };

    // Each seed is one machine's worth of Tasks in a row.
    let mut outcomes = BTreeMap::<_, u64>::new();
    let mut reused = 0;
    for seed in 0..tasks / 10 {
        let mut world = World::new(seed);
        let mut kept = None;
        for _ in 0..10 {
            let keyframe = kept.and_then(|keyframe| renew(&mut world, keyframe, seed));
            match keyframe {
                Some(_) => reused += 1,
                None => respawn(&mut world),
            }
            let policy = Policy {
                confirm_cost: world.one_in(4),
                snapshots: !world.one_in(4),
                ..policy.clone()
            };
            let outcome;
            (outcome, kept) = run_task(&mut world, keyframe, policy, seed);
            *outcomes.entry(outcome).or_default() += 1;
        }
    }
    println!("{tasks} Tasks, {reused} on a reused Instance: {outcomes:#?}");
    assert!(
        outcomes.len() >= 17 && reused > tasks / 10,
        "the simulation has become too tame"
    );
}
