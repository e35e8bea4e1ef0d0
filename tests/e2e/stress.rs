//! Kills and races, in a quick seeded form. `KILLS` and `RACED_TASKS` set the full sizes.

use std::collections::BTreeMap;
use std::process::{Child, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{fs, thread};

use machine::instance::Instance;
use machine::task::{Task, TaskId};
use machine::{Outcome, Phase, Verdict};
use pi_freebuff::system::processes;
use serde_json::{Value, json};
use store::{Log, TaskView};

use crate::support::kills::{Aim, Kills, interrupt, track};
use crate::support::*;

#[test]
#[should_panic(expected = "no kill landed in [Working]")]
fn a_kill_test_fails_if_it_keeps_missing_a_place() {
    let mut kills = Kills::new(3, [Phase::Queued, Phase::Working]);
    while kills.next_round().is_some() {
        kills.count(Some(Phase::Queued));
    }
    kills.assert_each_place_was_hit();
}

#[test]
fn killed_at_any_moment() {
    use Phase::{Done, Queued, Settling, Submitting, Working};

    // The command is there to be killed in, so it takes a moment.
    let turn =
        json!([{"say": "One."}, {"command": 30}, {"tool": "read_files"}, {"answer": "{prompt}"}]);
    let mut scratch = Scratch::new(steps(turn));
    let mut rng = fastrand::Rng::with_seed(1);
    let mut first = scratch.start(&["run", "Warm up."]);
    until("a process to be seen at all", || {
        !in_target(&scratch).is_empty()
    });
    first.wait().unwrap();
    let started = Instant::now();
    scratch.run("Time it.");
    let whole_run = started.elapsed();
    let log = open_log(&scratch);

    let phases = [Queued, Submitting, Working, Settling, Done];
    let mut kills = Kills::new(size("KILLS", 25), phases);
    while let Some((round, aim)) = kills.next_round() {
        let prompt = format!("Round {round}.");
        let own = || find_task(&log, &prompt, 1);
        let lock_record = scratch.path("plugin/lock.json");
        if aim == Aim::At(Queued) {
            // Another program's Lock keeps the Task in the queue.
            let holder = json!({"ownerPid": std::process::id()});
            fs::write(&lock_record, holder.to_string()).unwrap();
        }
        let is_stubborn = round % 5 == 4 && aim != Aim::At(Queued);
        scratch.script["launcher"] = json!(rng.bool());
        scratch.script["ignoreHangup"] = json!(is_stubborn);

        let mut owner = start_task(&scratch, &prompt);
        if is_stubborn {
            // One that ignores the hangup can only be found again once the log has its pid.
            track(&mut owner, || {
                own().is_some_and(|task| task.instance.is_some())
            });
        }
        let mut reported = None;
        match aim {
            Aim::Anywhere => {
                thread::sleep(whole_run.mul_f64(rng.f64() * 1.1));
                reported = own();
            }
            Aim::At(phase) => track(&mut owner, || {
                reported = own();
                reported
                    .as_ref()
                    .is_some_and(|task| has_reached(task, phase))
            }),
        }
        let was_running = interrupt(&mut owner);
        let left_in = own().map(|task| task.phase.phase);
        kills.count(if was_running { left_in } else { None });

        if aim == Aim::At(Queued) {
            fs::remove_file(lock_record).unwrap();
        }
        run_the_next_task(&mut scratch);
        assert!(log.open_streams::<Task>().unwrap().is_empty(), "{prompt}");
        match find_task(&log, &prompt, 2) {
            Some(task) => {
                assert_nothing_was_lost(&scratch, &task, reported.as_ref());
                // From `settling` on, the answer is in the log.
                let has_answer = matches!(left_in, Some(Settling | Done));
                let expected = if has_answer { "done" } else { "abandoned" };
                assert_eq!(task.outcome().unwrap().to_string(), expected, "{prompt}");
            }
            None => assert!(reported.is_none(), "{prompt} has left the log"),
        }
    }
    kills.assert_each_place_was_hit();

    until("the Target to be empty of processes", || {
        in_target(&scratch).is_empty()
    });
    let mut sent = scratch.submitted();
    sent.retain(|prompt| prompt.contains("Round"));
    assert!(
        sent.windows(2).all(|pair| pair[0] != pair[1]),
        "a prompt was sent twice"
    );
    assert_the_log_is_whole(&scratch, &log);
}

/// It must be answered, and must end whatever the killed one has left running.
fn run_the_next_task(scratch: &mut Scratch) {
    // With no record of an hour, the next start doesn't wait for init to reap its process.
    let records = fs::read_dir(scratch.path("freebuff")).unwrap().flatten();
    for record in records.filter(|file| file.file_name().to_string_lossy().contains("live")) {
        // A stand-in that is still exiting can remove its own.
        let _ = fs::remove_file(record.path());
    }
    scratch.script["launcher"] = json!(false);
    scratch.script["ignoreHangup"] = json!(false);
    assert_has(&scratch.run("The next run."), json!({"phase": "done"}));
    until("no process to be left", || {
        // Only the latest, since Windows soon gives an old pid to another process.
        let started = scratch.started();
        let mut latest = started.iter().rev().take(4);
        latest.all(|&pid| processes::identify(pid).is_none())
    });
}

/// The log and the archive have each Phase that was seen before the kill, and any printed answer.
fn assert_nothing_was_lost(scratch: &Scratch, task: &TaskView, reported: Option<&TaskView>) {
    let kept: Vec<_> = task.phases().collect();
    let seen: Vec<_> = reported.into_iter().flat_map(TaskView::phases).collect();
    assert!(kept.starts_with(&seen), "{}", task.title);
    let archive = scratch.path("plugin/tasks").join(task.id.as_str());
    assert!(archive.join("meta.json").exists(), "{}", task.title);
    if let Some(answer) = printed(scratch, &task.title)["answer"].as_str() {
        assert_eq!(
            fs::read_to_string(archive.join("answer.md")).unwrap(),
            answer
        );
    }
}

/// Those that work in the Target. That includes a terminal's host, and a child that never got as
/// far as a note.
fn in_target(scratch: &Scratch) -> Vec<sysinfo::Pid> {
    use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, UpdateKind};

    let target = dunce::canonicalize(scratch.target()).unwrap();
    let mut system = sysinfo::System::new().unwrap();
    system.refresh_processes_specifics(
        ProcessesToUpdate::All,
        true,
        ProcessRefreshKind::nothing().with_cwd(UpdateKind::Always),
    );
    system
        .processes()
        .values()
        .filter(|process| process.cwd() == Some(&target))
        .map(sysinfo::Process::pid)
        .collect()
}

