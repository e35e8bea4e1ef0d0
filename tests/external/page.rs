//! A reviewer's jobs on the page of `export --html`, in a real browser.

use serde_json::{Value, json};

use crate::browser::Browser;
use crate::crew::{Crew, completes, writes};
use crate::support::project::Project;
use crate::support::{Scratch, finish, id, steps};

const HOSTILE: &str = "</script><img src=x onerror=\"document.title='run'\"><!-- {film} 日本語";

fn write(path: &str, text: &str) -> Value {
    json!({"write": {"path": path, "text": text}})
}

/// Steps that are this far apart never share a snapshot.
fn apart(steps: &[Value]) -> Vec<Value> {
    let paced = steps
        .iter()
        .map(|step| [step.clone(), json!({"wait": 1100})]);
    paced.flatten().collect()
}

pub(crate) fn it_opens_on_the_outcome_and_keeps_text_as_text() {
    let answer = format!(
        "## Plan\n\n| a |\n|---|\n| **b** |\n\nSee [x](javascript:go()), <http://example.com/> and \
         ![y](http://example.com/y).\n\n{HOSTILE}\u{202e}&#27;"
    );
    let scratch = Scratch::new(steps(json!([
        {"say": HOSTILE},
        write("<b>.txt", HOSTILE),
        {"delete": "README.md"},
        {"answer": answer},
    ])));
    let check = "echo '2 gniliaf' | rev; exit 3";
    let task = scratch.json(&["run", "--check", check, HOSTILE]);
    let undo = format!("pi-freebuff undo {}", id(&task));
    let mut browser = Browser::chromium();
    browser.export(&scratch, &[]);

    for has_scripts in [false, true] {
        browser.reopen(json!({"hasScripts": has_scripts}));
        for (place, words) in [
            ("#state", "check failed"),
            (".alarm", "README.md"),
            (".alarm", &format!("{undo} -- README.md")),
            ("#check", "exited with code 3"),
            ("#check", "failing 2"),
            ("#work", "is in your files"),
            ("#work", &undo),
            ("#answer h5", "Plan"),
        ] {
            assert!(browser.shows(place, words), "{place}: {words}");
        }
        assert_eq!(browser.texts("#answer table strong"), ["b"]);
        assert!(browser.texts("img, #answer a, [onerror]").is_empty());
        browser.assert_says(
            "#answer",
            "x (javascript:go()), http://example.com/ and [image: y]",
        );
        for place in ["h1", "#prompt", "#answer", "#changes .hunk", "#step-1"] {
            browser.assert_says(place, HOSTILE);
        }
        browser.assert_says("#files", "<b>.txt");
        browser.assert_says("#screen", "Stand-in for freebuff");
    }

    browser.call(json!(["clipboard"]));
    browser.click("#copy");
    browser.until("copy.textContent === 'Copied'");
    assert_eq!(browser.call(json!(["clipboard"])), task["answer"]);
}

pub(crate) fn it_says_where_the_work_is() {
    let mut project = Project::new();
    let task = project.turn(vec![write("a.txt", "new\n")], &["--isolate"]);
    let mut browser = Browser::chromium();
    for (command, words, next) in [
        (&["status"][..], "is in a private copy", "discard"),
        (&["apply"], "is in your files", "undo"),
        (&["undo"], "was taken out of your files", "apply"),
    ] {
        assert_eq!(project.json(command)["exit"], 0);
        browser.export(&project, &[]);
        assert!(browser.shows("#work", words), "{words}");
        browser.assert_says("#work", &format!("pi-freebuff {next} {}", id(&task)));
        browser.assert_says("#changes ins", "new");
    }
    project.json(&["apply", "--branch", "kept"]);
    browser.export(&project, &[]);
    browser.assert_says("#work", "is on the branch kept, and not in your files");
}

