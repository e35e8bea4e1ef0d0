//! Redacted exports: of the corpus, and of streams with words planted wherever a user or a model
//! writes.

use std::fs;
use std::io::Cursor;

use machine::chat::ChatLine;
use machine::secrets::Secrets;
use machine::task::{Action, Input, Task};
use machine::worker::Worker;
use machine::{Action as _, Event, Machine, Millis, Origin, Policy, Stimulus};
use proptest::prelude::*;
use replay::{Player, Recording, compare, redact};
use serde_json::{Value, json};
use store::{Journal, Log, PluginDir, Projected, StreamName};

fn open(export: &[u8]) -> Result<Recording, replay::Error> {
    Recording::from_export("export".to_owned(), Cursor::new(export.to_vec()))
}

/// Each decision that steers or sets a Phase, by its time and rule.
fn course(export: &[u8]) -> Vec<(Millis, String)> {
    let mut recording = open(export).unwrap();
    let mut course = Vec::new();
    while let Some(event) = recording.next_event::<Task>().unwrap() {
        if let Event::Decision(decision) = event.value
            && (decision.action.steers()
                || matches!(
                    decision.action,
                    Action::Phase(..) | Action::Saw(..) | Action::Halt(_)
                ))
        {
            course.push((event.at, decision.rule.into_owned()));
        }
    }
    course
}

#[test]
fn every_task_of_the_corpus_keeps_its_keys_its_times_and_its_ending() {
    let versions = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/tasks")).unwrap();
    let paths: Vec<_> = versions
        .flat_map(|version| fs::read_dir(version.unwrap().path()).unwrap())
        .map(|task| task.unwrap().path())
        .collect();
    assert!(paths.len() > 30);
    for path in paths {
        let export = fs::read(&path).unwrap();
        let redacted = redact(|| open(&export)).unwrap_or_else(|error| panic!("{path:?}: {error}"));
        assert_eq!(course(&redacted), course(&export), "{path:?}");

        let ending = |export: &[u8]| {
            let comparison = compare::<Task>(open(export).unwrap(), |_| {}).unwrap();
            comparison.replayed.outcome().unwrap().kind()
        };
        assert_eq!(ending(&redacted), ending(&export), "{path:?}");
        assert!(
            !String::from_utf8(redacted).unwrap().contains("demo"),
            "{path:?} has its Target"
        );
    }
}

#[test]
fn a_worker_of_the_first_format_is_redacted_and_a_task_whose_ending_has_moved_is_not() {
    let frozen = |name| {
        fs::read(format!(
            "{}/../tests/formats/1/exports/{name}.jsonl",
            env!("CARGO_MANIFEST_DIR")
        ))
        .unwrap()
    };
    let worker = redact(|| open(&frozen("worker"))).unwrap();
    assert!(
        compare::<Worker>(open(&worker).unwrap(), |_| {})
            .unwrap()
            .replayed
            .has_ended()
    );
    let refusal = redact(|| open(&frozen("step-limit")))
        .unwrap_err()
        .to_string();
    assert!(
        refusal.contains("is done, and a redacted export would replay as no_answer (unfinished)"),
        "{refusal}"
    );
}

/// Records a stream whose output comes in reads of the given sizes.
struct Stream<M: Projected + machine::HasTerminal> {
    journal: Journal<M>,
    now: Millis,
    reads: std::iter::Cycle<std::vec::IntoIter<usize>>,
    _scratch: tempfile::TempDir,
}

