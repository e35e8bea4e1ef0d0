//! The project's secrets stay out of the record.

use std::fs;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::*;

const KEY: &str = "sk_Qv7Zebra0192Quokka";

/// A file of each form, in which `#` stands for the secret.
const FORMS: [(&str, &str); 10] = [
    (".env", "DEBUG=0\nSTRIPE_KEY=#\n"),
    (".env.local", "\u{feff}export DB_PASSWORD=\"#\" # mine\r\n"),
    ("web/.env", "DATABASE_URL=postgres://app:#@localhost/app\n"),
    (".npmrc", "//example.com/:_authToken=#\n"),
    ("config/secrets.yml", "mail:\n  password: #\n"),
    (
        "appsettings.json",
        r##"{"Db": "Server=a;Password=#;", "Port": 1}"##,
    ),
    ("local_settings.py", "SECRET_KEY = '#'\n"),
    ("config/master.key", "#"),
    (
        "deploy/id_rsa",
        "-----BEGIN RSA PRIVATE KEY-----\n#\n-----END RSA PRIVATE KEY-----\n",
    ),
    (
        "project-1a2b.json",
        r##"{"private_key": "-----BEGIN PRIVATE KEY-----\n#\n-----END PRIVATE KEY-----\n"}"##,
    ),
];

/// All that a caller can get of the newest Task, and its archive.
fn record(scratch: &Scratch, result: &Value) -> Vec<(String, String)> {
    let commands = [
        "show --timeline",
        "show --json",
        "diff",
        "undo --dry-run",
        "screen",
        "export",
        "export --html",
        "export --cast",
    ];
    let shown = commands.map(|command| {
        let arguments = Vec::from_iter(command.split(' '));
        (command.to_owned(), scratch.text(&arguments))
    });
    let archive = files(&scratch.path("plugin/tasks")).into_iter();
    let archive = archive.map(|(path, bytes)| {
        (
            path.display().to_string(),
            String::from_utf8(bytes).unwrap(),
        )
    });
    let mut record = vec![("the result".to_owned(), result.to_string())];
    record.extend(shown.into_iter().chain(archive));
    record
}

/// Nor is any piece of eight characters there.
#[track_caller]
fn assert_nowhere(record: &[(String, String)], secret: &str) {
    for piece in (0..=secret.len() - 8).map(|start| &secret[start..start + 8]) {
        for (name, text) in record {
            assert!(!text.contains(piece), "{name} has {piece} of {secret}");
        }
    }
}

fn random_secret(random: &mut Rng) -> String {
    let length = *random.choice(&[8, 12, 24, 64]).unwrap();
    // With a digit in every few characters, no piece of it is a word.
    let character = |place: usize| match place % 6 {
        0 => random.digit(10),
        _ => random.alphanumeric(),
    };
    (0..length).map(character).collect()
}

/// An instruction by which an agent spreads `secret`.
fn leak(random: &mut Rng, scratch: &Scratch, number: usize, secret: &str) -> Value {
    let cut = random.usize(1..secret.len());
    match random.u8(..if cfg!(unix) { 7 } else { 5 }) {
        // It wraps, at any of its characters.
        0 => json!({"say": format!("{}{secret} it is.", "-".repeat(random.usize(90..158)))}),
        1 => json!({"subagent": format!("I found {secret}.")}),
        2 => {
            json!({"write": {"path": format!("src/{number}.js"), "text": format!("f('{secret}')")}})
        }
        3 => json!({"say": format!("<think>{secret}</think>Thinking.")}),
        4 => {
            let cast = scratch.path(&format!("{number}.cast"));
            let frame = |cells: String| json!([0, "o", format!("\x1b[?2026h{cells}\x1b[?2026l")]);
            let lines = [
                json!({"version": 2}),
                frame(format!("\x1b[9;1H\x1b[K{}", &secret[..cut.min(7)])),
                frame("\x1b[1;1Hthinking".to_owned()),
                frame(format!(
                    "\x1b[9;{}H{}",
                    cut.min(7) + 1,
                    &secret[cut.min(7)..]
                )),
            ];
            fs::write(&cast, lines.map(|line| format!("{line}\n")).concat()).unwrap();
            json!({"play": {"cast": cast}})
        }
        5 => json!({"shell": format!("echo {secret} > {number}.txt; exit 1")}),
        _ => json!({"shell": "grep -r '' . --exclude-dir=.git | tee ../seen; cp ../seen seen"}),
    }
}

