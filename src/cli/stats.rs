//! `stats`.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use machine::{Millis, OutcomeKind};
use serde::Serialize;
use serde_json::json;
use store::Indexed;

use super::Reply;
use super::filter::Filter;
use crate::Error;
use crate::ops::Context;
use crate::text::count;

/// How some ended Tasks went.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Stats<'a> {
    total: usize,
    by_ending: BTreeMap<&'a str, usize>,
    by_reason: BTreeMap<&'a str, usize>,
    /// How many of those that are `done` have a check that failed.
    failed_checks: usize,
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

pub(super) fn stats(filter: &Filter, context: &Context) -> Result<Reply, Error> {
    let query = filter.query(&context.directory)?;
    let tasks = context.open()?.log.search(&query, usize::MAX)?;
    let all = Stats::of(&Vec::from_iter(&tasks));
    let versions = by_version(&tasks);

    let mut json = json!(all);
    json["byVersion"] = json!({});
    let mut parts = Vec::new();
    // With one version, its figures are those of all.
    if versions.len() != 1 {
        parts.push(format!("In all: {all}"));
    }
    for (version, tasks) in versions {
        let stats = Stats::of(&tasks);
        json["byVersion"][version] = json!(stats);
        parts.push(format!("freebuff {version}: {stats}"));
    }
    Ok(Reply::new(json, parts.join("\n")))
}

/// The latest version comes first, as its Tasks do.
fn by_version(tasks: &[Indexed]) -> Vec<(&str, Vec<&Indexed>)> {
    let mut versions = Vec::<(&str, Vec<&Indexed>)>::new();
    for task in tasks {
        let version = task.version.as_deref().unwrap_or("unknown");
        match versions.iter_mut().find(|(known, _)| *known == version) {
            Some((_, its_tasks)) => its_tasks.push(task),
            None => versions.push((version, vec![task])),
        }
    }
    versions
}

impl<'a> Stats<'a> {
    fn of(tasks: &[&'a Indexed]) -> Self {
        let mut by_ending = BTreeMap::new();
        let mut by_reason = BTreeMap::new();
        let mut endings = BTreeMap::new();
        for Indexed {
            ending,
            has_failed_check,
            ..
        } in tasks
        {
            let but = if *has_failed_check {
                ", but its check failed"
            } else {
                ""
            };
            *by_ending.entry(ending.name()).or_default() += 1;
            *endings.entry(format!("{ending}{but}")).or_default() += 1;
            if let Some(reason) = ending.reason() {
                *by_reason.entry(reason).or_default() += 1;
            }
        }
        let (done, failed): (Vec<&Indexed>, Vec<&Indexed>) =
            (tasks.iter()).partition(|task| task.ending == OutcomeKind::Done);
        let times = Times {
            to_ack: Spread::of(tasks.iter().filter_map(|task| task.to_ack)),
            to_answer: Spread::of(done.iter().filter_map(|task| task.to_end)),
            to_failure: Spread::of(failed.iter().filter_map(|task| task.to_end)),
        };
        Self {
            total: tasks.len(),
            by_ending,
            by_reason,
            failed_checks: tasks.iter().filter(|task| task.has_failed_check).count(),
            times,
            endings,
        }
    }
}

impl fmt::Display for Stats<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", count(self.total, "ended Task"))?;
        let mut endings = Vec::from_iter(&self.endings);
        endings.sort_by_key(|&(_, number)| Reverse(number));
        for (ending, &number) in endings {
            let percent = 100.0 * number as f64 / self.total as f64;
            writeln!(f, "{number:>7} {percent:>4.0}%  {ending}")?;
        }
        let times = [
            ("freebuff took the prompt", &self.times.to_ack),
            ("it answered", &self.times.to_answer),
            ("it failed", &self.times.to_failure),
        ];
        for (until, spread) in times {
            if let Some(spread) = spread {
                writeln!(f, "  Until {until}: {spread}")?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Spread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "median {}, nine in ten within {}, longest {}",
            self.median_ms, self.p90_ms, self.max_ms
        )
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