pub(crate) fn the_whole_change_has_one_diff_for_each_file() {
    let mut project = Project::new();
    project.sh("seq 300 > big.py; git add .; git commit -qm More");
    let turn = [
        write("a.txt", "1\n2\nfirst\n4\n5\n6\n7\n8\n9\n"),
        write("a.txt", "1\n2\nsecond\n4\n5\n6\n7\n8\n9\n"),
        json!({"shell": "git mv big.py core.py; perl -pi -e 's/^150$/changed/' core.py
            chmod +x b.txt; printf 'a\\0' > logo.png; echo KEY=hidden > .env; echo {} > yarn.lock"}),
    ];
    project.turn(apart(&turn), &[]);
    let mut browser = Browser::chromium();
    browser.export(&project, &[]);

    let files = [
        "added .env during a command ignored by git",
        "modified a.txt +1 -1",
        "modified b.txt mode 100644 → 100755",
        "renamed big.py → core.py unsure +1 -1",
        "added logo.png unsure binary or large",
        "added yarn.lock generated unsure +1 -0",
    ];
    assert_eq!(browser.texts("#files a"), files);
    assert_eq!(browser.texts("#changes .hunk del"), ["3", "150"]);
    assert_eq!(
        browser.texts("#changes [open] .hunk ins"),
        ["second", "changed"]
    );
    browser.assert_says("header", "6 files +3 -2");

    assert!(!browser.shows("#changes ins", "{}"));
    browser.click("#files li:last-child a");
    browser.until("document.querySelector('#changes :target').open");
    assert!(browser.shows("#changes ins", "{}"));
}

pub(crate) fn generated_files_never_take_the_room_of_a_real_edit() {
    let mut project = Project::new();
    project.sh("echo 'api/** linguist-generated' > .gitattributes; git add .; git commit -qm More");
    let generate = "mkdir api cases; seq 400000 > api/client.js; seq 400000 > Cargo.lock
        (echo '// @generated'; seq 400000) > bindings.rs; seq 400000 > data.csv
        (cd cases; seq 1200 | xargs touch); echo 'by a command' > y.sh";
    let turn = vec![json!({"shell": generate}), write("z.lock", "by a tool\n")];
    project.turn(turn, &[]);
    let mut browser = Browser::chromium();
    browser.export(&project, &[]);

    browser.assert_says("header", "1206 files");
    browser.assert_says("#changes", "Not listed: 206 more files");
    for real in ["by a command", "by a tool"] {
        browser.assert_says("#changes [open] ins", real);
    }
    browser.assert_says("#changes [data-place='data.csv'][open]", "This diff is cut");
    browser.assert_says(
        "#changes [data-place='bindings.rs']:not([open])",
        "generated",
    );

    project.json(&["undo", "--all"]);
    project.task("mkdir api; seq 400000 > api/client.js", &[]);
    browser.export(&project, &[]);
    browser.assert_says("#changes details:not([open])", "api/client.js generated");
}

pub(crate) fn the_steps_have_their_commands_and_their_own_edits() {
    let mut project = Project::new();
    project.sh("echo 'echo formatted >> b.txt' > fmt.sh; git add .; git commit -qm More");
    let turn = [
        write("a.txt", "off\n"),
        json!({"shell": "sh fmt.sh"}),
        json!({"shell": "cat b.txt; echo nekorb | rev; exit 7"}),
        write("a.txt", &project.read("a.txt")),
    ];
    project.turn(apart(&turn), &[]);
    let mut browser = Browser::chromium();
    browser.export(&project, &[]);

    assert_eq!(browser.texts("#files .path"), ["b.txt"]);
    assert_eq!(browser.texts("#step-1 .hunk ins"), ["off"]);
    assert_eq!(browser.texts("#step-2 .run"), ["sh fmt.sh exit code 0"]);
    assert_eq!(browser.texts("#step-2 .hunk ins"), ["formatted"]);
    browser.assert_says("#step-3 .run", "FAILED with exit code 7");
    browser.assert_says("#step-3 .output", "broken");
    assert!(browser.texts("#step-3 .file").is_empty());
    assert_eq!(browser.texts("#step-4 .hunk del"), ["off"]);
}

/// A Task with one rare word in its answer, one in a command's output, and one in a folded diff.
fn with_rare_words() -> Scratch {
    let long = "line\n".repeat(200);
    let scratch = Scratch::new(steps(json!([
        {"shell": "echo 'a (tabmow)' | rev; seq 100; exit 1"},
        {"shell": "(seq 300; echo akkouq | rev) > yarn.lock"},
        write("a.txt", &long),
        {"answer": format!("{long}\nThe **num**bat\nis here.")},
    ])));
    finish(scratch.start(&["run", "Go."]));
    scratch
}

pub(crate) fn the_search_covers_the_answer_the_steps_and_the_diffs() {
    let mut browser = Browser::chromium();
    browser.export(&with_rare_words(), &[]);

    for (query, place, part, words) in [
        ("NUMBAT  is", "Answer", "#answer", "is here"),
        (")wombat(", "Step 1", "#step-1 .output", "wombat"),
        ("quokka", "yarn.lock", "#changes", "quokka"),
    ] {
        assert!(!browser.shows(part, words));
        let found = browser.search(query);
        let first = found.iter().position(|line| line.starts_with(place));
        for _ in 0..=first.unwrap_or_else(|| panic!("{found:?}")) {
            browser.press("Enter");
        }
        assert!(browser.shows(part, words), "{query}");
    }
    assert_eq!(
        browser.search("platypus"),
        ["Nothing matches \"platypus\"."]
    );
    assert!(browser.shows("#found", "Nothing matches"));
    assert!(
        browser
            .search("line")
            .contains(&"There are more like these. Search for more words.".into())
    );

    assert!(browser.search("send Enter")[0].starts_with("Timeline"));
    browser.press("Enter");
    assert!(browser.shows("#timeline [aria-current]", "send Enter"));
}

pub(crate) fn a_workers_page_has_its_report_its_steps_and_its_diff() {
    let mut crew = Crew::new();
    let fails = json!([["bash", {"command": "echo nekorb | rev; exit 4"}]]);
    let turns = json!([writes("a.txt"), fails, completes("It is **done**.")]);
    let worker = crew.start(turns, json!({}));
    crew.push(&worker, 1);
    crew.close(&worker, "abandoned");
    let mut browser = Browser::chromium();
    browser.export(&crew.scratch, &[&worker]);

    assert_eq!(browser.texts("#answer strong"), ["done"]);
    browser.assert_says("#facts", "no run of it was seen: make");
    assert_eq!(browser.texts("#files a"), ["added a.txt +1 -0"]);
    assert_eq!(browser.texts("#changes .hunk ins"), ["text"]);
    browser.assert_says("#step-1 h3", "write");
    assert_eq!(browser.texts("#step-1 .hunk ins"), ["text"]);
    browser.assert_says("#step-2 .run", "FAILED with exit code 4 broken");
    browser.click("#step-2 .moment");
    assert!(browser.shows("#detail", "FAILED with exit code 4"));
}

pub(crate) fn a_page_says_what_it_lacks() {
    let scratch = Scratch::new(steps(json!([write("a.txt", "new\n"), {"answer": "Done."}])));
    scratch.run("Go.");
    scratch.write("../whole.jsonl", scratch.text(&["export"]));
    scratch.write("../redacted.jsonl", scratch.text(&["export", "--redact"]));
    let mut browser = Browser::chromium();

    browser.export(&scratch, &[]);
    assert!(browser.texts(".notice").is_empty());
    browser.export(&scratch, &["../whole.jsonl"]);
    browser.assert_says("#lack", "made from an export");
    assert_eq!(browser.texts("#files a"), ["added a.txt +1 -0"]);
    assert!(browser.texts("#redacted").is_empty());
    for redacted in ["--redact", "../redacted.jsonl"] {
        browser.export(&scratch, &[redacted]);
        assert!(browser.shows("#redacted", "This page is redacted"));
        assert!(browser.texts("#work").is_empty());
    }

    scratch.json(&["log", "prune", "--older-than", "0"]);
    browser.export(&scratch, &[]);
    browser.assert_says("#lack", "they were pruned");
    browser.assert_says("#terminal", "frames were pruned");
    assert!(browser.search("Done")[0].starts_with("Answer"));
}

pub(crate) fn it_follows_the_systems_colours() {
    let scratch = Scratch::new(json!({}));
    scratch.run("Go.");
    let mut browser = Browser::chromium();
    browser.export(&scratch, &[]);
    for is_dark in [false, true] {
        browser.reopen(json!({"isDark": is_dark}));
        let [paper, ink] = ["backgroundColor", "color"].map(|property| {
            let red = format!("Number(getComputedStyle(document.body).{property}.match(/\\d+/))");
            browser.evaluate(&red).as_i64().unwrap()
        });
        assert!((paper - ink).abs() > 180 && (paper < ink) == is_dark);
    }
}

pub(crate) fn it_works_in_firefox() {
    let mut browser = Browser::firefox();
    browser.export(&with_rare_words(), &[]);
    assert!(browser.shows("#state", "done"));
    assert!(browser.search("quokka")[0].starts_with("yarn.lock"));
    browser.press("Enter");
    assert!(browser.shows("#changes", "quokka"));
    browser.click("nav a[href='#terminal']");
    assert!(browser.shows("#screen", "history"));
    browser.back();
    assert!(browser.shows("#changes", "quokka"));
}
