//! What waiting in the queue costs, and how soon the next Task has its turn.

use std::thread;
use std::time::Duration;

use crate::measure::{cpu_seconds, judge, note, percentile};
use crate::support::{finish, slow};

const WAITERS: usize = 7;
const ROUNDS: usize = 15;
const SECONDS: u64 = 60;

pub(crate) fn queue() {
    let (mut gaps, mut cpu) = (Vec::new(), Vec::new());
    for round in 0..ROUNDS {
        let scratch = slow();
        let first = scratch.start_working("Be slow.");
        let waiters: Vec<_> = (0..WAITERS)
            .map(|_| scratch.start_queued("Go.").0)
            .collect();
        if round == 0 {
            let used = || {
                waiters
                    .iter()
                    .map(|waiter| cpu_seconds(waiter.id()))
                    .collect::<Vec<_>>()
            };
            let before = used();
            thread::sleep(Duration::from_secs(SECONDS));
            cpu.extend(
                used()
                    .iter()
                    .zip(before)
                    .map(|(after, before)| 100.0 * (after - before) / SECONDS as f64),
            );
        }
        scratch.release();
        for owner in [first].into_iter().chain(waiters) {
            assert_eq!(finish(owner)["phase"], "done");
        }

        let database = scratch.database();
        let query = "SELECT gap FROM (
                         SELECT payload, lead(at) OVER (ORDER BY seq) - at AS gap FROM events
                         WHERE stream = 'machine' AND payload LIKE '%lock\\_%' ESCAPE '\\'
                     ) WHERE payload = '\"lock_released\"' AND gap IS NOT NULL";
        let mut query = database.prepare(query).unwrap();
        gaps.extend(
            query
                .query_map([], |row| row.get::<_, f64>(0))
                .unwrap()
                .map(Result::unwrap),
        );
    }

    assert_eq!(gaps.len(), ROUNDS * WAITERS);
    note(
        "from the Lock's release to the next turn, median, ms",
        percentile(gaps.clone(), 50),
    );
    judge("the same, at worst, ms", percentile(gaps, 100), ..50.0);
    judge(
        "CPU of the costliest waiter, % of a core",
        percentile(cpu, 100),
        ..0.5,
    );
}