impl<M: Projected + machine::HasTerminal> Stream<M> {
    fn new(start: Value, reads: Vec<usize>) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let owner = json!({"pid": 1, "started": 1});
        let origin: Origin = read(json!({
            "startedAt": 0, "productVersion": "0", "format": store::FORMAT, "rules": M::RULES,
            "owner": owner,
        }));
        let log = Log::open(&PluginDir(scratch.path().to_owned())).unwrap();
        let journal = Journal::open(log, "1".parse().unwrap(), origin, read(start)).unwrap();
        Self {
            journal,
            now: Millis(0),
            reads: reads.into_iter().cycle(),
            _scratch: scratch,
        }
    }

    fn feed(&mut self, stimulus: Stimulus<'_, M::Input>) {
        for action in self.journal.feed(self.now, stimulus).unwrap() {
            if let Some(reply) = M::reply_to(&action).filter(|reply| json!(reply) == "caught_up") {
                self.feed(Stimulus::Input(&reply));
            }
        }
    }

    fn input(&mut self, input: Value) {
        self.feed(Stimulus::Input(&read(input)));
    }

    fn wait(&mut self, millis: u64) {
        self.now = self.now + Millis(millis);
        self.feed(Stimulus::Tick);
    }

    /// It has no frame markers, so the screen can be seen half drawn.
    fn draw(&mut self, rows: &[String]) {
        let output = format!("\x1b[2J\x1b[H{}", rows.join("\r\n"));
        let mut characters = output.chars().peekable();
        while characters.peek().is_some() {
            let read: String = characters
                .by_ref()
                .take(self.reads.next().unwrap())
                .collect();
            self.feed(Stimulus::Output(&read));
        }
    }

    /// All that a reader of the redacted export can get out of it, without its spaces and borders.
    fn redacted(mut self) -> String {
        self.journal.flush().unwrap();
        let recording = || {
            Ok::<_, replay::Error>(Recording::from_log(
                self.journal.log(),
                StreamName::of(self.journal.id()),
            ))
        };
        let export = redact(recording).unwrap();
        let lines = str::from_utf8(&export).unwrap().lines();
        let mut decoded: String = lines
            .map(|line| line.parse::<Value>().unwrap().to_string())
            .collect();
        let (mut player, ..) = Player::<M>::new(open(&export).unwrap()).unwrap();
        let mut next = Some(Millis(0));
        while let Some(at) = next {
            next = player.play(at, |_| {}).unwrap();
            decoded += &player.terminal().text();
        }
        decoded.replace([' ', '\n', '│'], "")
    }
}

impl Stream<Task> {
    fn log(&mut self, msg: &str, data: Value) {
        let raw = json!({"pid": 7, "level": "DEBUG", "msg": msg, "data": data}).to_string();
        let line = ChatLine::reduce(raw.as_bytes(), &mut Secrets::default()).unwrap();
        self.input(json!(Input::Chat("chat".parse().unwrap(), Box::new(line))));
    }
}

fn read<T: serde::de::DeserializeOwned>(json: Value) -> T {
    serde_json::from_value(json).unwrap()
}

/// `text` in rows of a width that cuts through words.
fn wrap(text: &str, width: usize, margin: &str) -> Vec<String> {
    Vec::from_iter(text.chars())
        .chunks(width)
        .map(|row| format!("{margin}{}", String::from_iter(row)))
        .collect()
}

fn screen(transcript: &str, corners: &str, inside: &str, width: usize) -> Vec<String> {
    let corners = Vec::from_iter(corners.chars());
    let line = "─".repeat(150);
    let status = format!(" {:140}✕ End session", "41m left");
    let dock = [
        format!("{}{line}{}", corners[0], corners[1]),
        format!("{}{line}{}", corners[2], corners[3]),
    ];
    let inside = if inside.starts_with('▍') {
        wrap(inside, 150, "│ ")
    } else {
        wrap(inside, width, "│ ")
    };
    [
        wrap(transcript, width, "  "),
        vec![status, dock[0].clone()],
        inside,
        vec![dock[1].clone()],
        wrap(transcript, 150, " "),
    ]
    .concat()
}

/// The signatures have no word with these letters, and no hash or id of ours has them.
fn words() -> impl Strategy<Value = [String; 16]> {
    prop::array::uniform16(
        "[jqw]{9,14}|J[jqw]{9}|[JQW][jqwJQW]{19}|[а-я]{9}|[α-ρ]{9}|[一-龥]{9}|[ا-غ]{9}|[😀-😏]{9}",
    )
}

