//! `stats`.

use std::collections::BTreeMap;
use std::fmt::Write;

use machine::{Millis, OutcomeKind};
use serde::Serialize;
use serde_json::json;
use store::Indexed;

use super::filter::Filter;
use super::{Context, Reply};
use crate::text::count;

/// How some ended Tasks went.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Stats<'a> {
    total: usize,
    by_ending: BTreeMap<&'a str, usize>,
    by_reason: BTreeMap<&'a str, usize>,
    times: Times,
    /// Each ending with its reason.
    #[serde(skip)]
    endings: BTreeMap<String, usize>,
}

/// From a Task's turn in the queue.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Times {
    to_ack: Option<Spread>,
    to_answer: Option<Spread>,
    to_failure: Option<Spread>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Spread {
    median_ms: Millis,
    p90_ms: Millis,
    max_ms: Millis,
}

pub(super) fn stats(filter: &Filter, context: &Context) -> anyhow::Result<Reply> {
    let tasks = context
        .log()?
        .search(&filter.query(&context.directory)?, usize::MAX)?;
    // The latest version comes first, as its Tasks do.
    let mut versions = Vec::<(&str, Vec<&Indexed>)>::new();
    for task in &tasks {
        let version = task.version.as_deref().unwrap_or("unknown");
        match versions.iter_mut().find(|(known, _)| *known == version) {
            Some((_, its_tasks)) => its_tasks.push(task),
            None => versions.push((version, vec![task])),
        }
    }

    let all = Stats::of(&Vec::from_iter(&tasks));
    let (mut json, mut text) = (json!(all), all.describe("In all")?);
    json["byVersion"] = json!({});
    for (version, tasks) in &versions {
        let stats = Stats::of(tasks);
        json["byVersion"][version] = json!(stats);
        let heading = format!("freebuff {version}");
        text = if versions.len() == 1 {
            stats.describe(&heading)?
        } else {
            format!("{text}\n{}", stats.describe(&heading)?)
        };
    }
    Ok(Reply::new(json, text))
}

impl<'a> Stats<'a> {
    fn of(tasks: &[&'a Indexed]) -> Self {
        let mut by_ending = BTreeMap::new();
        let mut by_reason = BTreeMap::new();
        let mut endings = BTreeMap::new();
        for Indexed { ending, .. } in tasks {
            *by_ending.entry(ending.name()).or_default() += 1;
            *endings.entry(ending.to_string()).or_default() += 1;
            if let Some(reason) = ending.reason() {
                *by_reason.entry(reason).or_default() += 1;
            }
        }
        let to_end = |is_done| {
            Spread::of(
                tasks
                    .iter()
                    .filter(|it| (it.ending == OutcomeKind::Done) == is_done)
                    .filter_map(|it| it.to_end),
            )
        };
        let times = Times {
            to_ack: Spread::of(tasks.iter().filter_map(|it| it.to_ack)),
            to_answer: to_end(true),
            to_failure: to_end(false),
        };
        Self {
            total: tasks.len(),
            by_ending,
            by_reason,
            times,
            endings,
        }
    }

    fn describe(&self, heading: &str) -> Result<String, std::fmt::Error> {
        let mut text = format!("{heading}: {}\n", count(self.total, "ended Task"));
        let mut endings = Vec::from_iter(&self.endings);
        endings.sort_by_key(|&(_, number)| std::cmp::Reverse(number));
        for (ending, &number) in endings {
            writeln!(
                text,
                "{number:>7} {:>4.0}%  {ending}",
                100.0 * number as f64 / self.total as f64
            )?;
        }
        let Times {
            to_ack,
            to_answer,
            to_failure,
        } = &self.times;
        for (until, spread) in [
            ("freebuff took the prompt", to_ack),
            ("it answered", to_answer),
            ("it failed", to_failure),
        ] {
            if let Some(Spread {
                median_ms,
                p90_ms,
                max_ms,
            }) = spread
            {
                writeln!(
                    text,
                    "  Until {until}: median {median_ms}, nine in ten within {p90_ms}, longest {max_ms}"
                )?;
            }
        }
        Ok(text)
    }
}

impl Spread {
    fn of(times: impl Iterator<Item = Millis>) -> Option<Self> {
        let mut times: Vec<_> = times.collect();
        times.sort();
        let max_ms = *times.last()?;
        let percentile = |percent: usize| times[(times.len() * percent).div_ceil(100) - 1];
        Some(Self {
            median_ms: percentile(50),
            p90_ms: percentile(90),
            max_ms,
        })
    }
}
