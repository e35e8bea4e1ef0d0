//! No one rewording costs an answer, or adds a key.
//!
//! freebuff's rewording of a phrase is the same to us as losing that phrase from the signatures. So
//! each phrase and each symbol in them is lost in turn.

use std::collections::BTreeSet;
use std::sync::Arc;

use machine::screen::Signatures;
use machine::task::{Attached, Input, Task};
use machine::{Outcome, Policy};
use serde_json::{Value, json};

use crate::screens::*;
use crate::story::{SENDING, Story, attached, keys, start};

const PROMPT: &str = "Task: Fix the bug.";

fn patterns(entry: &Value, found: &mut BTreeSet<String>) {
    match entry {
        Value::String(pattern) => _ = found.insert(pattern.clone()),
        Value::Array(items) => items.iter().for_each(|item| patterns(item, found)),
        Value::Object(fields) => fields
            .iter()
            .filter(|(name, _)| *name != "in")
            .for_each(|(_, field)| patterns(field, found)),
        _ => {}
    }
}

/// The built-in signatures without each phrase, and without each symbol that isn't part of a box.
fn rewordings() -> Vec<(String, Signatures)> {
    let built_in = json!(Signatures::default());
    let sections = ["markers", "landmarks", "log"];
    let mut all = BTreeSet::new();
    sections
        .iter()
        .for_each(|section| patterns(&built_in[section], &mut all));

    let phrases = all
        .iter()
        .flat_map(|pattern| pattern.split('*'))
        .map(|phrase| phrase.trim_matches(['?', '▍', ' ']));
    let symbols = all
        .iter()
        .flat_map(|pattern| pattern.matches(|c: char| !c.is_ascii() && c != '│'));
    let mut lost: BTreeSet<_> = phrases
        .filter(|phrase| phrase.chars().count() > 3)
        .chain(symbols)
        .collect();
    // Only this shows that Enter says no to running the repository's code, so nothing may stand in
    // for it.
    assert!(lost.remove("[y/N]"));

    let without = |lost: &str| {
        let reword = |section: &str| {
            built_in[section]
                .to_string()
                .replace(lost, "¤")
                .parse()
                .unwrap()
        };
        let mut reworded: serde_json::Map<_, Value> = sections
            .map(|phrase| (phrase.to_owned(), reword(phrase)))
            .into_iter()
            .collect();
        // The names of entries are not wording.
        for section in sections {
            let entries = reworded[section].as_object().unwrap().values().cloned();
            reworded[section] = built_in[section]
                .as_object()
                .unwrap()
                .keys()
                .cloned()
                .zip(entries)
                .collect();
        }
        Signatures::with_overrides(reworded).unwrap()
    };
    lost.into_iter()
        .map(|lost| (lost.to_owned(), without(lost)))
        .collect()
}

/// Shows a screen for a while, with its cursor blinking.
fn blinks<'a>(story: &'a mut Story<Task>, what: &str, screen: &str) -> &'a mut Story<Task> {
    story
        .shows(what, &screen.replace('▍', " "))
        .shows(what, screen)
        .shows(what, &screen.replace('▍', " "))
}

fn whole_task(
    signatures: &Signatures,
    gate: &str,
    composer: &str,
    echo: &str,
    busy: fn(u32) -> String,
) -> Story<Task> {
    let mut story = Story::queued(&start(Policy {
        signatures: Arc::new(signatures.clone()),
        ..Policy::default()
    }));
    let Input::Attached(instance) = attached(None) else {
        unreachable!()
    };
    let saved_model = Some("mimo/mimo-v2.5".to_owned());
    story.input("the Lock", Input::Claimed).input(
        "an Instance",
        Input::Attached(Attached {
            saved_model,
            ..instance
        }),
    );
    story
        .shows("connecting", &page("Connecting…"))
        .shows("a gate", gate);
    blinks(&mut story, "the composer", composer).shows("the echo", echo);

    story.logs(SENDING, json!({"runConfig": {"previousMessageCount": 0}}));
    story.logs("Start agent main", json!({"prompt": PROMPT, "model": "m"}));
    for second in 0..15 {
        blinks(&mut story, "working", &busy(second));
    }
    let step = |id, text, ends| json!({"agentId": id, "fullResponse": text, "shouldEndTurn": ends});
    let mut first = step("main-agent", "Looking.", false);
    first["prompt"] = json!(PROMPT);
    first["toolCalls"] = json!([{"toolName": "spawn_agents"}]);
    story
        .logs("End agent sub", step("sub", "Fine.", true))
        .logs("End agent main", first);
    story.logs(
        "Completion stream ended early; forcing a retry step",
        json!({}),
    );
    story
        .says("It was", false)
        .says("cut.", true)
        .finishes("lastMessage");
    story
}

#[test]
fn no_one_rewording_costs_an_answer() {
    let before_0_1: fn(u32) -> String =
        |second| over_an_ad(&format!("working...   {second}s  ■ Esc"));
    let since_0_1: fn(u32) -> String = |_| {
        working().replace(
            "Enter a coding task or / for commands",
            "Add to the current task (/ for commands)",
        )
    };
    let in_line: fn(u32) -> String =
        |second| status("", &format!("high demand — in line...   {second}s"));
    let rewordings = rewordings();
    assert!(rewordings.len() > 80, "{}", rewordings.len());

    for (lost, signatures) in rewordings {
        for (gate, composer, echo, busy) in [
            (
                picker(&["Big Model", "MiMo 2.5"]),
                ready(),
                attachment(),
                before_0_1,
            ),
            (trust(), welcome(), draft(PROMPT), since_0_1),
            (trust(), lapsed(), draft(PROMPT), in_line),
        ] {
            let mut story = whole_task(&signatures, &gate, &composer, &echo, busy);
            let answer = Outcome::Done {
                answer: "It was\n\ncut.".to_owned().into(),
            };
            assert_eq!(
                story.machine.outcome(),
                Some(&answer),
                "without {lost:?}:\n{}",
                story.text
            );
            assert_eq!(
                keys(&story),
                ["Enter", "the prompt", "Enter"],
                "without {lost:?}:\n{}",
                story.text
            );
            let entered = story.text.find("[submit.enter]");
            let echoed = story.text.find("> the echo");
            assert!(entered > echoed, "without {lost:?}:\n{}", story.text);
            story.ends("done");
        }
    }
}
