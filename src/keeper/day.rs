//! Whether freebuff has had a prompt today.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use jiff::Timestamp;
use jiff::civil::time;
use jiff::tz::TimeZone;
use machine::Phase;
use machine::chat::ChatLine;
use machine::screen::Signatures;
use machine::secrets::Secrets;
use machine::task::Task;
use serde::Deserialize;
use store::Log;

use crate::config::Config;
use crate::freebuff::Freebuff;

/// How many of the newest Tasks are looked at. freebuff's own logs cover the rest.
const RECENT: usize = 50;

/// The later of the two moments at which a day begins: the allowance resets at 21:00 UTC, and the
/// streak counts dates in Los Angeles.
pub fn day_start(now: Timestamp) -> Result<Timestamp, jiff::Error> {
    let reset = now
        .to_zoned_datetime(TimeZone::UTC)
        .with()
        .time(time(21, 0, 0, 0))
        .build()?;
    let reset = if reset.timestamp() > now {
        reset.yesterday()?
    } else {
        reset
    };
    let midnight = now.in_tz("America/Los_Angeles")?.start_of_day()?;
    Ok(reset.timestamp().max(midnight.timestamp()))
}

/// When a prompt was sent at `since` or later, by us or by the person. A chat's folder is no proof,
/// because every start of freebuff makes one.
pub(super) fn prompt_since(
    since: Timestamp,
    config: &Config,
    log: &Log,
) -> store::Result<Option<Timestamp>> {
    for id in log.ids::<Task>("", RECENT)? {
        let Some(task) = log.view(&id)? else { continue };
        let ack = task.phases().find(|change| change.phase == Phase::Working);
        let sent = ack.map(|ack| store::timestamp(task.started_at + ack.at_ms));
        if sent >= Some(since) {
            return Ok(sent);
        }
    }
    let modified_since = since.try_into().unwrap_or(std::time::UNIX_EPOCH);
    Ok(Freebuff::of(config)
        .logs_since(modified_since)
        .find_map(|path| sent_in(&path, since, &config.policy.signatures)))
}

fn sent_in(chat_log: &Path, since: Timestamp, signatures: &Signatures) -> Option<Timestamp> {
    #[derive(Deserialize)]
    struct Dated {
        timestamp: Timestamp,
    }

    let lines = BufReader::new(File::open(chat_log).ok()?)
        .split(b'\n')
        .map_while(Result::ok);
    let sends = lines.filter(|raw| {
        ChatLine::reduce(raw, &mut Secrets::default())
            .is_some_and(|line| line.begins_turn(signatures))
    });
    sends
        .filter_map(|raw| serde_json::from_slice::<Dated>(&raw).ok())
        .map(|line| line.timestamp)
        .find(|&sent| sent >= since)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_day_starts_at_the_later_boundary() {
        for (now, start) in [
            ("2026-01-15T20:59:59Z", "2026-01-15T08:00:00Z"),
            ("2026-01-15T21:00:00Z", "2026-01-15T21:00:00Z"),
            ("2026-01-16T07:59:59Z", "2026-01-15T21:00:00Z"),
            ("2026-01-16T08:00:00Z", "2026-01-16T08:00:00Z"),
            // Clocks in Los Angeles go forward at 10:00 UTC on 8 March, and back at 09:00 UTC on
            // 1 November.
            ("2026-03-08T12:00:00Z", "2026-03-08T08:00:00Z"),
            ("2026-03-09T07:30:00Z", "2026-03-09T07:00:00Z"),
            ("2026-11-01T12:00:00Z", "2026-11-01T07:00:00Z"),
            ("2026-11-02T07:30:00Z", "2026-11-01T21:00:00Z"),
        ] {
            assert_eq!(
                day_start(now.parse().unwrap()).unwrap().to_string(),
                start,
                "at {now}"
            );
        }
    }
}
