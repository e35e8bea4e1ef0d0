//! What came of many replays: a table of those that didn't reproduce, and the totals.

use machine::JobId;
use serde_json::json;
use strum::{EnumIter, IntoEnumIterator};

use super::replayed::Replayed;
use crate::Error;
use crate::cli::Reply;
use crate::text::count;

/// One job or file that was to be replayed.
pub(super) struct Attempt {
    pub(super) name: String,
    pub(super) result: Result<Replayed, Error>,
}

/// What the totals count.
#[derive(Clone, Copy, PartialEq, EnumIter, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Tally {
    Reproduced,
    #[strum(to_string = "ended differently")]
    Changed,
    #[strum(to_string = "ended the same by other decisions")]
    Detour,
    Inconclusive,
    Pruned,
    Unreadable,
}

impl Attempt {
    fn tally(&self) -> Tally {
        match &self.result {
            Err(Error::Replay(replay::Error::Pruned(_))) => Tally::Pruned,
            Err(_) => Tally::Unreadable,
            Ok(job) if job.reproduced => Tally::Reproduced,
            Ok(job) if job.inconclusive.is_some() => Tally::Inconclusive,
            Ok(job) if job.replayed.words == job.recorded.words => Tally::Detour,
            Ok(_) => Tally::Changed,
        }
    }

    fn row(&self) -> Option<String> {
        let job = match (self.tally(), &self.result) {
            (Tally::Reproduced | Tally::Pruned, _) => return None,
            (_, Err(error)) => return Some(format!("{:<23}  {error}\n", self.name)),
            (_, Ok(job)) => job,
        };
        let mut today = match &job.inconclusive {
            Some(inconclusive) => format!("inconclusive: {}", inconclusive.reason),
            None if self.tally() == Tally::Detour => "the same, by other decisions".to_owned(),
            None => job.replayed.words.clone(),
        };
        if job.rules_changed {
            today += " (the rules have changed)";
        }
        Some(row(job.id.as_str(), &job.recorded.words, &today))
    }
}

pub(super) fn tabulate(attempts: Vec<Attempt>) -> Reply {
    let number = |tally| {
        attempts
            .iter()
            .filter(|attempt| attempt.tally() == tally)
            .count()
    };
    let mut replayed = Vec::new();
    let mut errors = Vec::new();
    for attempt in &attempts {
        match &attempt.result {
            Ok(job) => replayed.push(job),
            Err(_) if attempt.tally() == Tally::Pruned => {}
            Err(error) => errors.push(json!({"name": attempt.name, "message": error.to_string()})),
        }
    }

    let total = attempts.len();
    let rows: String = attempts.iter().filter_map(Attempt::row).collect();
    let mut text = String::new();
    if !rows.is_empty() {
        text += &format!("{}{rows}\n", row("Task", "Recorded", "Replayed"));
    }
    let is_worker = |job: &&&Replayed| matches!(job.id, JobId::Worker(_));
    text += &match replayed.iter().filter(is_worker).count() {
        0 => count(total, "Task"),
        workers if workers == total => count(workers, "Worker"),
        workers => count(total - workers, "Task") + " and " + &count(workers, "Worker"),
    };
    for tally in Tally::iter().filter(|&tally| number(tally) > 0) {
        text += &format!(", {} {tally}", number(tally));
    }

    let reproduced = number(Tally::Reproduced) + number(Tally::Pruned) == total;
    let json = json!({
        "reproduced": reproduced,
        "total": total,
        "changed": number(Tally::Changed),
        "inconclusive": number(Tally::Inconclusive),
        "pruned": number(Tally::Pruned),
        "tasks": replayed,
        "errors": errors,
    });
    Reply::new(json, text + ".").passed(reproduced)
}

fn row(name: &str, recorded: &str, replayed: &str) -> String {
    format!("{name:<23}  {recorded:<32}  {replayed}\n")
}
