//! What a mask keeps of the text that only freebuff writes.

use std::sync::Arc;

use machine::mask::{LineMask, Mask, Stage};
use machine::screen::Signatures;
use machine::task::{Input, Start};
use machine::{Policy, Prompt};
use serde_json::json;

use crate::screens::{chat, working_below};
use crate::story::{SENDING, line, start};

#[test]
fn a_masked_screen_reads_as_it_did() {
    let signatures = Arc::new(Signatures::default());
    let versions =
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/screens")).unwrap();
    for file in versions.flat_map(|version| std::fs::read_dir(version.unwrap().path()).unwrap()) {
        let text = std::fs::read_to_string(file.unwrap().path()).unwrap();
        for mut stage in [Stage::Fresh, Stage::Used, Stage::InTurn] {
            let masked = Mask::new(signatures.clone()).screen(&text, &mut stage);
            let [was, is] = [&text, &masked].map(|screen| signatures.read(screen.clone()));
            assert_eq!((was.screen, was.level), (is.screen, is.level), "{masked}");
            assert!(
                !["demo", "colour", "Say hello"]
                    .iter()
                    .any(|word| masked.contains(word)),
                "{masked}"
            );
        }
    }
}

#[test]
fn a_notice_keeps_no_word_of_the_task_and_no_path() {
    let prompt = Prompt::new("Rename quokka to owl 42 ☃").unwrap();
    let mut mask = Mask::new(Arc::default());
    mask.hide_task(&Start {
        prompt,
        target: "/home/zelda".into(),
        ..start(Policy::default())
    });

    for (notice, masked) in [
        ("Plain words stay ◆", "Plain words stay ◆"),
        ("Hello Quokka and zelda ☃", "Hello xxxxxx and xxxxx -"),
        ("Part uokk goes", "Part xxxx goes"),
        // A short part counts only where a row may have cut it off.
        (
            "kka then kka and owl then quo",
            "xxx then kka and xxx then xxx",
        ),
        ("Try 42 times 1234 ways", "Try 42 times xxxx ways"),
        (
            "Use DeepSeek with aB3dE5gH7jK9",
            "Use DeepSeek with xxxxxxxxxxxx",
        ),
        (
            "Keep HEADINGS but not A1B2C3D4E5 or пароль",
            "Keep HEADINGS but not xxxxxxxxxx or xxxxxx",
        ),
        (
            "Not x_7hunterhunter or correcthorsebattery",
            "Not x-xxxxxxxxxxxxx or xxxxxxxxxxxxxxxxxxx",
        ),
        (
            "See /srv/our plans  Wide gap",
            "See /xxx/xxx xxxxx  Wide gap",
        ),
        ("See /srv/pla\nns wrapped", "See /xxx/xxx\nxx wrapped"),
    ] {
        assert_eq!(mask.notice(notice), masked);
    }
}

#[test]
fn an_unknown_line_keeps_its_words_only_outside_a_step() {
    let mut mask = Mask::new(Arc::default());
    let paste = start(Policy::default()).paste();
    let mut lines = LineMask::new(&mask, &paste, &paste, true);
    let mut masked = |msg, data| {
        let Input::Chat(_, line) = line(11, "INFO", msg, data) else {
            unreachable!()
        };
        lines.line(&mut mask, *line).msg
    };

    assert_eq!(
        masked("Warming up: secret", json!({})),
        "Warming up- xxxxxx"
    );
    assert_eq!(masked(SENDING, json!({})), SENDING);
    assert_eq!(masked("Warming up", json!({})), "xxxxxxx xx");
    masked("Main prompt finished", json!({"outputType": "lastMessage"}));
    assert_eq!(masked("Warming up", json!({})), "Warming up");
}

#[test]
fn a_new_placeholder_and_a_spinner_are_kept_and_a_draft_is_not() {
    let mut mask = Mask::new(Arc::default());
    let mut masked = |screen: String| mask.screen(&screen, &mut Stage::InTurn);
    assert!(masked(chat("", "▍Type some words")).contains("▍Type some words"));
    assert!(
        masked(chat("", "Type some words")).contains("Type some words"),
        "the cursor blinks"
    );
    assert!(masked(chat("", "Sell some shares▍")).contains("xxxx xxxx xxxxxx▍"));
    assert!(masked(working_below("  ◐ quokka")).contains("◐ xxxxxx"));
}

#[test]
fn an_errors_code_is_kept_and_a_sentence_in_its_place_is_not() {
    let mut mask = Mask::new(Arc::default());
    let paste = start(Policy::default()).paste();
    let mut lines = LineMask::new(&mask, &paste, &paste, true);
    for (code, masked) in [("new_code", "new_code"), ("Bad key", "xxx xxx")] {
        let error =
            json!({"message": "Failed", "responseBody": json!({"error": code}).to_string()});
        let Input::Chat(_, line) = line(11, "ERROR", "Failed", json!({"error": error})) else {
            unreachable!()
        };
        let body = lines
            .line(&mut mask, *line)
            .error
            .unwrap()
            .response_body
            .unwrap();
        assert_eq!(body, json!({"error": masked, "message": null}).to_string());
    }
}

#[test]
fn a_number_that_looks_like_a_time_is_kept_only_in_the_status_row() {
    let mut mask = Mask::new(Arc::default());
    let screen = working_below("  PIN 4821: at 12:37 in 937s or 45s");
    let status = screen.lines().find(|row| row.contains("Esc")).unwrap();
    let masked = mask.screen(&screen, &mut Stage::InTurn);
    assert!(
        masked.contains("xxx 0000: xx 00:00 xx 000s xx 01s"),
        "{masked}"
    );
    assert!(masked.contains(status), "{masked}");
    assert_eq!(mask.text("Use 4821: now"), "xxx 0000: xxx");
}

#[test]
fn a_qr_code_is_filled_in_and_a_cursor_is_not() {
    let mask = Mask::new(Arc::default());
    assert_eq!(
        mask.text("a █▀▀█ ▄ ▀█\n  ##  ## #  b ▌ c"),
        "x █████████\n  --------  x ▌ x"
    );
}
