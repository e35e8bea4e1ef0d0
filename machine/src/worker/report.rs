//! What an agent says of its work, and what the repository says of it.

use globset::GlobBuilder;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::evidence::{Check, Run};
use crate::{Millis, Spelling, text};

/// The most bytes that a task, a message or a report may have.
pub const LONGEST_TEXT: usize = 1 << 20;

/// The arguments of `worker_report`. The model reads the fields' comments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// What kind of report it is.
    pub status: Status,
    /// The result, the question or the obstacle, in full.
    pub summary: String,
    /// The tests that you ran, each with its last result.
    #[serde(default)]
    pub tests: Vec<Test>,
    /// What is still wrong or unfinished.
    #[serde(default)]
    pub open_problems: Vec<String>,
}

/// The kinds of report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    /// The work goes on. It wakes nobody.
    Progress,
    /// The agent needs an answer.
    Question,
    /// Something outside the task is in the way.
    Blocked,
    /// The work is ready for review.
    Completed,
    /// The work can't be done.
    Failed,
}

/// One run of tests.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Test {
    /// What was run.
    pub command: String,
    /// Whether it passed.
    pub passed: bool,
}

/// A report that counts.
#[serde_with::apply(Vec => #[serde(default, skip_serializing_if = "Vec::is_empty")])]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Committed {
    /// What the agent said.
    #[serde(flatten)]
    pub report: Report,
    /// The files that the Worker has changed. With no snapshots, all that changed since its start.
    pub changed_files: Option<Vec<String>>,
    /// The other files that have changed in a shared tree.
    pub other_changes: Vec<String>,
    /// The files whose uncommitted content is gone since its start.
    pub lost_work: Vec<String>,
    /// Those of them that only `restore` may bring back, each with its time.
    pub to_restore: Vec<(String, Millis)>,
    /// Those that are of a repository, each with its loss in plain words.
    pub lost_from_git: Vec<(String, String)>,
    /// The changed files that `allowedPaths` doesn't cover.
    #[serde_with(skip_apply)]
    pub outside_allowed_paths: Vec<String>,
    /// The commands that it ran since its last report.
    pub runs: Vec<Run>,
    /// The last runs that failed after its last edit, or that contradict one of its tests.
    pub failing: Vec<Run>,
    /// The tests that it says passed, and whose last run failed.
    pub contradicted: Vec<String>,
    /// The tests that it was not seen to run.
    pub unseen: Vec<String>,
    /// How the controller's check went.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<Check>,
}

impl Report {
    /// Its status and the start of its summary.
    pub(super) fn headline(&self) -> String {
        format!("{}: {}", self.status, text::one_line(&self.summary, 200))
    }

    /// Why it can't be taken.
    pub(super) fn flaw(&self) -> Option<&'static str> {
        let texts = self
            .open_problems
            .iter()
            .chain(self.tests.iter().map(|test| &test.command));
        if self.summary.trim().is_empty() {
            Some("The report's summary is blank.")
        } else if texts.chain([&self.summary]).map(String::len).sum::<usize>() > LONGEST_TEXT {
            Some(
                "The report is over the limit of 1 MiB. Put the bulk in a file, and name the file.",
            )
        } else {
            None
        }
    }
}

impl Committed {
    /// Each thing that blocks acceptance.
    pub fn obstacles(&self) -> Vec<String> {
        let named = |kind: &str, what: &str| format!("{kind}: {}", text::one_line(what, 200));
        let check = self.check.iter().filter(|check| !check.passed);
        let failed = self.report.tests.iter().filter(|test| !test.passed);
        let contradicted = self.contradicted.iter();
        let problems = self.report.open_problems.iter();
        let problems = problems.filter(|problem| !problem.trim().is_empty());

        let mut obstacles =
            Vec::from_iter(check.map(|check| named("failed check", &check.command)));
        obstacles.extend(failed.map(|test| named("failed test", &test.command)));
        obstacles.extend(contradicted.map(|test| named("test whose last run failed", test)));
        obstacles.extend(problems.map(|problem| named("open problem", problem)));
        obstacles
    }
}

/// The files that no entry of `scope` covers. An entry is a file, a folder or a glob for either,
/// and an empty one is the whole repository. With no entries, everything is allowed.
pub(super) fn outside(files: &[String], scope: &[String], spelling: Spelling) -> Vec<String> {
    let key = |path: &String| String::from_utf8_lossy(&spelling.key(path.as_bytes())).into_owned();
    let scope = Vec::from_iter(scope.iter().map(key));
    let globs = scope
        .iter()
        .filter_map(|entry| GlobBuilder::new(entry).literal_separator(true).build().ok());
    let globs: Vec<_> = globs.map(|glob| glob.compile_matcher()).collect();
    let is_listed = |path: &str| {
        scope.iter().any(|entry| entry == path) || globs.iter().any(|glob| glob.is_match(path))
    };
    let is_covered = |file: &str| {
        file.match_indices('/')
            .map(|(end, _)| &file[..end])
            .chain(["", file])
            .any(is_listed)
    };
    files
        .iter()
        .filter(|file| !scope.is_empty() && !is_covered(&key(file)))
        .cloned()
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scope_has_files_folders_and_globs() {
        let files = [
            "src/a.rs",
            "src2/a.rs",
            "docs/a.md",
            "docs/old/b.md",
            "app/[id]/page.ts",
        ]
        .map(String::from);
        let outside = |scope: &[&str]| {
            outside(
                &files,
                &scope.iter().map(|&entry| entry.into()).collect::<Vec<_>>(),
                Spelling::default(),
            )
        };
        assert_eq!(
            outside(&["src", "docs/*.md", "app/[id]"]),
            ["src2/a.rs", "docs/old/b.md"]
        );
        assert_eq!(outside(&["**/*.md", "src*", "app/[id]/page.ts"]), [""; 0]);
        assert_eq!(
            (
                outside(&[]).len(),
                outside(&[""]).len(),
                outside(&["../other"]).len()
            ),
            (0, 0, 5)
        );
    }

    #[test]
    fn a_scope_is_spelled_as_freely_as_its_system_allows() {
        let files = ["Src/a.rs", "docs/A.MD", "cafe\u{301}/menu"].map(String::from);
        let scope = ["src", "Docs/*.md", "caf\u{e9}"].map(String::from);
        let count = |folds_case, precomposes| {
            let spelling = Spelling {
                folds_case,
                precomposes,
            };
            outside(&files, &scope, spelling).len()
        };
        assert_eq!(count(false, false), 3);
        assert_eq!(count(true, false), 1);
        assert_eq!(count(true, true), 0);
    }
}