/// What is done to a Task's process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Mishap {
    Kill,
    Cancel,
    #[cfg(unix)]
    Stop,
}

const MISHAPS: &[Mishap] = &[
    Mishap::Kill,
    Mishap::Cancel,
    #[cfg(unix)]
    Mishap::Stop,
];

/// What a Task is to the Lock, when a mishap strikes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Waiter,
    Holder,
}

impl Role {
    /// The last that the Task has had.
    fn of(task: &TaskView) -> Self {
        if has_reached(task, Phase::Submitting) {
            Self::Holder
        } else {
            Self::Waiter
        }
    }
}

#[test]
fn eight_processes_share_the_queue_under_kills_stops_and_cancels() {
    // A turn takes a moment, so that a mishap can strike in it.
    let scratch = Scratch::new(steps(json!([{"wait": 60}, {"answer": "{prompt}"}])));
    let places = MISHAPS
        .iter()
        .flat_map(|&mishap| [(mishap, Role::Waiter), (mishap, Role::Holder)]);
    let kills = Mutex::new(Kills::new(size("RACED_TASKS", 40), places));
    let next_round = || kills.lock().unwrap().next_round();
    let race = || {
        let mut mishaps = Vec::new();
        while let Some((round, aim)) = next_round() {
            let prompt = format!("Round {round}.");
            let mut rng = fastrand::Rng::with_seed(round as u64);
            let raced = run_with_mishap(&scratch, &prompt, aim, &mut rng);
            kills.lock().unwrap().count(raced.mishap.zip(raced.struck));
            mishaps.push((prompt, raced.mishap));
        }
        mishaps
    };

    let racing = AtomicBool::new(true);
    let mishaps: BTreeMap<String, Option<Mishap>> = thread::scope(|scope| {
        scope.spawn(|| watch_for_two_instances(&scratch, &racing));
        let racers: Vec<_> = (0..8).map(|_| scope.spawn(race)).collect();
        let results: Vec<_> = racers.into_iter().map(|racer| racer.join()).collect();
        racing.store(false, Ordering::Relaxed);
        results.into_iter().flat_map(Result::unwrap).collect()
    });
    scratch.json(&["stop"]);
    kills.lock().unwrap().assert_each_place_was_hit();

    let log = open_log(&scratch);
    let mut submitted = prompts_in_order_of_submit(&scratch, &log);
    assert_eq!(submitted.len(), mishaps.len());
    let mut sent: Vec<String> = scratch
        .submitted()
        .iter()
        .map(|prompt| prompt.strip_prefix("Task: ").unwrap().to_owned())
        .collect();
    submitted.retain(|prompt| sent.contains(prompt));
    assert_eq!(submitted.len(), sent.len(), "a prompt was sent twice");

    // Only a stopped waiter may be passed over.
    let keeps_its_place =
        |prompt: &String| matches!(mishaps[prompt], None | Some(Mishap::Kill | Mishap::Cancel));
    sent.retain(keeps_its_place);
    submitted.retain(keeps_its_place);
    assert_eq!(sent, submitted);
    assert_the_log_is_whole(&scratch, &log);
}

