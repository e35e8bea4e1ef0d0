//! Real freebuff output, repeated to any length.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use machine::task::{Action, Task};
use machine::{Event, Frame, Millis, Phase, Stamped};
use replay::Recording;
use serde_json::json;

/// Bytes a second.
pub(crate) const RATE: u64 = 18_000;

/// The events of a Task in which freebuff 0.0.142 streamed a long answer.
pub(crate) fn recorded() -> Vec<Stamped<Event<Task>>> {
    let export = &include_bytes!("../../fixtures/tasks/0.0.142/streaming.jsonl")[..];
    let mut recording = Recording::from_export("streaming.jsonl".to_owned(), export).unwrap();
    std::iter::from_fn(|| recording.next_event().unwrap()).collect()
}

pub(crate) fn enters(event: &Stamped<Event<Task>>, phase: Phase) -> bool {
    matches!(&event.value, Event::Decision(it) if matches!(it.action, Action::Phase(entered, _) if entered == phase))
}

/// That Task's frames from the Ack to the turn's end, over and over, paced to [`RATE`].
pub(crate) fn frames(seconds: u64) -> impl Iterator<Item = Frame> {
    let turn = recorded()
        .into_iter()
        .skip_while(|event| !enters(event, Phase::Working))
        .take_while(|event| !enters(event, Phase::Settling));
    let frames: Vec<_> = turn
        .flat_map(|event| {
            if let Event::Frames(frames) = event.value {
                frames
            } else {
                Vec::new()
            }
        })
        .collect();
    let first = frames[0].0;
    let bytes = frames.iter().map(|frame| frame.1.len() as u64).sum::<u64>();
    let recorded = (frames[frames.len() - 1].0 - first).0 + 1;
    let paced = bytes * 1000 / RATE;

    let lap = move |lap: u64| {
        frames.clone().into_iter().map(move |Frame(at, text)| {
            Frame(
                Millis(lap * paced + (at - first).0 * paced / recorded),
                text,
            )
        })
    };
    (0..)
        .flat_map(lap)
        .take_while(move |frame| frame.0 < Millis::secs(seconds))
}

/// Writes those frames as an asciicast, and returns its size.
pub(crate) fn write_cast(path: &Path, seconds: u64) -> u64 {
    let mut file = BufWriter::new(File::create(path).unwrap());
    writeln!(
        file,
        "{}",
        json!({"version": 2, "width": 160, "height": 48})
    )
    .unwrap();
    frames(seconds).for_each(|Frame(at, text)| {
        writeln!(file, "{}", json!([at.0 as f64 / 1000.0, "o", text])).unwrap()
    });
    file.into_inner().unwrap().metadata().unwrap().len()
}

/// At least `bytes` of lines whose words are the README's, in a random order.
pub(crate) fn prose(random: &mut fastrand::Rng, bytes: usize) -> String {
    let (words, mut text) = (
        Vec::from_iter(include_str!("../../README.md").split_whitespace()),
        String::new(),
    );
    while text.len() <= bytes {
        text.extend([
            words[random.usize(..words.len())],
            if random.u8(..12) == 0 { "\n" } else { " " },
        ]);
    }
    text
}
