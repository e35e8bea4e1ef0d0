//! All of an agent's runs, and which of their failures still stand.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::command_line::CommandLine;
use super::{Check, Run};

/// An agent's runs in their order, and where its last edit comes among them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Runs {
    all: Vec<Run>,
    before_last_edit: usize,
}

impl Runs {
    /// Oldest first.
    pub fn all(&self) -> &[Run] {
        &self.all
    }

    /// Adds those that have just ended.
    pub fn extend(&mut self, runs: impl IntoIterator<Item = Run>) {
        self.all.extend(runs);
    }

    /// Notes that a file tool has changed a file, which may have mended what failed so far.
    ///
    /// A command's edits don't count. They may be the user's, or a test's own output.
    pub fn note_edit(&mut self) {
        self.before_last_edit = self.all.len();
    }

    /// The same runs and then a `check` that has passed, which mends the failures of its commands.
    pub fn with(&self, check: Option<&Check>) -> Self {
        let mut runs = self.clone();
        runs.extend(check.filter(|check| check.passed).map(Check::as_run));
        runs
    }

    /// Each command's last run, if that failed after the last edit. Oldest first.
    pub fn failing(&self) -> Vec<Run> {
        let last = self.last_failures().into_iter();
        let since_edit = last.filter(|&place| place >= self.before_last_edit);
        since_edit.map(|place| self.all[place].clone()).collect()
    }

    /// Each command's last run, if that failed before the last edit. Oldest first.
    pub fn not_run_again(&self) -> Vec<Run> {
        let last = self.last_failures().into_iter();
        let before_edit = last.filter(|&place| place < self.before_last_edit);
        before_edit.map(|place| self.all[place].clone()).collect()
    }

    /// The last run that had `command` in it.
    pub fn last_with(&self, command: &str) -> Option<&Run> {
        let wanted = CommandLine::parse(command);
        let has_it = |run: &&Run| CommandLine::parse(&run.command).contains(&wanted);
        self.all.iter().rfind(has_it)
    }

    /// That run, if it shows that `command` did not pass. A line's exit code says so only of the
    /// command that it ends with.
    pub fn contradiction_of(&self, command: &str) -> Option<&Run> {
        let run = self.last_with(command)?;
        let is_last = CommandLine::parse(&run.command).ends_with(&CommandLine::parse(command));
        (is_last && run.has_failed()).then_some(run)
    }

    /// How many bytes of output they hold.
    pub fn output_size(&self) -> usize {
        self.all
            .iter()
            .flat_map(|run| &run.output)
            .map(String::len)
            .sum()
    }

    /// Drops the oldest outputs, until no more than `limit` bytes are left.
    pub fn drop_outputs_past(&mut self, limit: usize) {
        let mut size = 0;
        for run in self.all.iter_mut().rev() {
            size += run.output.as_ref().map_or(0, String::len);
            if size > limit {
                run.output = None;
            }
        }
    }

    /// Drops the oldest runs, until no more than `count` are left.
    pub fn keep_latest(&mut self, count: usize) {
        let dropped = self.all.len().saturating_sub(count);
        self.all.drain(..dropped);
        self.before_last_edit = self.before_last_edit.saturating_sub(dropped);
    }

    /// The places of the alarming runs that no later run has mended or repeated. A run that passes
    /// mends each of its commands that it would not have passed without.
    fn last_failures(&self) -> Vec<usize> {
        let mut failures = BTreeMap::<CommandLine<'_>, usize>::new();
        for (place, run) in self.all.iter().enumerate() {
            let line = CommandLine::parse(&run.command);
            if run.exit_code == Some(0) {
                failures.retain(|failed, _| !line.depends_on(failed));
            } else if run.is_alarming() {
                failures.insert(line, place);
            }
        }
        let mut places = Vec::from_iter(failures.into_values());
        places.sort_unstable();
        places
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each happening is `edit`, or an exit code and a command.
    fn runs(happenings: &[&str]) -> Runs {
        let mut runs = Runs::default();
        for happening in happenings {
            match happening.split_once(' ') {
                None => runs.note_edit(),
                Some((code, command)) => runs.extend([Run {
                    exit_code: code.parse().ok(),
                    ..Run::unknown(command.to_owned())
                }]),
            }
        }
        runs
    }

    fn commands(runs: Vec<Run>) -> Vec<String> {
        runs.into_iter().map(|run| run.command).collect()
    }

    #[test]
    fn a_failure_stands_until_an_edit_or_a_run_that_passes() {
        for (happenings, failing) in [
            (
                &["edit", "1 npm test", "0 git status"][..],
                &["npm test"][..],
            ),
            (&["1 npm test", "edit"], &[]),
            (&["1 npm test", "0 npm  test 2>&1"], &[]),
            (&["1 npm test", "0 npm ci && npm test && npm run lint"], &[]),
            (&["1 npm test", "0 npm test | tail"], &["npm test"]),
            (&["1 npm test", "0 npm test || true"], &["npm test"]),
            (&["1 npm test", "? npm test"], &["npm test"]),
            (&["1 make", "2 lint", "1 make"], &["lint", "make"]),
            (&["edit", "1 grep -rn later src"], &[]),
        ] {
            assert_eq!(
                commands(runs(happenings).failing()),
                failing,
                "{happenings:?}"
            );
        }
        let earlier = runs(&["1 make", "1 lint", "edit", "0 lint"]);
        assert_eq!(commands(earlier.not_run_again()), ["make"]);
    }

    #[test]
    fn only_a_last_run_that_ends_with_the_test_can_contradict_it() {
        for (happenings, is_contradicted) in [
            (&["127 npm test"][..], true),
            (&["0 npm test", "1 cd web && npm test 2>&1", "edit"], true),
            (&["1 CI=1 npm test 2>/dev/null"], true),
            (&["1 npm test", "0 npm test"], false),
            (&["1 npm test", "0 npm test | tail"], false),
            (&["1 npm test && npm run lint"], false),
            (&["1 npm test -- parser"], false),
            (&["? npm test"], false),
        ] {
            let found = runs(happenings).contradiction_of("npm test").is_some();
            assert_eq!(found, is_contradicted, "{happenings:?}");
        }
        assert_eq!(runs(&["1 make"]).contradiction_of(" "), None);
    }
}
