//! Kills and races, in a quick seeded form. `KILLS` and `RACED_TASKS` set the full sizes.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{fs, thread};

use machine::Phase;
use machine::instance::Instance;
use machine::task::Task;
use pi_freebuff::system::processes;
use serde_json::{Value, json};
use store::Log;

use crate::support::*;

#[test]
fn killed_at_any_moment() {
    let turn =
        json!([{"say": "One."}, {"command": 30}, {"tool": "read_files"}, {"answer": "{prompt}"}]);
    let (mut scratch, mut rng) = (Scratch::new(steps(turn)), fastrand::Rng::with_seed(1));
    let mut first = scratch.start(&["run", "Warm up."]);
    until("a process to be seen at all", || {
        !in_target(&scratch).is_empty()
    });
    first.wait().unwrap();
    let started = Instant::now();
    scratch.run("Time it.");
    let (whole, log) = (
        started.elapsed(),
        Log::open(&scratch.config().plugin_dir).unwrap(),
    );
    let newest = || {
        log.ids::<Task>("", 1)
            .unwrap()
            .pop()
            .and_then(|id| log.view(&id).unwrap())
            .unwrap()
    };

    let mut endings = BTreeMap::<String, u32>::new();
    for round in 0..size("KILLS", 25) {
        let stubborn = round % 5 == 4;
        (scratch.script["launcher"], scratch.script["ignoreHangup"]) =
            (json!(rng.bool()), json!(stubborn));
        let prompt = format!("Round {round}.");
        // A pipe would stay open for as long as any orphan that has inherited it.
        let output = scratch.path(&format!("output-{round}"));
        let mut owner = scratch.command(&["run", &prompt, "--json"]);
        let mut owner = owner
            .stdout(fs::File::create(&output).unwrap())
            .spawn()
            .unwrap();
        // One that ignores the hangup can only be found again once the log has its pid.
        until("the Instance", || {
            !stubborn || newest().title == prompt && newest().instance.is_some()
        });
        thread::sleep(whole.mul_f64(rng.f64() * 1.1));
        let reported = newest();
        owner.kill().unwrap();
        owner.wait().unwrap();
        let printed: Value =
            serde_json::from_slice(&fs::read(&output).unwrap()).unwrap_or_default();

        // With no record of an hour, the next start doesn't wait for init to reap its process.
        let records = fs::read_dir(scratch.path("freebuff")).unwrap().flatten();
        for record in records.filter(|file| file.file_name().to_string_lossy().contains("live")) {
            let _ = fs::remove_file(record.path());
        }
        (scratch.script["launcher"], scratch.script["ignoreHangup"]) = (json!(false), json!(false));
        assert_has(&scratch.run("The next run."), json!({"phase": "done"}));
        until("no process to be left", || {
            scratch
                .notes()
                .iter()
                .rev()
                .take(24)
                .all(|note| !is_running(note))
        });

        let after = log.view(&reported.id).unwrap().unwrap();
        assert!(
            after
                .phases()
                .collect::<Vec<_>>()
                .starts_with(&reported.phases().collect::<Vec<_>>()),
            "round {round}"
        );
        let archive = scratch.path("plugin/tasks").join(after.id.as_str());
        assert!(
            archive.join("meta.json").exists() && log.open_streams::<Task>().unwrap().is_empty(),
            "round {round}"
        );
        if let Some(answer) = printed["answer"].as_str() {
            let archive = scratch.path("plugin/tasks").join(id(&printed));
            assert_eq!(
                fs::read_to_string(archive.join("answer.md")).unwrap(),
                answer
            );
        }
        let outcome = after.outcome().unwrap().to_string();
        let ending = if after.title == prompt {
            format!("{outcome}, killed when {}", reported.phase.phase)
        } else {
            "not yet queued".to_owned()
        };
        *endings.entry(ending).or_default() += 1;
    }

    println!("{endings:#?}");
    until("the Target to be empty of processes", || {
        in_target(&scratch).is_empty()
    });
    let rounds: Vec<_> = scratch
        .submitted()
        .into_iter()
        .filter(|prompt| prompt.contains("Round"))
        .collect();
    assert!(
        rounds.windows(2).all(|pair| pair[0] != pair[1]),
        "a prompt was sent twice"
    );
    assert!(endings.keys().any(|ending| ending.starts_with("abandoned")));
    assert_has(
        &scratch.json(&["replay", "--all"]),
        json!({"reproduced": true}),
    );
    assert_has(&scratch.json(&["log", "verify"]), json!({"ok": true}));
    assert!(
        log.open_streams::<Task>().unwrap().is_empty()
            && log.open_streams::<Instance>().unwrap().is_empty()
    );
}

/// Those that work in the Target. That includes a terminal's host, and a child that never got as far as a note.
fn in_target(scratch: &Scratch) -> Vec<sysinfo::Pid> {
    use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, UpdateKind};

    let (mut system, target) = (
        sysinfo::System::new().unwrap(),
        dunce::canonicalize(scratch.target()).unwrap(),
    );
    system.refresh_processes_specifics(
        ProcessesToUpdate::All,
        true,
        ProcessRefreshKind::nothing().with_cwd(UpdateKind::Always),
    );
    system
        .processes()
        .values()
        .filter(|it| it.cwd() == Some(&target))
        .map(sysinfo::Process::pid)
        .collect()
}

fn is_running(note: &stand_in::Note) -> bool {
    matches!(note, stand_in::Note::Started(pid) if processes::identify(machine::Pid(*pid)).is_some())
}

/// What is done to a Task's process, at a random moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Mishap {
    None,
    Kill,
    Cancel,
    #[cfg(unix)]
    Stop,
}

