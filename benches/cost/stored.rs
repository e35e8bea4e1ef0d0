//! Logs too long to wait for, written through the journal in virtual time.

use std::hint::black_box;
use std::sync::Arc;
use std::time::Instant;

use machine::secrets::{Censor, Secrets};
use machine::task::{Input, Task, TaskId};
use machine::{COLUMNS, Event, Frame, Millis, Phase, ROWS, Stamped, Stimulus, vt100};
use pi_freebuff::tasks::Watch;
use replay::{Recording, compare};
use serde_json::json;
use store::{Journal, Log, StreamName};

use crate::measure::{judge, note, race, usage};
use crate::support::{Scratch, files};
use crate::traffic::{enters, frames, recorded, write_cast};

const SECONDS: u64 = 1200;

/// Those of a project with twenty keys, none of which is shown.
fn secrets() -> Secrets {
    let mut random = fastrand::Rng::with_seed(1);
    let keys = (0..20).map(|_| (0..40).map(|_| random.alphanumeric()).collect());
    let mut secrets = Secrets::default();
    secrets.learn([(keys.collect(), Arc::new(|_: &str| false) as _)]);
    secrets
}

/// Records the streaming fixture again, with `seconds` of output in place of its own.
pub(crate) fn record(
    log: &Log,
    recorded: &[Stamped<Event<Task>>],
    number: usize,
    seconds: u64,
) -> TaskId {
    let id: TaskId = format!("20260101T{number:09}-0000").parse().unwrap();
    let Event::Start(origin, start) = &recorded[0].value else {
        unreachable!()
    };
    let mut journal = Journal::open(
        log.clone(),
        id.clone(),
        origin.clone(),
        machine::task::Start {
            id: id.clone(),
            ..start.clone()
        },
    )
    .unwrap();

    let ack = recorded
        .iter()
        .position(|event| enters(event, Phase::Working))
        .unwrap();
    let mut feed = |at, stimulus: Stimulus<'_, Input>| drop(journal.feed(at, stimulus).unwrap());
    recorded[..ack]
        .iter()
        .flat_map(Stamped::stimuli)
        .for_each(|(at, stimulus)| feed(at, stimulus));
    if seconds > 0 {
        let secrets = secrets();
        let mut censor = Censor::default();
        for Frame(at, text) in frames(seconds) {
            let text = censor.pass(&text, &secrets);
            feed(recorded[ack].at + at, Stimulus::Output(&text));
        }
    }
    let rest = recorded[ack..]
        .iter()
        .flat_map(Stamped::stimuli)
        .filter(|(_, it)| matches!(it, Stimulus::Input(_)));
    rest.for_each(|(_, input)| feed(recorded[ack].at + Millis::secs(seconds), input));

    assert_eq!(journal.view().phase.phase, Phase::Done);
    journal.seal().unwrap();
    id
}

pub(crate) fn replay_and_size() {
    let scratch = Scratch::new(json!({}));
    let recorded = recorded();
    let log = Log::open(&scratch.config().plugin_dir).unwrap();
    let id = record(&log, &recorded, 0, SECONDS);
    let output = frames(SECONDS).collect::<Vec<_>>();
    note(
        "frames, and their bytes",
        format_args!(
            "{}, {}",
            output.len(),
            output.iter().map(|frame| frame.1.len()).sum::<usize>()
        ),
    );

    let replay = || {
        assert!(
            compare::<Task>(Recording::from_log(&log, StreamName::of(&id)), |_| {})
                .unwrap()
                .divergence
                .is_none()
        )
    };
    let parse = || {
        let mut parser =
            vt100::Parser::new(ROWS.try_into().unwrap(), COLUMNS.try_into().unwrap(), 0);
        output
            .iter()
            .for_each(|frame| parser.process(frame.1.as_bytes()));
        black_box(parser);
    };
    let (ours, bare) = race(9, replay, parse);
    note(
        "replay with the chain checked, and a bare vt100 parse, ms",
        format_args!("{ours:.0}, {bare:.0}"),
    );
    judge("replay over the bare parse", ours / bare, ..=3.0);
    judge(
        "times faster than real time",
        SECONDS as f64 * 1000.0 / ours,
        1000.0..,
    );

    let database = rusqlite::Connection::open(log.dir().database()).unwrap();
    let rows = "SELECT sum(octet_length(payload) + octet_length(stream) + 80) FROM events WHERE kind = 'frames'";
    let stored = database
        .query_row(rows, [], |row| row.get::<_, u64>(0))
        .unwrap();
    let cast = write_cast(&scratch.path("cast"), SECONDS);
    let file: u64 = database
        .query_row(
            "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
            [],
            |row| row.get(0),
        )
        .unwrap();
    note(
        "the frames' rows, the whole database, and an asciicast, bytes",
        format_args!("{stored}, {file}, {cast}"),
    );
    judge(
        "the frames' rows over the asciicast",
        stored as f64 / cast as f64,
        ..=0.125,
    );

    (1..8).for_each(|number| drop(record(&log, &recorded, number, SECONDS)));
    let all = usage(scratch.start(&["replay", "--all"]));
    let cores = std::thread::available_parallelism().unwrap().get().min(8);
    judge(
        &format!("cores busy in `replay --all` of 8 such Tasks, of {cores}"),
        all.cpu_seconds / all.seconds,
        cores as f64 * 0.8..,
    );
}

