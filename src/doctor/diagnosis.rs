//! What the checks found, as data and as text.

use machine::screen::{Level, Reading, Screen};
use serde::Serialize;

use crate::freebuff::LaunchError;

const REPORT_A_BUG: &str = "If a Task fails, `pi-freebuff export --redact` gives a record that can \
    be posted in a bug report.";

/// What `doctor` found.
#[derive(Debug, Serialize)]
pub struct Diagnosis {
    /// The worst of the checks.
    pub level: Level,
    /// The checks, in a fixed order.
    pub checks: Vec<Check>,
    /// The report for a person.
    pub lines: Vec<String>,
    /// Those lines, joined.
    pub text: String,
}

/// One thing that was checked.
#[derive(Debug, Serialize)]
pub struct Check {
    /// The check's name, which scripts go by.
    pub name: &'static str,
    /// The worst of its findings.
    pub status: Level,
    /// What was found, and what to do about it.
    pub detail: String,
}

/// Something that a check found wrong.
pub(super) struct Finding {
    level: Level,
    text: String,
}

impl Finding {
    pub(super) fn new(level: Level, text: String) -> Self {
        Self { level, text }
    }

    pub(super) fn fail(text: String) -> Self {
        Self::new(Level::Fail, text)
    }
}

impl Check {
    pub(super) fn new(name: &'static str, status: Level, detail: impl Into<String>) -> Self {
        Self {
            name,
            status,
            detail: detail.into(),
        }
    }

    /// Passes with `fine` unless there are findings, which go on a line each.
    pub(super) fn of(name: &'static str, fine: impl Into<String>, findings: Vec<Finding>) -> Self {
        let Some(worst) = findings.iter().map(|finding| finding.level).max() else {
            return Self::new(name, Level::Pass, fine);
        };
        let lines: Vec<String> = findings.into_iter().map(|finding| finding.text).collect();
        Self::new(name, worst, lines.join("\n"))
    }

    /// The check of a probe's first screen. Only one that leads to a prompt passes.
    pub fn probe(first: Result<Reading, LaunchError>) -> Self {
        use Screen::{Continue, Landing, Lapsed, Ready, Trust, Welcome};

        let reading = match first {
            Ok(reading) => reading,
            Err(cause) => return Self::new("probe", Level::Fail, cause.to_string()),
        };
        let opened = format!("freebuff opened on {}", describe(&reading));
        match reading.screen {
            Welcome | Ready | Lapsed | Landing | Continue | Trust => {
                Self::new("probe", reading.level, opened)
            }
            _ => Self::new("probe", Level::Fail, opened + ", which takes no prompt"),
        }
    }

    /// The detail in a column, with the status and the name beside its first line.
    fn lines(&self) -> impl Iterator<Item = String> {
        let mut label = format!("{:<9} {}", self.status, self.name);
        self.detail
            .lines()
            .map(move |line| format!("{:<20} {line}", std::mem::take(&mut label)))
    }
}

impl FromIterator<Check> for Diagnosis {
    fn from_iter<I: IntoIterator<Item = Check>>(checks: I) -> Self {
        let checks: Vec<Check> = checks.into_iter().collect();
        let worst = checks.iter().map(|check| check.status).max();
        let level = worst.unwrap_or(Level::Pass);
        let mut lines = vec![format!("pi-freebuff doctor: {level}")];
        lines.extend(checks.iter().flat_map(Check::lines));
        if level != Level::Pass {
            lines.push(REPORT_A_BUG.to_owned());
        }
        Self {
            level,
            text: lines.join("\n"),
            checks,
            lines,
        }
    }
}

/// Such as `ready, without placeholder`.
pub fn describe(reading: &Reading) -> String {
    match reading.missing.as_slice() {
        [] => reading.screen.to_string(),
        missing => format!("{}, without {}", reading.screen, missing.join(" and ")),
    }
}