#[test]
fn eight_processes_share_the_queue_under_kills_stops_and_cancels() {
    let scratch = Scratch::new(steps(json!([{"wait": 60}, {"answer": "{prompt}"}])));
    let (each, racing) = (size("RACED_TASKS", 40) / 8, AtomicBool::new(true));
    let race = |racer: u64| {
        let mut rng = fastrand::Rng::with_seed(racer);
        let run = |number| {
            let prompt = format!("Racer {racer}, Task {number}.");
            let mishap = run_with_mishap(&scratch, &prompt, &mut rng);
            (prompt, mishap)
        };
        (0..each).map(run).collect::<Vec<_>>()
    };

    let mishaps: BTreeMap<_, _> = thread::scope(|scope| {
        // Once an Instance has started, the one before it must be gone.
        scope.spawn(|| {
            while racing.load(Ordering::Relaxed) {
                if let [.., earlier, newest] = scratch.started()[..] {
                    assert!(
                        earlier == newest || processes::identify(earlier).is_none(),
                        "two Instances at once"
                    );
                }
                thread::sleep(Duration::from_millis(5));
            }
        });
        let racers: Vec<_> = (0..8)
            .map(|racer| scope.spawn(move || race(racer)))
            .collect();
        let results: Vec<_> = racers.into_iter().map(|racer| racer.join()).collect();
        racing.store(false, Ordering::Relaxed);
        results.into_iter().flat_map(Result::unwrap).collect()
    });
    scratch.json(&["stop"]);

    let (log, mut endings) = (
        Log::open(&scratch.config().plugin_dir).unwrap(),
        BTreeMap::<_, u32>::new(),
    );
    let database = scratch.database();
    let mut starts = database
        .prepare("SELECT substr(stream, 6) FROM events WHERE stream GLOB 'task/*' AND seq = 0 ORDER BY rowid")
        .unwrap();
    let ids = starts
        .query_map([], |row| row.get::<_, String>(0))
        .unwrap()
        .map(Result::unwrap);
    let tasks: Vec<_> = ids
        .map(|id| log.view::<Task>(&id.parse().unwrap()).unwrap().unwrap())
        .collect();
    assert_eq!(tasks.len(), each * 8);
    for task in &tasks {
        *endings
            .entry((mishaps[&task.title], task.outcome().unwrap().to_string()))
            .or_default() += 1;
    }
    println!("{endings:?}");

    // Only a stopped waiter may be passed over.
    let keeps_its_place = |prompt: &&str| {
        matches!(
            mishaps[*prompt],
            Mishap::None | Mishap::Kill | Mishap::Cancel
        )
    };
    let sent = scratch.submitted();
    let sent: Vec<_> = sent
        .iter()
        .map(|prompt| prompt.strip_prefix("Task: ").unwrap())
        .collect();
    let submitted = tasks
        .iter()
        .map(|task| task.title.as_str())
        .filter(|prompt| sent.contains(prompt));
    assert_eq!(
        submitted.clone().count(),
        sent.len(),
        "a prompt was sent twice"
    );
    assert_eq!(
        sent.iter()
            .copied()
            .filter(keeps_its_place)
            .collect::<Vec<_>>(),
        submitted.filter(keeps_its_place).collect::<Vec<_>>()
    );
    assert_has(
        &scratch.json(&["replay", "--all"]),
        json!({"reproduced": true}),
    );
    assert_has(&scratch.json(&["log", "verify"]), json!({"ok": true}));
    assert!(
        log.open_streams::<Task>().unwrap().is_empty()
            && log.open_streams::<Instance>().unwrap().is_empty()
    );
}

/// Runs one Task, and checks that it ends as its mishap allows.
fn run_with_mishap(scratch: &Scratch, prompt: &str, rng: &mut fastrand::Rng) -> Mishap {
    let output = scratch.path(prompt).with_extension("json");
    let mut command = scratch.command(&["run", prompt, "--json"]);
    let mut owner = command
        .stdout(fs::File::create(&output).unwrap())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let log = Log::open(&scratch.config().plugin_dir).unwrap();
    let own = || {
        log.ids::<Task>("", 32)
            .unwrap()
            .iter()
            .filter_map(|id| log.view(id).unwrap())
            .find(|task| task.title == prompt)
    };
    let task = eventually("the submit", own).id;

    // Half of the mishaps wait for the Task's turn, which is a small part of its life.
    if rng.bool() {
        until("its turn", || {
            log.view(&task).unwrap().unwrap().phase.phase != Phase::Queued
        });
    }
    thread::sleep(Duration::from_millis(rng.u64(..200)));
    let mishap = match rng.u8(..8) {
        0 => {
            owner.kill().unwrap();
            Mishap::Kill
        }
        1 => {
            assert_has(
                &scratch.json(&["cancel", task.as_str()]),
                json!({"exit": 0}),
            );
            Mishap::Cancel
        }
        #[cfg(unix)]
        2 => {
            signal(&owner, rustix::process::Signal::STOP);
            thread::sleep(Duration::from_millis(rng.u64(..2000)));
            signal(&owner, rustix::process::Signal::CONT);
            Mishap::Stop
        }
        _ => Mishap::None,
    };

    owner.wait().unwrap();
    let result: Value = serde_json::from_slice(&fs::read(output).unwrap()).unwrap_or_default();
    let is_allowed = match mishap {
        _ if result["answer"] == format!("Task: {prompt}") => true,
        Mishap::Kill => result.is_null(),
        Mishap::Cancel => result["verdict"] == "cancelled",
        _ => false,
    };
    assert!(is_allowed, "{mishap:?} led to {result}");
    mishap
}
