//! Reading screens.

use machine::files::Reach;
use machine::screen::{Level, Screen, Signatures};

use crate::screens::*;

fn read(text: &str) -> (Screen, Level) {
    let reading = Signatures::default().read(text.to_owned());
    (reading.screen, reading.level)
}

#[test]
fn every_screen_has_a_signature() {
    for (text, screen) in [
        (String::new(), Screen::Blank),
        (page("✕\n──────"), Screen::Blank),
        (page("Connecting…"), Screen::Connecting),
        (
            page("Navigate to your project folder and press Open."),
            Screen::ProjectPicker,
        ),
        (waiting(), Screen::Waiting),
        (
            dialog("Starting your model session… Your message is saved.\nEsc: back to draft"),
            Screen::Waiting,
        ),
        (trust(), Screen::Trust),
        (landing(), Screen::Landing),
        (session_ended(), Screen::Continue),
        (welcome(), Screen::Welcome),
        (ready(), Screen::Ready),
        (ready().replace('▍', " "), Screen::Ready),
        (status("", "Press Ctrl-C again to exit"), Screen::Ready),
        (
            status("", &format!("{:>150}", "✕ End session")),
            Screen::Ready,
        ),
        (draft("Task: x"), Screen::Draft),
        (draft("Task: x").replace('▍', " "), Screen::Draft),
        (attachment(), Screen::Draft),
        (working(), Screen::Working),
        (
            chat("", "▍Add to the current task (/ for commands)"),
            Screen::Working,
        ),
        (lapsed(), Screen::Lapsed),
        (
            status("", &format!("{:>150}   █", "⎘ • 30s • △▽")),
            Screen::Lapsed,
        ),
        (status("", &format!("{:>158}", "█")), Screen::Lapsed),
        (take_over(), Screen::TakeOver),
        (
            format!(
                "Session already in use\n{}",
                boxed(60, SQUARE, "", "Take over")
            ),
            Screen::TakeOver,
        ),
        (
            "Session already in use\n┌───────────┐\n│ Take over │\n└───────────┘".to_owned(),
            Screen::TakeOver,
        ),
        (superseded(), Screen::Superseded),
        (cost(), Screen::Cost),
        (login(), Screen::Login),
        (blocked(), Screen::Blocked),
        (page("⚠ Account unavailable"), Screen::Blocked),
        (question(), Screen::Question),
    ] {
        assert_eq!(read(&text), (screen, Level::Pass), "\n{text}");
    }
}

#[test]
fn the_transcript_and_the_prompt_can_quote_any_screen() {
    let screens = [
        take_over(),
        cost(),
        login(),
        landing(),
        session_ended(),
        question(),
        superseded(),
        working(),
        update(2),
        welcome(),
    ];
    for quoted in screens {
        let indented: String = quoted
            .lines()
            .map(|row| format!("\n  {}", row.trim()))
            .collect();
        assert_eq!(read(&ready_below(&indented)).0, Screen::Ready, "{quoted}");
        assert_eq!(
            read(&chat(&indented, "▍Enter a coding task or / for commands")).0,
            Screen::Lapsed,
            "{quoted}"
        );
        assert_eq!(
            Signatures::default().read(ready_below(&indented)).update,
            None
        );
    }
    for quoted in [
        "Enter: take over  Esc: back to draft",
        "Enter a coding task or / for commands",
        "Some questions for you",
    ] {
        assert_eq!(
            read(&draft(&format!("Task: see\n{quoted}"))).0,
            Screen::Draft,
            "{quoted}"
        );
    }
}

#[test]
fn a_box_that_asks_is_never_a_draft() {
    let round = |text| boxed(0, ROUND, "", text);
    assert_eq!(
        read(&round("In use.\nEnter: take over  Esc: back to draft")).0,
        Screen::TakeOver
    );
    for unknown in [
        round("Upgrade?\nEnter: pay now"),
        dialog("Upgrade?"),
        boxed(0, ROUND, "Upgrade", "Pay now"),
    ] {
        assert_eq!(read(&unknown), (Screen::Unknown, Level::Fail), "{unknown}");
    }
}