/// Once an Instance has started, the one before it must be gone. Nothing announces a breach, so
/// this samples.
fn watch_for_two_instances(scratch: &Scratch, racing: &AtomicBool) {
    while racing.load(Ordering::Relaxed) {
        if let [.., earlier, newest] = scratch.started()[..] {
            assert!(
                earlier == newest || processes::identify(earlier).is_none(),
                "two Instances at once"
            );
        }
        thread::sleep(Duration::from_millis(5));
    }
}

/// Each of these Tasks must have ended.
fn prompts_in_order_of_submit(scratch: &Scratch, log: &Log) -> Vec<String> {
    const STARTS: &str = "SELECT substr(stream, 6) FROM events WHERE stream GLOB 'task/*' AND seq = 0 ORDER BY rowid";

    let database = scratch.database();
    let mut starts = database.prepare(STARTS).unwrap();
    let ids = starts.query_map([], |row| row.get::<_, String>(0)).unwrap();
    ids.map(|id| view(log, &id.unwrap().parse().unwrap()))
        .inspect(|task| assert!(task.outcome().is_some(), "{}", task.title))
        .map(|task| task.title)
        .collect()
}

/// What was done to one Task of the race.
struct Raced {
    mishap: Option<Mishap>,
    /// There is none if the mishap came too late to change anything.
    struck: Option<Role>,
}

/// Runs one Task, and checks that it ends as its mishap allows.
fn run_with_mishap(
    scratch: &Scratch,
    prompt: &str,
    aim: Aim<(Mishap, Role)>,
    rng: &mut fastrand::Rng,
) -> Raced {
    let mut owner = start_task(scratch, prompt);
    let log = open_log(scratch);
    let task = eventually("the submit", || find_task(&log, prompt, 32)).id;
    let await_its_turn = || until("its turn", || Role::of(&view(&log, &task)) == Role::Holder);

    let mishap = match aim {
        Aim::At((mishap, Role::Waiter)) => Some(mishap),
        Aim::At((mishap, Role::Holder)) => {
            await_its_turn();
            Some(mishap)
        }
        Aim::Anywhere => {
            // Half of these wait for the Task's turn, which is a small part of its life.
            if rng.bool() {
                await_its_turn();
            }
            thread::sleep(Duration::from_millis(rng.u64(..200)));
            // Most are left alone.
            MISHAPS.get(rng.usize(..8)).copied()
        }
    };
    let struck = mishap.and_then(|mishap| match mishap {
        Mishap::Kill => kill(&mut owner, &log, &task),
        Mishap::Cancel => cancel(scratch, &log, &task),
        #[cfg(unix)]
        Mishap::Stop => stop(&owner, &log, &task, Duration::from_millis(rng.u64(..2000))),
    });

    owner.wait().unwrap();
    let result = printed(scratch, prompt);
    let is_allowed = match mishap {
        _ if result["answer"] == format!("Task: {prompt}") => true,
        Some(Mishap::Kill) => result.is_null(),
        Some(Mishap::Cancel) => result["verdict"] == "cancelled",
        _ => false,
    };
    assert!(is_allowed, "{mishap:?} led to {result}");
    Raced { mishap, struck }
}

