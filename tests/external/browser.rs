//! `export --html`, in headless Chromium.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use machine::screen::Signatures;
use pi_freebuff::system::Environment;
use serde_json::{Value, json};

use crate::omp::PACKAGE;
use crate::packages::{BUN, PUPPETEER};
use crate::support::{Scratch, assert_has, assert_says, finish, parse, steps};

pub(crate) fn find() -> Option<PathBuf> {
    ["chromium", "chromium-browser", "google-chrome"]
        .into_iter()
        .find_map(|name| Environment::current().find(name))
}

/// What `script`, a path in this package, sees of a page.
pub(crate) fn look(script: &str, page: &Path) -> Value {
    let mut browser = Command::new(&*BUN);
    browser
        .arg(format!("{PACKAGE}/{script}"))
        .arg(&*PUPPETEER)
        .arg(find().unwrap())
        .arg(page);
    let seen = parse(&browser.output().unwrap());
    assert_has(&seen, json!({"errors": [], "requests": []}));
    seen
}

fn use_page(scratch: &Scratch, task: &[&str]) -> Value {
    let page = scratch.path("page.html");
    fs::write(&page, scratch.text(&[&["export", "--html"], task].concat())).unwrap();
    look("tests/external/page.ts", &page)
}

pub(crate) fn the_page_plays_and_keeps_text_as_text() {
    const HOSTILE: &str = "</script><img src=x onerror=\"document.title='run'\"><!-- {film} 日本語";

    let write = json!({"write": {"path": "a.txt", "text": format!("{HOSTILE}\n")}});
    let scratch = Scratch::new(steps(json!([
        {"say": HOSTILE},
        write,
        {"waitFor": "../written"},
        {"delete": "README.md"},
        {"answer": "{prompt}\u{202e}"},
    ])));
    let owner = scratch.start_working(HOSTILE);
    scratch.until_snapshot_after(2);
    scratch.open("written");
    let task = finish(owner);
    let seen = use_page(&scratch, &[]);

    assert_has(
        &seen,
        json!({"images": 0, "atStart": "", "afterPlaying": "Play", "copied": task["answer"], "isCauseInView": false}),
    );
    assert_says(&seen["title"], "Task 2");
    for place in [
        &seen["summary"],
        &seen["atEnd"],
        &seen["steps"][0],
        &seen["withoutScripts"]["summary"],
    ] {
        assert_says(place, HOSTILE);
    }
    for words in [
        "gone from them:\nREADME.md\nA snapshot has it",
        "added a.txt (+1 -0)",
    ] {
        assert_says(&seen["summary"], words);
    }
    assert_says(&seen["steps"][1], &format!("+{HOSTILE}"));
    assert_says(
        &seen["steps"][2],
        "$ rm README.mddeleted README.md (+0 -1), during a command@@ -1,1 +0,0 @@\n-# This is a demo",
    );
    assert!(
        seen["colours"].as_u64() > Some(2) && seen["played"] == seen["atEnd"],
        "{seen:#}"
    );

    let rows = seen["rows"].as_array().unwrap();
    assert_eq!(seen["afterKeys"], rows[rows.len() - 2]);
    let enter = rows
        .iter()
        .find(|moment| moment["row"].as_str().unwrap().contains("send Enter"))
        .unwrap();
    assert_has(
        &seen["linked"],
        json!({"clock": enter["clock"], "hash": enter["hash"]}),
    );
    assert_says(&seen["linked"]["screen"], "Task: </script>");

    let found = seen["found"].as_array().unwrap();
    assert!(
        found.len() < rows.len()
            && found
                .iter()
                .all(|row| row.as_str().unwrap().contains("Enter a coding")),
        "{found:?}"
    );
    assert_says(&seen["atFound"]["screen"], "Enter a coding task");
}

pub(crate) fn each_row_shows_the_screen_that_it_names() {
    let scratch = Scratch::new(json!({}));
    for task in [
        "0.0.150/network-lost",
        "0.0.142/launcher-update-mid-turn",
        "0.0.150/question",
    ] {
        let seen = use_page(
            &scratch,
            &[&format!("{PACKAGE}/fixtures/tasks/{task}.jsonl")],
        );
        let mut screens = 0;
        for moment in seen["rows"].as_array().unwrap() {
            let [row, clock, screen] =
                ["row", "clock", "screen"].map(|field| moment[field].as_str().unwrap());
            let (time, what) = row.split_once(" s").unwrap();
            assert!(clock.starts_with(time), "{moment}");
            if let Some(named) = what.strip_prefix("screen ") {
                assert!(
                    named.starts_with(
                        &Signatures::default()
                            .read(screen.to_owned())
                            .screen
                            .to_string()
                    ),
                    "{row}\n{screen}"
                );
                screens += 1;
            }
        }
        assert!(screens >= 4, "{task}");
    }
}

pub(crate) fn a_failures_cause_is_in_view_on_any_screen() {
    let long = "A long line of text.\n".repeat(300);
    let scratch = Scratch::new(steps(
        json!([{"say": long}, {"error": {"message": "Down", "status": 500}}]),
    ));
    scratch.run(&long);
    let phone =
        json!({"isCauseInView": true, "isInView": [true, true], "font": "12px", "width": 390});
    assert_has(
        &use_page(&scratch, &[]),
        json!({"isCauseInView": true, "phone": phone, "withoutScripts": {"isInView": true}}),
    );
}
