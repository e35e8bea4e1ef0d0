//! `replay`.

use std::fmt::Write;
use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use indicatif::{ParallelProgressIterator, ProgressBar, ProgressFinish};
use machine::screen::Signatures;
use machine::task::Task;
use machine::worker::Worker;
use machine::{Code, Outcome, Stamped};
use rayon::prelude::*;
use replay::{Comparison, Entry, Recording, WhatIf};
use serde_json::{Value, json};
use store::{Projected, StreamName, TaskView, WorkerView};

use super::{BadFile, Context, Reply, subject};
use crate::text::{self, count};

#[derive(clap::Args, Default)]
pub(super) struct Arguments {
    /// Tasks, or exported ones
    #[arg(value_name = "TASK|FILE")]
    subjects: Vec<String>,
    /// Every Task and Worker in the log
    #[arg(long, conflicts_with = "subjects")]
    all: bool,
    /// Try another setting, such as watchdog.freezeMs=30000
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Try this repair of the wording that freebuff is known by
    #[arg(long, value_name = "FILE")]
    signatures: Option<PathBuf>,
}

/// One replay, in the words that the output uses.
struct Replayed {
    id: String,
    reproduced: bool,
    recorded: String,
    /// Nothing if it is inconclusive.
    replayed: Option<String>,
    text: String,
    json: Value,
}

pub(super) fn replay(arguments: &Arguments, context: &Context) -> anyhow::Result<Reply> {
    let mut what_if = WhatIf::default();
    for setting in &arguments.set {
        what_if.set(setting)?;
    }
    if let Some(path) = &arguments.signatures {
        let file = File::open(context.directory.join(path))
            .and_then(text::read)
            .map_err(BadFile::at(path))?;
        what_if.signatures = Some(Arc::new(
            Signatures::overridden_by(&file).map_err(BadFile::at(path))?,
        ));
    }

    let run = |recording| match subject::is_worker(&recording) {
        false => anyhow::Ok(describe_task(&what_if.replay(recording)?)),
        true if what_if.is_empty() => Ok(describe_worker(&replay::compare(recording, |_| {})?)),
        true => Err(Code::BadConfig
            .because("--set and --signatures are for Tasks. A Worker has no policy.")
            .into()),
    };
    let bar = |length: usize| {
        context
            .progress(ProgressBar::new(length as u64))
            .with_finish(ProgressFinish::AndClear)
    };
    let results: Vec<_> = match arguments.subjects.as_slice() {
        [] if arguments.all => {
            let log = context.log()?;
            let mut streams: Vec<_> = log
                .ids::<Task>("", usize::MAX)?
                .iter()
                .rev()
                .map(named)
                .collect();
            if what_if.is_empty() {
                streams.extend(log.ids::<Worker>("", usize::MAX)?.iter().rev().map(named));
            }
            // A connection for each thread, since one serves a single reader at a time.
            let connect = || crate::log::open(log.dir()).unwrap_or_else(|_| log.clone());
            let each = streams.par_iter().progress_with(bar(streams.len()));
            each.map_init(connect, |log, (id, stream)| {
                (id.clone(), run(Recording::from_log(log, stream.clone())))
            })
            .collect()
        }
        one @ ([] | [_]) => {
            let replayed = run(subject::open(one.first().map(String::as_str), context)?)?;
            return Ok(Reply::new(replayed.json, replayed.text).passed(replayed.reproduced));
        }
        many => {
            let each = many.par_iter().progress_with(bar(many.len()));
            each.map(|name| {
                (
                    name.clone(),
                    subject::open(Some(name), context).and_then(run),
                )
            })
            .collect()
        }
    };
    tabulate(results)
}

fn named<M: Projected>(id: &machine::Id<M>) -> (String, StreamName) {
    (id.to_string(), StreamName::of(id))
}

fn describe_worker(comparison: &Comparison<Worker>) -> Replayed {
    let state = |worker: &WorkerView| (worker.state.to_string(), json!(worker.state));
    describe(
        comparison,
        ("Worker", "workerId"),
        comparison.recorded.id.as_str(),
        state,
    )
}

fn describe_task(comparison: &Comparison<Task>) -> Replayed {
    let state = |task: &TaskView| {
        let mut json = json!({"phase": task.phase.phase});
        match task.outcome() {
            Some(Outcome::Failed { verdict, .. }) => {
                crate::config::merge(&mut json, json!(verdict))
            }
            Some(Outcome::Dropped(refusal)) => json["code"] = json!(refusal.code),
            Some(Outcome::Abandoned) => json["abandoned"] = json!(true),
            Some(Outcome::Done { .. }) | None => {}
        }
        (
            task.outcome()
                .map_or(task.phase.phase.to_string(), Outcome::to_string),
            json,
        )
    };
    describe(
        comparison,
        ("Task", "taskId"),
        comparison.recorded.id.as_str(),
        state,
    )
}