fn survivor<'a>(words: &'a [String], decoded: &str) -> Option<&'a String> {
    let parts = |word: &String| {
        Vec::from_iter(word.chars())
            .windows(3)
            .map(String::from_iter)
            .collect::<Vec<_>>()
    };
    words
        .iter()
        .find(|word| parts(word).iter().any(|part| decoded.contains(part)))
}

fn work(path: &str, branch: &str) -> Value {
    let head = json!({"branch": branch, "commit": branch});
    json!({
        "first": path, "last": path, "changes": [{"path": path, "change": "added", "by": "other"}], "changedFiles": [path],
        "lostWork": [path], "unprotected": [path], "head": {"before": head, "after": head}, "warnings": [branch],
    })
}

fn snapshot(branch: &str) -> Value {
    let refs =
        json!({"head": {"branch": branch}, "branches": {branch: branch}, "stashes": [branch]});
    json!({"id": branch, "occasion": "paste", "begunAt": 0, "steps": 0, "refs": refs})
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn no_word_of_a_task_survives(words in words(), width in 7..70usize, reads in prop::collection::vec(5..400usize, 1..9), shape in 0..12u8) {
        let [prompt, folder, asked, session, earlier, file, output, said, tool, command, path, error, question, branch, title, odd] = &words;
        let follow_up = (shape % 2 == 1).then(|| json!({"task": "0", "chat": "chat", "question": asked, "failedCheck": {"command": command, "passed": false, "error": error, "output": output}}));
        let start = json!({
            "id": "1", "prompt": format!("Use {prompt} now."), "target": format!("/home/{folder} {folder}"), "copy": format!("/{folder}"),
            "followUp": follow_up, "captured": false, "session": session, "policy": Policy::default(),
            "folder": folder, "check": {"command": command, "folder": folder, "limitMs": 1000},
        });
        let paste = read::<<Task as Machine>::Start>(start.clone()).paste();
        let paste = paste.as_str();
        let earlier = if shape % 2 == 1 { earlier } else { "" };
        let mut task = Stream::<Task>::new(start, reads);
        task.input(json!({"warning": file}));
        task.input(json!("claimed"));
        task.input(json!({"attached": {"instance": "2", "pid": 7}}));
        task.input(json!({"snapshot": snapshot(branch)}));

        task.draw(&wrap(&format!("{earlier} Unfamiliar page on {folder}.  See {folder}/{file}.ts"), 150, ""));
        task.wait(20);
        task.draw(&screen(earlier, "╭╮╰╯", "▍Enter a coding task or / for commands", width));
        task.wait(20);
        task.draw(&screen(earlier, "╭╮╰╯", &paste.replace('\n', " "), width));
        task.wait(20);
        task.draw(&screen(earlier, "┌┐└┘", &format!("Really send {prompt}?"), 150));
        task.wait(20);
        if shape % 3 > 0 {
            // The screen can be ahead of the Ack.
            task.draw(&wrap(odd, width, ""));
            task.log("[send-message] Sending message", json!({}));
            task.log(&format!("Start agent a (1 - Prompt: {paste})"), json!({"prompt": paste, "model": "m"}));
            task.feed(Stimulus::Output(&format!("\x1b]0;{title}\x07\x1b_{title}\x1b\\")));
            task.draw(&screen(&format!("{paste} {output}").replace('\n', " "), "┌┐└┘", question, width));
            task.wait(600);
            task.input(json!({"running": [command]}));
            task.log(&format!("Created {odd}"), json!({"error": {"message": error, "responseBody": json!({"error": "new_code", "message": error, "input": error}).to_string()}}));
            let calls = json!([{"toolName": tool, "input": {"path": path, "command": command}, "content": [{"value": {"stdout": output, "errorMessage": error}}]}]);
            task.log(&format!("Leaving agent ({said})"), json!({"agentId": "main-agent", "prompt": paste, "shouldEndTurn": true, "fullResponse": said, "toolCalls": calls, "toolResults": calls}));
            task.log(&format!("Saved {path} for {said}"), json!({}));
            task.input(json!({"user_error": error}));
            task.input(json!({"questions": [{"question": question, "options": [question, {"label": question, "description": question}]}]}));
            task.log("Main prompt finished", json!({"outputType": if shape % 3 == 1 { "lastMessage" } else { "error" }}));
        }
        task.wait(60_000);
        task.input(json!({"released": {"work": work(path, branch), "commands": [command], "killedJobs": [command], "changedFiles": [path]}}));
        if !task.journal.machine().is_finished() {
            task.input(json!({"checked": {"exitCode": 1, "output": output}}));
        }
        prop_assert!(task.journal.machine().is_finished());

        let decoded = task.redacted();
        prop_assert_eq!(survivor(&words, &decoded), None);
        prop_assert_eq!(decoded.contains("Unfamiliarpage"), shape % 2 == 0);
        prop_assert_eq!(decoded.contains("Reallysend"), shape % 3 == 0);
        prop_assert_eq!(["Leavingagent", "new_code"].map(|word| decoded.contains(word)), [shape % 3 > 0; 2]);
    }

    #[test]
    fn no_word_of_a_worker_survives(words in words(), width in 7..70usize, reads in prop::collection::vec(5..400usize, 1..9)) {
        let [title, folder, task, scope, model, branch, shown, message, path, call, summary, test, problem, conflict, ..] = &words;
        let model = json!({"provider": model, "modelId": model, "thinkingLevel": model});
        let start = json!({
            "id": "1", "role": "worker", "title": title, "cwd": folder, "task": task, "allowedPaths": [scope], "scope": [scope],
            "model": model, "window": "none", "files": {"target": folder, "copy": path, "first": snapshot(branch)},
            "check": {"command": test, "folder": folder, "limitMs": 1000},
        });
        let report = json!({"status": "completed", "summary": summary, "tests": [{"command": test, "passed": true}], "openProblems": [problem]});
        let mut worker = Stream::<Worker>::new(start, reads);
        let letters = [
            json!({"ready": model}), json!({"took": 1}), json!({"activity": "busy"}), json!({"approval": call}), json!({"provider_failed": call}), json!({"wrote": [path]}),
            json!({"report": report}), json!({"activity": "idle"}), json!({"send": ["note", message]}),
        ];
        for (number, says) in letters.into_iter().enumerate() {
            worker.input(json!({"letter": {"eventId": number.to_string(), "says": says}}));
            worker.input(json!({"work": work(path, branch)}));
            worker.wait(1);
        }
        worker.draw(&screen(shown, "╭╮╰╯", &format!("▍{shown}"), width));
        worker.input(json!({"ran": {"command": test, "error": call, "output": shown}}));
        for input in [json!({"changes": [path]}), json!({"checked": {"exitCode": 0, "output": shown}}), json!({"applied": {"code": "conflict", "message": conflict}}), json!({"exited": 0})] {
            worker.input(input);
        }
        prop_assert_eq!(survivor(&words, &worker.redacted()), None);
    }
}

#[test]
fn text_that_changes_without_changing_its_shape_is_still_progress() {
    let start = json!({"id": "1", "prompt": "Count.", "target": "/a", "captured": false, "policy": Policy::default()});
    let mut task = Stream::<Task>::new(start, vec![9999]);
    task.input(json!("claimed"));
    task.input(json!({"attached": {"instance": "2", "pid": 7}}));
    for composer in ["▍Enter a coding task or / for commands", "Task: Count."] {
        task.draw(&screen("", "╭╮╰╯", composer, 70));
        task.wait(20);
    }
    for number in 1..5 {
        task.draw(&screen(
            &format!("Line {number}"),
            "╭╮╰╯",
            "▍Add to the current task (/ for commands)",
            70,
        ));
        task.wait(if number == 1 { 20 } else { 400_000 });
    }
    task.input(json!("shutdown"));
    task.input(json!({"released": {}}));
    assert!(task.redacted().contains(r#""verdict":"cancelled""#));
}
