//! What reaches a terminal, a result or a report.

use std::fs;

use serde_json::json;

use crate::support::*;

#[test]
fn the_accounts_email_is_in_no_result_and_no_file() {
    const EMAIL: &str = "stand-in@example.com";

    let message = format!(
        "{}The user {} is unknown.",
        "Sorry. ".repeat(19),
        EMAIL.to_uppercase()
    );
    let scratch = Scratch::new(steps(
        json!([{"error": {"message": message, "status": 401}}]),
    ));
    let result = scratch.run("Hello.");
    assert_says(&result["message"], "is unknown");
    let shown = format!(
        "{result}{}{}",
        scratch.text(&["export"]),
        scratch.text(&["screen"])
    );
    assert!(!shown.to_lowercase().contains("@example"), "{result}");
    assert_eq!(scratch.holders(&EMAIL.to_uppercase()), [""; 0]);
}

#[cfg(unix)]
#[test]
fn only_json_and_a_piped_answer_are_exact() {
    const ANSWER: &str = "A\x1b]52;c;ZXZpbA==\x07\u{9b}2J\u{202e}B";

    let write = |path| json!({"write": {"path": path, "text": "\x1b[2J\n"}});
    let scratch = Scratch::new(steps(
        json!([write("x\nWarning: forged"), write("a\u{202e}txt.sh"), {"answer": ANSWER}]),
    ));
    let run = scratch
        .command(&["run", "Do \u{202e}it."])
        .output()
        .unwrap();
    assert_eq!(run.stdout, format!("{ANSWER}\n").as_bytes());
    assert_has(&scratch.json(&["wait"]), json!({"answer": ANSWER}));

    let mut shown = String::from_utf8(run.stderr).unwrap();
    for command in [
        "show",
        "show --json",
        "tasks",
        "screen",
        "diff --stat",
        "undo --dry-run",
        "replay",
        "cancel 2",
        "status",
    ] {
        shown += &scratch.text(&command.split(' ').collect::<Vec<_>>());
    }
    assert!(
        shown.contains("txt.sh") && !shown.replace('\n', "").contains(machine::text::is_active),
        "{shown:?}"
    );
    assert!(
        !shown
            .lines()
            .any(|line| line.trim_start().starts_with("Warning: forged")),
        "{shown}"
    );
}

#[test]
fn a_repair_can_be_worked_out_from_a_redacted_export() {
    // Only a timeout ends a Task on an unknown screen, which must have been drawn by then.
    let mut scratch = Scratch::new(json!({"start": "continue", "wording": {"Session ended": "Hour over", "Press Enter to continue in a new session": "Hit Enter for another hour"}}))
        .with(json!({"timings": {"readyMs": 3000}}));
    let failed = scratch
        .command(&["run", "Quentin's plan."])
        .output()
        .unwrap();
    assert!(
        String::from_utf8_lossy(&failed.stderr).contains("export --redact"),
        "{failed:?}"
    );
    let report = scratch.path("report.jsonl").display().to_string();
    fs::write(&report, scratch.text(&["export", "--redact"])).unwrap();

    // From here on, only the report is looked at.
    let screen = scratch.text(&["screen", &report]);
    let row = |start: &str| {
        let row = &screen[screen.find(start).unwrap_or_else(|| panic!("{screen}"))..];
        row.split(['\n', '─', '│'])
            .next()
            .unwrap()
            .split("  ")
            .next()
            .unwrap()
            .trim()
    };
    let repair = format!(
        "[markers]\ncontinue = {{ in = ['dialog'], any = ['{}*'] }}\nsession_ended = {{ in = ['dialog'], any = ['{}*'] }}\n",
        row("Hit"),
        row("Hour")
    );
    fs::write(scratch.path("plugin/signatures.toml"), repair).unwrap();
    let tried = scratch.json(&[
        "replay",
        &report,
        "--signatures",
        scratch.path("plugin/signatures.toml").to_str().unwrap(),
    ]);
    assert_says(
        &tried["inconclusive"]["reason"],
        "it would get ready to send a key",
    );

    scratch.settings = json!({});
    scratch.script["logWording"] = json!({"Main prompt finished": "Turn complete"});
    for status in ["thinking...", "working..."] {
        scratch.script["wording"][status] = json!("pondering...");
    }
    let turn = json!([scratch.gate("seen"), {"answer": "Quentin's answer."}]);
    scratch.script["turns"] = json!([{"steps": turn}]);
    let owner = scratch.start_working("Quentin's plan.");
    scratch.until_shown("screen working");
    scratch.open("seen");
    assert_has(&finish(owner), json!({"phase": "done"}));
    let export = scratch.text(&["export", "--redact"]);
    assert!(
        export.contains("pondering")
            && export.contains("Turn complete")
            && !export.contains("Quentin")
    );
    for format in ["--html", "--cast"] {
        let export = scratch.text(&["export", "--redact", format]);
        assert!(
            export.contains("session") && !export.contains("Quentin"),
            "{format}"
        );
    }
}

/// The cap is on the whole address space, and leaves no room for the line twice.
#[cfg(target_os = "linux")]
#[test]
fn a_huge_line_is_refused_under_a_cap_on_memory() {
    use std::io::Write;

    let scratch = Scratch::new(json!({}));
    for (start, cap_kib) in [
        ("", 150_000),
        ("{\"format\":2,\"stream\":\"task/1\"}\n", 420_000),
    ] {
        let mut file = fs::File::create(scratch.path("huge.jsonl")).unwrap();
        file.write_all(start.as_bytes())
            .and_then(|()| file.set_len(300 << 20))
            .unwrap();
        let mut capped = std::process::Command::new("sh");
        capped.args([
            "-c",
            &format!("ulimit -v {cap_kib}; exec \"$@\""),
            "sh",
            BINARY,
            "replay",
            "--json",
        ]);
        let refusal = parse(&capped.arg(scratch.path("huge.jsonl")).output().unwrap());
        assert_has(&refusal, json!({"code": "bad_file", "exit": 2}));
        assert_says(&refusal["message"], "256 MiB");
    }
}