#[test]
fn a_partial_match_is_degraded_and_names_what_is_missing() {
    for (text, screen, missing) in [
        (
            ready().replace("Enter a coding", "Type"),
            Screen::Ready,
            "placeholder",
        ),
        (
            ready().replace("End session", "Finish"),
            Screen::Ready,
            "notice",
        ),
        (
            working().replace("thinking", "pondering"),
            Screen::Working,
            "working",
        ),
        (
            cost().replace("confirm and send", "pay"),
            Screen::Cost,
            "confirm",
        ),
        (
            question().split_once('\n').unwrap().1.to_owned(),
            Screen::Question,
            "question_title",
        ),
    ] {
        let reading = Signatures::default().read(text);
        assert_eq!(
            (reading.screen, reading.level, reading.missing),
            (screen, Level::Degraded, vec![missing.to_owned()])
        );
    }
}

#[test]
fn the_freeze_key_follows_the_text_and_nothing_else() {
    let key = |text: String| Signatures::default().read(text).freeze_key;
    let keys = [
        "  counting 1",
        "  counting 2",
        "  12.5 3a",
        "  12.6 3a",
        "  12.6 4a",
        "  ms",
        "  hm",
        "  日",
    ]
    .map(|text| key(working_below(text)));
    assert!(
        keys.iter()
            .enumerate()
            .all(|(index, key)| !keys[..index].contains(key))
    );
    assert_ne!(key(draft("a")), key(draft("b")));
    assert_eq!(key(draft("a")), key(draft("a").replace('▍', " ")));
    assert_eq!(
        key(draft("a")),
        key(draft("a").replace('▍', "▌")),
        "another cursor"
    );
    assert_eq!(
        key(working_below("  ● run 1m 5s     █")),
        key(working_below("  ○ run 2.5s"))
    );
    // A dump's file is named after it, so it must be the same in every release.
    assert_eq!(key(ready_below("  An answer.")).to_string(), "daee1a0d");
}

#[test]
fn an_override_changes_only_what_it_names() {
    let file = "\u{feff}[markers]\r\nlogin = { in = [\"page\"], any = [\"Sign in*\"] }\r\n";
    let signatures = Signatures::overridden_by(file).unwrap();
    let screens =
        [page("Sign in, please"), login(), ready()].map(|text| signatures.read(text).screen);
    assert_eq!(screens, [Screen::Login, Screen::Unknown, Screen::Ready]);
    assert_eq!(
        serde_json::json!(signatures)["overrides"],
        serde_json::json!({"markers": {"login": {"in": ["page"], "any": ["Sign in*"]}}})
    );
}

#[test]
fn a_bad_override_names_its_fault() {
    for (file, fault) in [
        ("[markers]\nlogin = {", "line 2"),
        (
            "[markers]\nlogin = { in = ['sky'], any = [] }",
            "unknown variant `sky`",
        ),
        ("[marker]", "unknown field `marker`"),
        (
            "screens = [{ screen = 'login', needs = ['nope'] }]",
            "the marker `nope`",
        ),
        (
            "screens = [{ screen = 'login', needs = [] }]",
            "needs no marker",
        ),
    ] {
        let error = Signatures::overridden_by(file).unwrap_err().to_string();
        assert!(error.contains(fault), "{error}");
    }
}

#[test]
fn a_tool_that_is_not_known_may_run_commands() {
    let tools = [
        "run_terminal_command",
        "a_new_tool",
        "read_files",
        "write_file",
        "write_todos",
        "end_turn",
        "read",
        "generate_image",
        "spawn_agent_async",
    ];
    let reaches = tools.map(|tool| Signatures::default().reach_of(tool));
    assert_eq!(reaches[..2], [Reach::Step; 2]);
    assert_eq!(reaches[2..8], [Reach::Nothing; 6]);
    assert_eq!(reaches[8], Reach::Job);
}

#[test]
fn an_excerpt_has_no_ad_and_no_box() {
    let screen = include_str!("../../../fixtures/screens/0.0.150/ready-error-over-an-ad.txt");
    assert!(screen.contains(" Ad │") && screen.contains("Learn more"));
    insta::assert_snapshot!(Signatures::default().excerpt(screen));
}
