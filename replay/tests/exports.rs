//! Exports as they arrive: mangled on the way, cut short, edited, or from a later release.

use std::io::Cursor;

use machine::task::Task;
use proptest::prelude::*;
use replay::{Recording, compare};

const EXPORT: &str = include_str!("../../fixtures/tasks/0.0.142/not-logged-in.jsonl");

/// Whether the export reproduces, or why it can't be read.
fn replay(bytes: impl Into<Vec<u8>>) -> Result<bool, String> {
    let recording = Recording::from_export("task.jsonl".to_owned(), Cursor::new(bytes.into()));
    let comparison = recording.and_then(|recording| compare::<Task>(recording, |_| {}));
    comparison
        .map(|run| run.reproduced && run.decisions > 0)
        .map_err(|error| error.to_string())
}

fn edited(edit: impl FnOnce(&mut Vec<String>)) -> String {
    let mut lines: Vec<_> = EXPORT.lines().map(str::to_owned).collect();
    edit(&mut lines);
    lines.join("\n")
}

#[test]
fn what_windows_jq_and_markdown_do_to_a_file_changes_nothing() {
    let crlf = format!("\u{feff}{}\r\n", EXPORT.replace('\n', "\r\n"));
    let utf16: Vec<_> = crlf.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let respelled = edited(|lines| {
        lines
            .iter_mut()
            .for_each(|line| *line = line.parse::<serde_json::Value>().unwrap().to_string())
    });
    let reordered = EXPORT.replace(
        r#"{"ackMs":40000,"claimMs":30000,"#,
        r#"{"claimMs":30000,"ackMs":40000,"#,
    );
    assert!(EXPORT.is_ascii() && !respelled.is_ascii() && reordered != EXPORT);
    for bytes in [
        EXPORT.into(),
        crlf.into_bytes(),
        utf16,
        respelled.into_bytes(),
        reordered.into_bytes(),
        format!("```json\n{EXPORT}```\n").into_bytes(),
    ] {
        assert_eq!(replay(bytes), Ok(true));
    }
}

#[test]
fn a_fault_is_named_with_its_line() {
    let last = EXPORT.lines().count();
    for (export, error) in [
        (String::new(), "line 1: the file is empty".to_owned()),
        (
            "{\"version\": 2}".to_owned(),
            "line 1: this is not the heading".to_owned(),
        ),
        (
            EXPORT.replacen("\"format\":", "\"format\":9", 1),
            "line 1: it has format 9".to_owned(),
        ),
        (
            EXPORT.replacen("Say hello", "Say howdy", 1),
            "line 2: event 0 was changed".to_owned(),
        ),
        (
            edited(|lines| lines[2].truncate(30)),
            "line 3: the line is cut short".to_owned(),
        ),
        (
            edited(|lines| lines[2] = "[1]".to_owned()),
            "line 3: this is not an event".to_owned(),
        ),
        (
            edited(|lines| lines.swap(3, 4)),
            "line 4: event 3 comes where event 2 should".to_owned(),
        ),
        (
            edited(|lines| lines.truncate(5)),
            "line 6: the file ends early".to_owned(),
        ),
        (
            edited(|lines| drop(lines.remove(last - 2))),
            format!(
                "line {}: events before this last line are missing",
                last - 1
            ),
        ),
        (
            EXPORT.repeat(2),
            format!("line {}: there is more after the end", last + 1),
        ),
    ] {
        let message = replay(export).unwrap_err();
        assert!(
            message.starts_with(&format!("task.jsonl, {error}")),
            "{message}"
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    /// A change that is let through, such as to white space, must not change the result.
    #[test]
    fn no_damage_makes_a_wrong_replay(at in 0..EXPORT.len(), length in 0..40usize, filler: Vec<u8>) {
        let mut bytes = EXPORT.as_bytes().to_vec();
        bytes.splice(at..(at + length).min(EXPORT.len()), filler.into_iter().take(length % 3));
        prop_assert_ne!(replay(bytes), Ok(false));
    }

    #[test]
    fn a_truncated_export_is_always_refused(length in 0..EXPORT.len() - 1) {
        prop_assert!(replay(&EXPORT[..length]).unwrap_err().starts_with("task.jsonl, line "));
    }
}