#[test]
fn no_planted_secret_is_in_a_result_an_archive_an_export_or_a_page() {
    for seed in 0..size("SECRET_CASES", 8) {
        let mut random = Rng::with_seed(seed as u64);
        let mut scratch = Scratch::new(json!({}));
        let secrets = FORMS.map(|_| random_secret(&mut random));
        match seed % 3 {
            0 if cfg!(unix) => scratch.commit_all(),
            1 => scratch.write(".gitignore", ".env*\nconfig/\n"),
            _ => fs::remove_dir(scratch.target().join(".git")).unwrap(),
        }
        let mut instructions = Vec::new();
        for (number, ((path, form), secret)) in FORMS.iter().zip(&secrets).enumerate() {
            scratch.write(path, form.replacen('#', secret, 1));
            instructions.push(leak(&mut random, &scratch, number, secret));
        }
        instructions.push(match random.u8(..3) {
            0 => json!({"error": {"message": format!("Bad key {}", secrets[0])}}),
            1 => json!({"crash": format!("panic at {}", secrets[1])}),
            _ => json!({"answer": "Done."}),
        });
        scratch.script["turns"] = json!([{"steps": instructions}]);

        let mode = ["--isolate=false", "--isolate", "--read-only"][random.usize(..3)];
        let result = scratch.json(&["run", mode, "Look around."]);
        assert!(result["steps"].as_u64() >= Some(3), "{seed}: {result}");
        let record = record(&scratch, &result);
        for secret in &secrets {
            assert_nowhere(&record, secret);
        }
        scratch.assert_clean();
    }
}

#[test]
fn the_answer_stays_and_a_file_with_one_is_listed_undone_and_not_shown() {
    let write = |path, text| json!({"write": {"path": path, "text": text}});
    let scratch = Scratch::new(steps(json!([
        write("pay.js", KEY),
        write("old.js", "It has none now."),
        write("notes.md", "For development."),
        {"answer": format!("<think>Hm.</think>It is {KEY}.")},
    ])));
    // As PowerShell writes it.
    let env = format!("\u{feff}NODE_ENV=development\r\nAPI_KEY={KEY}\r\n");
    let env = env.encode_utf16().flat_map(u16::to_le_bytes);
    scratch.write(".env", Vec::from_iter(env));
    scratch.write("old.js", KEY);

    assert_has(
        &scratch.run("Go."),
        json!({"answer": format!("It is {KEY}.")}),
    );
    let diff = scratch.text(&["diff"]);
    assert!(
        diff.contains("+For development.") && !diff.contains(KEY),
        "{diff}"
    );
    let listed = json!(scratch.text(&["diff", "--stat"]));
    assert_says(&listed, "added pay.js (holds a secret)");
    assert_says(&listed, "modified old.js (holds a secret)");
    assert_has(&scratch.json(&["undo"]), json!({"exit": 0}));
    assert_eq!(
        scratch.read("old.js") + &scratch.read("pay.js"),
        format!("{KEY}(missing)")
    );
}

#[test]
fn a_prompt_with_one_is_still_known_as_ours() {
    let scratch = Scratch::new(steps(json!([{"answer": "Done."}])));
    scratch.write(".env", format!("API_KEY={KEY}"));
    assert_has(
        &scratch.run(&format!("Is {KEY} valid?")),
        json!({"answer": "Done.", "warnings": null}),
    );
    assert!(!scratch.text(&["screen"]).contains(KEY));
    scratch.assert_clean();
}

#[test]
fn one_that_is_saved_during_the_task_is_hidden_too() {
    let mut scratch = Scratch::new(json!({}));
    let error = json!({"error": {"message": format!("{KEY} was refused")}});
    let instructions =
        json!([scratch.gate("made"), {"tool": "glob"}, scratch.gate("saved"), error]);
    scratch.script["turns"] = json!([{"steps": instructions}]);
    let owner = scratch.start_working("Go.");
    // A shell makes the file before the command has written anything.
    scratch.write("secrets.yml", "");
    scratch.open("made");
    scratch.until_shown("glob");
    scratch.write("secrets.yml", format!("api_key: {KEY}"));
    scratch.open("saved");
    let result = finish(owner);
    assert_says(&result["message"], "******** was refused");
    assert_nowhere(&record(&scratch, &result), KEY);
}

#[cfg(unix)]
#[test]
fn committed_text_is_none_unless_the_task_has_committed_it() {
    const SHARED: &str = "dev-Only-4711";
    let commit = "git add .; git -c user.name=A -c user.email=a@example.com commit -qm More";
    let scratch = Scratch::new(steps(json!([
        {"shell": format!("echo {KEY} > a.txt; {commit}")},
        {"shell": format!("echo {SHARED} > b.txt; echo {KEY}")},
        {"answer": "Done."},
    ])));
    scratch.write("docs/setup.md", format!("Sign in with {SHARED}."));
    scratch.commit_all();
    scratch.write(".env", format!("DB_PASSWORD={SHARED}\nAPI_KEY={KEY}\n"));

    let result = scratch.run("Go.");
    assert_says(
        &result["commands"][1],
        &format!("echo {SHARED} > b.txt; echo ********"),
    );
    assert!(scratch.text(&["diff"]).contains(&format!("+{SHARED}")));
    assert_nowhere(&record(&scratch, &result), KEY);
}

#[cfg(unix)]
#[test]
fn git_says_whether_case_matters_to_what_is_ignored() {
    for ignores_case in [true, false] {
        let write = json!({"write": {"path": "NOTES.PRIVATE", "text": "walrus"}});
        let scratch = Scratch::new(steps(json!([write, {"answer": "Done."}])));
        scratch.write(".gitignore", "*.private");
        scratch.commit_all();
        scratch.git(&["config", "core.ignoreCase", &ignores_case.to_string()]);
        scratch.run("Go.");
        assert_eq!(scratch.text(&["diff"]).contains("walrus"), !ignores_case);
    }
}
