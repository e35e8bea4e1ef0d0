//! The options that choose Tasks, for `tasks` and `stats`.

use std::io;
use std::path::{Path, PathBuf};

use jiff::civil::DateTime;
use jiff::{Span, Timestamp, ZonedDateTime};
use machine::Millis;
use store::Query;

use crate::Error;

#[derive(clap::Args)]
pub(super) struct Filter {
    /// Only Tasks with each of these words in their prompt, answer, commands or changed paths, in
    /// any letter case
    #[arg(long, short, value_name = "TEXT", allow_hyphen_values = true)]
    search: Option<String>,
    /// Only those that ended without an answer, or whose check failed
    #[arg(long)]
    failed: bool,
    /// Only those of the project that you are in
    #[arg(long)]
    here: bool,
    /// Only those started since then, such as 12h, 3d, yesterday or 2026-10-18
    #[arg(long, value_name = "WHEN", value_parser = |text: &str| parse_since(text, &ZonedDateTime::now()))]
    since: Option<Millis>,
}

impl Filter {
    pub(super) fn is_empty(&self) -> bool {
        matches!(
            self,
            Self {
                search: None,
                failed: false,
                here: false,
                since: None
            }
        )
    }

    pub(super) fn query(&self, directory: &Path) -> Result<Query, Error> {
        let targets = self.here.then(|| targets_around(directory)).transpose();
        Ok(Query {
            text: self.search.clone().unwrap_or_default(),
            is_failed: self.failed,
            targets: targets.map_err(Error::failed("This folder can't be found"))?,
            since: self.since.unwrap_or_default(),
        })
    }
}

/// The folders that a Task of this project may have had as its Target: those up to its git root.
fn targets_around(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let mut folders = Vec::new();
    for folder in dunce::canonicalize(directory)?.ancestors() {
        folders.push(folder.to_owned());
        if folder.join(".git").exists() {
            break;
        }
    }
    Ok(folders)
}

/// A date, or a time with no offset, is the user's own.
fn parse_since(text: &str, now: &ZonedDateTime) -> Result<Millis, &'static str> {
    let zone = || now.time_zone().clone();
    let ago = |text: &str| now.checked_sub(text.parse::<Span>()?.abs());
    let instant = |text: &str| Ok(text.parse::<Timestamp>()?.to_zoned_datetime(zone()));
    let local = |text: &str| text.parse::<DateTime>()?.to_zoned_datetime(zone());
    let since = match text.trim().to_lowercase().trim_end_matches(" ago") {
        "today" => now.start_of_day(),
        "yesterday" => now.yesterday().and_then(|day| day.start_of_day()),
        text => (ago(text).or_else(|_| instant(text))).or_else(|_: jiff::Error| local(text)),
    };
    let usage = "give a time ago or a date, such as 12h, 3d, yesterday or \"2026-10-18 09:00\"";
    let millis = since.map_err(|_| usage)?.timestamp().as_millisecond();
    // A time before 1970 is as early as any Task.
    Ok(Millis(millis.try_into().unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_read_as_people_write_it() {
        let now: ZonedDateTime = "2026-10-18T09:30[Europe/Berlin]".parse().unwrap();
        let since = |text| parse_since(text, &now).map(|time| store::timestamp(time).to_string());
        for (text, expected) in [
            ("90m", "2026-10-18T06:00:00Z"),
            ("2 days ago", "2026-10-16T07:30:00Z"),
            ("Today", "2026-10-17T22:00:00Z"),
            ("yesterday", "2026-10-16T22:00:00Z"),
            ("2026-01-05", "2026-01-04T23:00:00Z"),
            ("2026-10-18 09:00", "2026-10-18T07:00:00Z"),
            ("2026-10-18T01:00:00Z", "2026-10-18T01:00:00Z"),
            ("1960-01-01", "1970-01-01T00:00:00Z"),
        ] {
            assert_eq!(since(text).as_deref(), Ok(expected), "{text}");
        }
        assert!(
            ["", "12", "18/10/2026"]
                .into_iter()
                .all(|text| since(text).is_err())
        );
    }
}
