//! Bad input, which is refused by name before anything starts.

use std::fs;

use machine::Millis;
use pi_freebuff::config::{Config, RUNNER_JSON};
use serde_json::json;

use crate::support::*;

#[test]
fn bad_prompts() {
    let scratch = Scratch::new(json!({}));
    for (input, words) in [
        (&b" \r\n\x1b[m"[..], "blank"),
        (&vec![b'x'; (1 << 20) + 1], "1 MiB"),
        (&vec![0; 9 << 20], "1 MiB"),
        (b"caf\xe9", "UTF-8"),
    ] {
        let refusal = scratch.run_with_input(input);
        assert_has(&refusal, json!({"code": "bad_prompt", "exit": 2}));
        assert_says(&refusal["message"], words);
    }
    assert!(!scratch.path("plugin").exists());
}

#[test]
fn bad_targets() {
    let scratch = Scratch::new(json!({}));
    let home = scratch.path("users/me");
    let workspace = scratch.path("plugin/freebuff-ws");
    for dir in [
        &home.join("notes"),
        &home.join(".git"),
        &scratch.path("users/.git"),
        &workspace,
    ] {
        fs::create_dir_all(dir).unwrap();
    }
    let mut cases = vec![
        (
            home.ancestors().last().unwrap().to_owned(),
            "filesystem root",
        ),
        (home.clone(), "home directory"),
        (home.join("notes"), "git root"),
        (scratch.path("users"), "home directory"),
        (scratch.path("plugin"), "plugin directory"),
        (workspace, "runIn"),
    ];
    if cfg!(windows) {
        cases.push((scratch.path("USERS/ME"), "home directory"));
    }
    for (directory, words) in cases {
        let mut run = scratch.command(&["run", "--json", "Hello."]);
        let refusal = finish(
            run.current_dir(directory)
                .env("HOME", &home)
                .env("USERPROFILE", &home)
                .spawn()
                .unwrap(),
        );
        assert_has(&refusal, json!({"code": "bad_target", "exit": 2}));
        assert_says(&refusal["message"], words);
    }
    assert_eq!(scratch.started(), []);
}

fn with_file(name: &str, content: &[u8]) -> Scratch {
    let scratch = Scratch::new(json!({}));
    fs::create_dir(scratch.path("plugin")).unwrap();
    fs::write(scratch.path("plugin").join(name), content).unwrap();
    scratch
}

#[test]
fn comments_and_trailing_commas_are_taken_and_a_folder_in_a_comment_is_not() {
    let settings = "{ // größe\r\n /* \"pluginDir\": \"/no\",\r\n*/ \"isolate\": true, \"copyIgnored\": [\"a//b,]\",],\r\n}";
    let scratch = with_file("config.json", settings.as_bytes());
    assert!(scratch.run("Hello.")["copy"].is_string());

    let with_typo = settings.replace("isolate", "isolat");
    let scratch = with_file("config.json", with_typo.as_bytes());
    assert_has(&scratch.json(&["tasks"]), json!({"exit": 0}));
}

#[test]
fn a_bad_configuration_names_its_file_and_key() {
    for (name, content, words) in [
        (
            "config.json",
            r#"{"timings": {"readyMS": 1}}"#,
            "timings.readyMS: unknown field",
        ),
        (
            "config.json",
            r#"{"watchdog": {"freezeMs": "3m"}}"#,
            "watchdog.freezeMs: invalid type",
        ),
        (
            "config.json",
            r#"{"watchdog": {"freezeMs": -1}}"#,
            "whole number of milliseconds",
        ),
        (
            "config.json",
            r#"{"timings": [1, 2]}"#,
            "timings: it must be a JSON object",
        ),
        (
            "config.json",
            r#"{"runIn": "here"}"#,
            "runIn: unknown variant",
        ),
        (
            "config.json",
            r#"{"confirmCost": false, "confirmCost": true}"#,
            "duplicate field `confirmCost`",
        ),
        (
            "config.json",
            r#"{"freebuffConfigDir": "~/x"}"#,
            "not an absolute path",
        ),
        (
            "config.json",
            r#"{"freebuffConfigDir": "C:\Users"}"#,
            "backslashes doubled",
        ),
        (
            "config.json",
            r#"{"freebuffConfigDir": "C:\temp"}"#,
            "backslashes doubled",
        ),
        (
            "config.json",
            "/* a\nb */ {\n\"runIn\" \"target\"}",
            "line 3",
        ),
        ("config.json", "{\n/ a\n}", "line 2"),
        ("config.json", "[]", "JSON object"),
        ("signatures.toml", "[markers]\nlogin = 3", "markers.login"),
    ] {
        let scratch = with_file(name, content.as_bytes());
        let refusal = scratch.run("Hello.");
        assert_has(&refusal, json!({"code": "bad_config", "exit": 2}));
        assert_says(&refusal["message"], words);
        assert_says(&refusal["message"], name);
        assert_eq!(scratch.started(), []);
    }
    let refusal = Config::load(
        &pi_freebuff::system::Environment::default().with(RUNNER_JSON, r#"{"bogus": 1}"#),
    )
    .unwrap_err();
    assert!(
        refusal
            .message
            .starts_with("PI_FREEBUFF_RUNNER_JSON: bogus: unknown field"),
        "{refusal}"
    );
}

#[test]
fn a_file_from_notepad_or_powershell_reads_the_same_and_is_overridden_key_by_key() {
    let text = "\u{feff}{\r\n  \"timings\": {\"ackMs\": 1, \"idleMs\": 2},\r\n  \"env\": {\"NAME\": \"é\"}\r\n}\r\n";
    for bytes in [
        text.as_bytes().to_vec(),
        text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        let config = with_file("config.json", &bytes)
            .with(json!({"timings": {"idleMs": 3}}))
            .config();
        let timings = config.policy.timings;
        assert_eq!(
            [timings.ack_ms, timings.idle_ms, timings.ready_ms],
            [1, 3, 60_000].map(Millis)
        );
        assert_eq!(config.added["NAME"], "é");
    }
    assert_eq!(
        with_file("config.json", b"").config().policy.timings.ack_ms,
        Millis(40_000)
    );
}

#[test]
fn a_task_is_named_by_a_unique_prefix() {
    let scratch = Scratch::new(json!({}));
    assert_has(
        &scratch.json(&["show"]),
        json!({"code": "unknown_task", "exit": 2}),
    );
    let [first, second] = [scratch.run("One."), scratch.run("Two.")];
    assert_has(&scratch.json(&["show"]), json!({"taskId": id(&second)}));
    assert_has(
        &scratch.json(&["show", &id(&first)[..20]]),
        json!({"taskId": id(&first)}),
    );
    for (name, words) in [
        ("2", "More than one"),
        ("%", "No Task has"),
        ("1999", "No Task has"),
    ] {
        assert_says(&scratch.json(&["show", name])["message"], words);
    }
    assert_has(
        &scratch.json(&["replay", "missing.jsonl"]),
        json!({"code": "bad_file", "exit": 2}),
    );
    assert_eq!(
        scratch.json(&["tasks", "-n", "1"])["tasks"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
}