fn describe<M: Projected>(
    comparison: &Comparison<M>,
    (noun, id_field): (&str, &str),
    id: &str,
    state: impl Fn(&M::View) -> (String, Value),
) -> Replayed {
    let ((recorded, recorded_json), (replayed, replayed_json)) =
        (state(&comparison.recorded), state(&comparison.replayed));
    let Comparison {
        reproduced,
        rules_changed,
        decisions,
        ..
    } = *comparison;
    let mut json = json!({
        id_field: id, "reproduced": reproduced, "rulesChanged": rules_changed, "decisions": decisions,
        "recorded": recorded_json, "replayed": replayed_json,
    });

    let (replayed, today) = match &comparison.inconclusive {
        Some(it) => {
            (json["inconclusive"], json["replayed"]) =
                (json!(it), json!({"phase": "inconclusive"}));
            (None, format!("inconclusive from {}: {}", it.at, it.reason))
        }
        None if replayed == recorded
            && !M::same_ending(&comparison.recorded, &comparison.replayed) =>
        {
            let replayed = format!("{replayed}, with another result");
            (Some(replayed.clone()), replayed)
        }
        None => (Some(replayed.clone()), replayed),
    };
    let mut text = match (reproduced, rules_changed) {
        (true, false) => {
            format!(
                "{noun} {id} reproduced: all {} agree, and it is {recorded}.",
                count(decisions, "decision")
            )
        }
        (true, true) => format!(
            "{noun} {id} reproduced: it ran under earlier rules, and today's send the same keys. It is {recorded}."
        ),
        (false, true) => {
            format!(
                "The rules have changed since {noun} {id} ran.\n  Recorded: {recorded}\n  Today:    {today}"
            )
        }
        (false, false) if replayed.is_none() => {
            format!("{noun} {id} is {today}. Recorded: {recorded}.")
        }
        (false, false) => format!("{noun} {id} diverged. Recorded: {recorded}. Replayed: {today}."),
    };
    if let Some(divergence) = &comparison.divergence {
        let entry = |decision: &Option<Stamped<_>>| {
            decision.as_ref().map(|it| Entry::decided(it.at, &it.value))
        };
        let (theirs, ours) = (entry(&divergence.recorded), entry(&divergence.replayed));
        let line = |entry: &Option<Entry>| {
            entry.as_ref().map_or("nothing".to_owned(), |it| {
                it.to_string().trim_start().to_owned()
            })
        };
        text += &format!(
            "\n\nThe first difference is at {}.\n  Recorded: {}\n  Replayed: {}\n\nThe screen then:\n{}",
            divergence.at,
            line(&theirs),
            line(&ours),
            divergence.screen
        );
        json["divergence"] = json!({"atMs": divergence.at, "recorded": theirs, "replayed": ours, "screen": divergence.screen});
    }
    Replayed {
        id: id.to_owned(),
        reproduced,
        recorded,
        replayed,
        text,
        json,
    }
}

/// A table of what didn't reproduce, and the totals.
fn tabulate(results: Vec<(String, anyhow::Result<Replayed>)>) -> anyhow::Result<Reply> {
    let (total, mut tasks, mut errors, mut table) =
        (results.len(), Vec::new(), Vec::new(), String::new());
    let [
        mut same,
        mut changed,
        mut inconclusive,
        mut detour,
        mut pruned,
    ] = [0; 5];
    for (name, result) in results {
        let it = match result {
            Ok(it) => it,
            Err(error) if matches!(error.downcast_ref(), Some(replay::Error::Pruned(_))) => {
                pruned += 1;
                continue;
            }
            Err(error) => {
                writeln!(table, "{name:<23}  {error}")?;
                errors.push(json!({"name": name, "message": error.to_string()}));
                continue;
            }
        };
        let (tally, now) = match it.replayed.as_deref() {
            _ if it.reproduced => (&mut same, None),
            None => (
                &mut inconclusive,
                Some(format!(
                    "inconclusive: {}",
                    it.json["inconclusive"]["reason"]
                        .as_str()
                        .unwrap_or_default()
                )),
            ),
            Some(replayed) if replayed == it.recorded => {
                (&mut detour, Some("the same, by other decisions".to_owned()))
            }
            Some(replayed) => (&mut changed, Some(replayed.to_owned())),
        };
        *tally += 1;
        if let Some(now) = now {
            let why = if it.json["rulesChanged"] == true {
                " (the rules have changed)"
            } else {
                ""
            };
            writeln!(table, "{:<23}  {:<32}  {now}{why}", it.id, it.recorded)?;
        }
        tasks.push(it.json);
    }

    let tallies = [
        (same, "reproduced"),
        (changed, "ended differently"),
        (detour, "ended the same by other decisions"),
        (inconclusive, "inconclusive"),
        (pruned, "pruned"),
        (errors.len(), "unreadable"),
    ];
    let tallies: Vec<_> = tallies
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, what)| format!(", {number} {what}"))
        .collect();
    let heading = if table.is_empty() {
        String::new()
    } else {
        format!("{:<23}  {:<32}  Replayed\n{table}\n", "Task", "Recorded")
    };
    let reproduced = same + pruned == total;
    let json = json!({
        "reproduced": reproduced, "total": total, "changed": changed, "inconclusive": inconclusive, "pruned": pruned,
        "tasks": tasks, "errors": errors,
    });
    let counted = match tasks
        .iter()
        .filter(|it| it.get("workerId").is_some())
        .count()
    {
        0 => count(total, "Task"),
        workers if workers == total => count(workers, "Worker"),
        workers => format!(
            "{} and {}",
            count(total - workers, "Task"),
            count(workers, "Worker")
        ),
    };
    Ok(Reply::new(json, format!("{heading}{counted}{}.", tallies.concat())).passed(reproduced))
}