fn kill(owner: &mut Child, log: &Log, task: &TaskId) -> Option<Role> {
    interrupt(owner);
    let task = view(log, task);
    // Another process may have found it Abandoned already.
    let was_cut_short = matches!(task.outcome(), None | Some(Outcome::Abandoned));
    was_cut_short.then(|| Role::of(&task))
}

fn cancel(scratch: &Scratch, log: &Log, task: &TaskId) -> Option<Role> {
    assert_has(
        &scratch.json(&["cancel", task.as_str()]),
        json!({"exit": 0}),
    );
    let verdict = eventually("the ending", || {
        view(log, task).outcome().map(Outcome::verdict)
    });
    (verdict == Some(Verdict::Cancelled)).then(|| Role::of(&view(log, task)))
}

#[cfg(unix)]
fn stop(owner: &Child, log: &Log, task: &TaskId, duration: Duration) -> Option<Role> {
    use rustix::process::Signal;

    let role = Role::of(&view(log, task));
    signal(owner, Signal::STOP);
    // The others go on meanwhile, and pass a waiter over if this is long enough.
    thread::sleep(duration);
    signal(owner, Signal::CONT);
    let after = view(log, task);
    (after.outcome().is_none() && Role::of(&after) == role).then_some(role)
}

/// Its result goes to a file. A pipe would stay open for as long as any orphan that inherits it.
fn start_task(scratch: &Scratch, prompt: &str) -> Child {
    let output = fs::File::create(scratch.path(&format!("{prompt}json"))).unwrap();
    let mut command = scratch.command(&["run", prompt, "--json"]);
    command
        .stdout(output)
        .stderr(Stdio::null())
        .spawn()
        .unwrap()
}

/// The result of a Task from [`start_task`], or null if it printed none.
fn printed(scratch: &Scratch, prompt: &str) -> Value {
    let output = fs::read(scratch.path(&format!("{prompt}json"))).unwrap();
    serde_json::from_slice(&output).unwrap_or_default()
}

fn open_log(scratch: &Scratch) -> Log {
    Log::open(&scratch.config().plugin_dir).unwrap()
}

fn view(log: &Log, task: &TaskId) -> TaskView {
    log.view(task).unwrap().unwrap()
}

/// The Task with this prompt, if it is among so many of the newest.
fn find_task(log: &Log, prompt: &str, newest: usize) -> Option<TaskView> {
    let ids = log.ids::<Task>("", newest).unwrap();
    ids.iter()
        .map(|id| view(log, id))
        .find(|task| task.title == prompt)
}

fn has_reached(task: &TaskView, phase: Phase) -> bool {
    task.phases().any(|change| change.phase == phase)
}

/// Every stream has ended, verifies and replays.
fn assert_the_log_is_whole(scratch: &Scratch, log: &Log) {
    assert_has(
        &scratch.json(&["replay", "--all"]),
        json!({"reproduced": true}),
    );
    assert_has(&scratch.json(&["log", "verify"]), json!({"ok": true}));
    assert!(log.open_streams::<Task>().unwrap().is_empty());
    assert!(log.open_streams::<Instance>().unwrap().is_empty());
}
