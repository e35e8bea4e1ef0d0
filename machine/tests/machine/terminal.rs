//! How a Task follows freebuff's terminal: its looks, its dumps and its replies to queries.

use insta::assert_snapshot;
use machine::Policy;
use machine::task::{Action, Input};

use crate::screens::*;
use crate::story::{Story, plain, start};

#[test]
fn a_strange_screen_is_dumped_once_if_it_stays_or_gets_a_key() {
    let mut story = Story::opening(&plain());
    story
        .prints("a passing one", &frame(&page("Loading")))
        .wait(300)
        .shows("another", &page("Connecting…"));
    story
        .shows("a lasting one", &page("Pick a plan"))
        .wait(1000)
        .shows("the same", &page("Pick a plan"))
        .wait(1000);
    story
        .shows(
            "a new placeholder",
            &ready().replace("Enter a coding", "Type in a code"),
        )
        .wait(1000);
    assert_snapshot!(story.text);

    for number in 0..30 {
        story
            .shows("many", &page(&format!("Page {number}")))
            .wait(500);
    }
    assert_eq!(
        story
            .actions
            .iter()
            .filter(|action| matches!(action, Action::Dump(..)))
            .count(),
        20
    );
}

#[test]
fn a_turn_is_read_twice_a_second_at_most() {
    let mut story = Story::working(&plain());
    for screen in [waiting(), working(), ready(), lapsed(), draft("x")]
        .iter()
        .cycle()
        .take(32)
    {
        story.prints("a frame", &frame(screen)).wait(70);
    }
    let looks = story
        .text
        .lines()
        .filter(|line| line.contains("screen.signature"));
    assert_eq!(
        looks.map(|line| line[..8].trim()).collect::<Vec<_>>(),
        ["2300", "2860", "3420", "3980"]
    );
}

#[test]
fn conpty_gets_only_the_replies_that_it_consumes() {
    let replies = |conpty| {
        let mut story = Story::opening(&start(Policy {
            conpty,
            ..Policy::default()
        }));
        story
            .prints("queries", "\x1b]11;?\x07")
            .prints("more", "\x1b[6n\x1b[?2026$p\x1b[c");
        let sent = story.actions.iter().filter_map(|action| {
            if let Action::Send(key) = action {
                Some(key.text())
            } else {
                None
            }
        });
        sent.collect::<Vec<_>>().join("|")
    };
    assert_eq!(replies(true), "\x1b[1;1R\x1b[?62;22c");
    assert_eq!(
        replies(false),
        "\x1b]11;rgb:0000/0000/0000\x07|\x1b[1;1R\x1b[?2026;2$y\x1b[?62;22c"
    );
}

#[test]
fn catching_up_inside_a_frame_never_asks_for_more_of_it() {
    let mut story = Story::opening(&start(Policy::default()));
    story.prompt_host = None;
    story.prints("a screen and a half", &(frame(&landing()) + "\x1b[?2026h"));
    story.input("caught up, unasked", Input::CaughtUp);
    assert!(!story.actions.contains(&Action::CatchUp), "{}", story.text);
}