pub(crate) fn queries() {
    let recorded = recorded();
    let [few, many] = [100, 10_000].map(|tasks| {
        let scratch = Scratch::new(json!({}));
        let log = Log::open(&scratch.config().plugin_dir).unwrap();
        (0..tasks).for_each(|number| drop(record(&log, &recorded, number, 0)));
        scratch
    });

    let compare = |what: &str, query: &dyn Fn(&Scratch)| {
        let (few, many) = race(101, || query(&few), || query(&many));
        note(
            &format!("{what} with 100 Tasks, and with 10,000, ms"),
            format_args!("{few:.2}, {many:.2}"),
        );
        judge("  the second over the first", many / few, ..=1.5);
    };
    for command in ["status", "tasks"] {
        compare(command, &|scratch| {
            assert_eq!(scratch.json(&[command])["exit"], 0)
        });
    }
    let first = usage(many.start(&["tasks", "--search", "nowhere"]));
    note(
        "the first search of 10,000 Tasks, which indexes them, s",
        format_args!("{:.1}", first.seconds),
    );
    for (word, found) in [("DESIGN", 20), ("e", 20), ("nowhere", 0)] {
        let search = || {
            assert_eq!(
                many.json(&["tasks", "--search", word])["tasks"]
                    .as_array()
                    .unwrap()
                    .len(),
                found
            )
        };
        let (plain, search) = race(101, || drop(many.json(&["tasks"])), search);
        judge(
            &format!("a search for {word:?}, in {search:.2} ms, over a plain `tasks`"),
            search / plain,
            ..=2.0,
        );
    }
    compare("progress", &|scratch| {
        let log = Log::open(&scratch.config().plugin_dir).unwrap();
        let task = log.ids("20260101T000000050", 1).unwrap().remove(0);
        black_box(Watch::new(log, task, None).look().unwrap());
    });
}

/// Tasks beside an ignored database of 52 MB, which gains ten rows before each.
pub(crate) fn database() {
    const TASKS: usize = 300;
    let scratch = Scratch::new(json!({}));
    scratch.write(".gitignore", "dev.db\n");
    let path = scratch.target().join("dev.db");
    let database = rusqlite::Connection::open(&path).unwrap();
    let create = "CREATE TABLE t (id TEXT PRIMARY KEY, body TEXT)";
    database.execute_batch(create).unwrap();
    // The keys are random, so that each row changes another page of their index.
    let insert =
        "WITH RECURSIVE numbers (n) AS (VALUES (1) UNION SELECT n + 1 FROM numbers LIMIT ?)
                  INSERT INTO t SELECT hex(randomblob(18)), hex(randomblob(80)) FROM numbers";
    database.execute(insert, [195_000]).unwrap();

    let started = Instant::now();
    for _ in 0..TASKS {
        database.execute(insert, [10]).unwrap();
        assert_eq!(scratch.run("Hello.")["phase"], "done");
    }
    let seconds = started.elapsed().as_secs_f64();
    note(
        "the database, MB, and one Task beside it, s",
        format_args!(
            "{:.1}, {:.2}",
            path.metadata().unwrap().len() as f64 / 1e6,
            seconds / TASKS as f64
        ),
    );
    let stored: usize = files(&scratch.path("plugin")).values().map(Vec::len).sum();
    judge(
        &format!("the plugin directory after {TASKS} Tasks, MB"),
        stored as f64 / 1e6,
        ..500.0,
    );
}
