//! The page's terminal, in Chromium.

use machine::screen::Signatures;
use serde_json::json;

use crate::browser::Browser;
use crate::omp::PACKAGE;
use crate::support::{Scratch, steps};

fn recorded(task: &str) -> String {
    format!("{PACKAGE}/fixtures/tasks/{task}.jsonl")
}

pub(crate) fn a_steps_link_works_twice_and_back_returns() {
    let mut turn = Vec::new();
    for number in 1..=30 {
        turn.extend([
            json!({"say": format!("Words of step {number}.")}),
            json!({"wait": 60}),
        ]);
    }
    turn.push(json!({"answer": "Done."}));
    let scratch = Scratch::new(steps(turn.into()));
    scratch.run("Go.");
    let mut browser = Browser::chromium();
    browser.export(&scratch, &[]);

    for leave in [Browser::back, |browser: &mut Browser| {
        browser.click("#back")
    }] {
        browser.click("#step-20 .moment");
        assert!(browser.shows("#detail", "Words of step 20."));
        let screen = browser.screen();
        assert!(
            screen.contains("step 19.") && !screen.contains("Done."),
            "{screen}"
        );
        browser.press("k");
        assert!(browser.shows("#detail", "Words of step 19."));
        leave(&mut browser);
        assert!(browser.shows("#step-20", "Words of step 20."));
    }

    browser.click("#step-20 .moment");
    let address = browser.evaluate("location.hash");
    browser.click("#timeline [data-step='3']");
    browser.back();
    assert!(browser.shows("#detail", "Words of step 20."));
    browser.reopen(json!({"hash": address}));
    assert!(browser.shows("#detail", "Words of step 20."));

    browser.reopen(json!({"hash": "#step-25"}));
    assert!(browser.shows("#step-25", "Words of step 25."));
    browser.click("nav a[href='#outcome']");
    assert!(browser.shows("#answer", "Done."));
    browser.back();
    browser.until("scrollY > 1000");
}

pub(crate) fn it_plays_and_each_row_shows_the_screen_that_it_names() {
    let scratch = Scratch::new(steps(json!([
        {"write": {"path": "a.txt", "text": "a\n"}},
        {"wait": 300},
        {"answer": "Done."},
    ])));
    scratch.run("Go.");
    let mut browser = Browser::chromium();
    let old = ["0.0.150/network-lost", "0.0.142/launcher-update-mid-turn"].map(recorded);
    for arguments in [&[&*old[0]][..], &[&old[1]], &[]] {
        browser.export(&scratch, arguments);
        browser.click("nav a[href='#terminal']");
        browser.click("#everything");
        let mut screens = 0;
        for (row, place) in browser.texts("#timeline li").iter().zip(1..) {
            if let Some(named) = row.split_once(" s screen ").map(|(_, named)| named) {
                browser.click(&format!("#timeline li:nth-child({place}) a"));
                let shown = Signatures::default().read(browser.screen());
                assert!(
                    named.starts_with(&shown.screen.to_string()),
                    "{row}\n{}",
                    shown.text
                );
                screens += 1;
            }
        }
        assert!(screens >= 2, "{arguments:?}");
    }

    browser.reopen(json!({"hash": "#terminal"}));
    let last = browser.screen();
    let colours =
        "new Set([...document.querySelectorAll('#screen span')].map(({ style }) => style.color))";
    assert!(browser.evaluate(&format!("{colours}.size")).as_u64() > Some(2));
    browser.evaluate("time.focus()");
    browser.press("Home");
    assert_eq!(browser.screen(), "");
    browser.press("Space");
    browser.until("time.value === time.max && play.textContent === 'Play'");
    assert_eq!(browser.screen(), last);
}

pub(crate) fn a_failures_cause_is_whole_and_leads_to_its_screen() {
    let long = "A long line of text.\n".repeat(300);
    let message = format!("{}The quota ran out.", "Something is down. ".repeat(10));
    let scratch = Scratch::new(steps(
        json!([{"say": long}, {"wait": 200}, {"error": {"message": message, "status": 500}}]),
    ));
    let failed = scratch.run(&long);
    let mut browser = Browser::chromium();

    let old = [
        "0.0.150/provider-402",
        "0.0.142/not-logged-in",
        "0.0.150/question",
    ]
    .map(recorded);
    for (arguments, on_screen) in [
        (&[][..], "Something"),
        (&[&*old[0]], "Freebuff ran out"),
        (&[&old[1]], "Press ENTER"),
        (&[&old[2]], "Which"),
    ] {
        browser.export(&scratch, arguments);
        for is_phone in [false, true] {
            browser.reopen(json!({"isPhone": is_phone}));
            let fits = "cause.scrollHeight <= cause.clientHeight && document.body.scrollWidth <= innerWidth";
            assert_eq!(browser.evaluate(fits), true);
            browser.click("#cause a");
            assert!(
                browser.shows("#screen", on_screen),
                "{arguments:?}\n{}",
                browser.screen()
            );
        }
    }

    browser.export(&scratch, &[]);
    let cause = failed["message"].as_str().unwrap();
    let (_, next_step) = cause.rsplit_once("\" ").unwrap();
    for options in [json!({"isPhone": true}), json!({"hasScripts": false})] {
        browser.reopen(options);
        browser.assert_says("#cause", cause);
        assert!(browser.shows("#cause", next_step));
    }
    browser.assert_says("#screen", "Something is down.");
}

pub(crate) fn a_match_is_found_that_arrives_as_another_scrolls_off() {
    let filler = "Filler.\n".repeat(60);
    let scratch = Scratch::new(steps(json!([
        {"say": "The first wombat."},
        {"wait": 400},
        {"say": format!("{filler}The second wombat.")},
        {"wait": 400},
        {"answer": "Done."},
    ])));
    scratch.run("Go.");
    let mut browser = Browser::chromium();
    browser.export(&scratch, &[]);

    let mut found = browser.search("wombat");
    found.retain(|line| line.starts_with("Screen"));
    assert_eq!(found.len(), 2, "{found:?}");
    assert!(found[0].ends_with("The first wombat.") && found[1].ends_with("The second wombat."));
    browser.click("#found p:nth-child(4) a");
    assert!(browser.shows("#screen .marked", "second"));
}

pub(crate) fn on_a_phone_it_moves_to_the_latest_words() {
    let wide = format!("{}wombat", "word ".repeat(25));
    let scratch = Scratch::new(steps(
        json!([{"say": "Filler.\n".repeat(40)}, {"say": wide}, {"say": "The latest words."}, {"wait": 300}, {"answer": "Done."}]),
    ));
    scratch.run("Go.");
    let mut browser = Browser::chromium();
    browser.export(&scratch, &[]);

    browser.reopen(json!({"isPhone": true}));
    browser.click("nav a[href='#terminal']");
    assert!(browser.shows("#screen", "latest"));
    assert!(!browser.shows("#screen", "wombat"));
    let font = "getComputedStyle(document.getElementById('screen')).fontSize";
    assert_eq!(browser.evaluate(font), "12px");

    browser.search("wombat");
    browser.click("#found a[href*=column]");
    assert!(browser.shows("#screen", "wombat"));
}
