//! One Task on the installed freebuff, under the user's own login. It uses up part of an hour.

use std::fs;

use pi_freebuff::config::Config;
use pi_freebuff::freebuff::Coverage;
use pi_freebuff::system::Environment;
use pi_freebuff::tasks::{Driver, LockState};
use serde_json::json;
use store::{HolderKind, Log};

use crate::support::{Scratch, assert_has, assert_says};

pub(crate) fn one_task_on_the_installed_freebuff() {
    let own = Config::load(&Environment::current()).unwrap();
    let own_log = Log::open(&own.plugin_dir).unwrap();
    let coverage = Coverage::of(&own, &own_log).unwrap();
    assert!(
        matches!(coverage, Coverage::Corpus(_) | Coverage::Proven(_)),
        "freebuff's version is {coverage:?}. Record a turn with `pi-freebuff capture` first."
    );
    pi_freebuff::tasks::check_halt(&own_log).unwrap();

    // The scratch directory has a Lock of its own, so the user's is held too.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    let mut holder = Driver::new(HolderKind::Cli);
    runtime
        .block_on(holder.claim(&own_log, own.policy.timings.claim_ms))
        .unwrap();

    let command = json!({"application": own.command.application, "args": own.command.args});
    let settings = json!({"freebuffConfigDir": own.freebuff_dir, "command": command, "env": own.added, "timings": {"claimMs": 500}});
    let scratch = Scratch::new(json!({})).with(settings);
    scratch.git(&["init"]);

    fs::create_dir(scratch.path("plugin")).unwrap();
    fs::write(
        scratch.path("plugin/lock.json"),
        json!({"ownerPid": std::process::id()}).to_string(),
    )
    .unwrap();
    assert_says(
        &scratch.run("Never sent.")["message"],
        &format!("pid {}", std::process::id()),
    );
    fs::remove_file(scratch.path("plugin/lock.json")).unwrap();

    let result = scratch.run("Reply with the first line of README.md. Change nothing.");
    if let Some(halt) = Log::open(&scratch.config().plugin_dir)
        .unwrap()
        .facts()
        .unwrap()
        .halt
    {
        own_log.note(&store::Note::Halted(halt)).unwrap();
    }
    assert_has(&result, json!({"phase": "done", "changedFiles": []}));
    assert_has(&scratch.json(&["replay"]), json!({"reproduced": true}));
    assert_eq!(
        LockState::read(&Log::open(&scratch.config().plugin_dir).unwrap()).unwrap(),
        LockState::Free
    );
}
