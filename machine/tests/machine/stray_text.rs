//! What freebuff's runtime prints, such as a warning, lands on top of the interface. It stays
//! there, because freebuff paints only the cells that it changes.

use machine::task::Input;
use serde_json::json;

use crate::screens::*;
use crate::story::{Story, plain};

/// A warning of each length, from each place where the cursor could be.
fn warnings(screen: &str) -> impl Iterator<Item = String> {
    (1..=screen.lines().count()).flat_map(|row| {
        [1, 12, 100].into_iter().flat_map(move |column| {
            [8, 60, 155, 170, 400].map(|length| {
                let words: String = "Warning: this is deprecated. "
                    .chars()
                    .cycle()
                    .take(length)
                    .collect();
                format!("\x1b[{row};{column}H{words}\r\n")
            })
        })
    })
}

#[test]
fn it_does_not_hide_that_an_error_has_ended_the_turn() {
    let screen = error("It needs a refill.");
    for warning in warnings(&screen) {
        let mut story = Story::working(&plain());
        story
            .is_told(402, "credits", "No credits.")
            .shows("the error", &screen);
        story.prints(&format!("{warning:?}"), &warning).wait(11_000);
        assert!(
            story
                .ends("no_answer (agent_error)")
                .contains("No credits.")
        );
    }
}

#[test]
fn it_ends_no_turn_whose_timer_runs() {
    let screen = status("  Writing.", "thinking...          10s  ■ Esc");
    for warning in warnings(&screen) {
        let mut story = Story::working(&plain());
        story
            .shows("working", &screen)
            .errs(json!({"message": "An ad failed"}));
        story.prints(&format!("{warning:?}"), &warning);
        for second in 11..25 {
            story
                .wait(1000)
                .prints("a tick", &format!("\x1b[2;23H{second}"));
        }
        assert!(story.machine.outcome().is_none(), "{}", story.text);
    }
}

#[test]
fn a_screen_that_cannot_be_read_ends_no_turn_by_itself() {
    for screen in [page("Something new"), draft("Warning: this is deprecated.")] {
        let mut story = Story::working(&plain());
        story.shows("it", &screen).wait(60_000);
        story
            .input("a command", Input::Command(true))
            .errs(json!({"message": "An ad failed"}));
        assert!(
            story.wait(60_000).machine.outcome().is_none(),
            "{}",
            story.text
        );
    }
}
