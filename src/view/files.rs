//! What a result says of the files, for Tasks and Workers alike. Lost work is worded only here.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use machine::files::{Author, ChangeKind, HeadMove, Unlisted, Work, count_lines, list};
use machine::{JobId, Millis};
use serde::{Serialize, Serializer};
use serde_with::skip_serializing_none;
use store::WorkState;

use super::advice::{self, Reader};
use super::fact::{Fact, Rank, in_a_row};
use crate::text::count;

/// The label of the fact that lists the changed files.
pub(super) const CHANGES: &str = "Changes";

const COVERED: &str = "Where new text stands in its place, that may be the user's too, so don't undo \
                       it. This writes the old text into a new folder:";
const MOST_RESTORES: usize = 10;

/// What became of the files, as snapshots have shown it.
#[derive(Clone, Debug)]
pub(crate) struct Files {
    work: Work,
    /// The private copy that the files are in.
    copy: Option<PathBuf>,
}

impl Files {
    pub(crate) fn new(work: &Work, copy: Option<&Path>) -> Self {
        let mut work = work.clone();
        // In a copy, the only other author is the check.
        if copy.is_some() {
            let own = work
                .changes
                .iter()
                .filter(|change| change.by != Author::Other);
            work.changes = own.cloned().collect();
        }
        let copy = copy.map(Path::to_owned);
        Self { work, copy }
    }

    /// The same with only the start of its changes, if they are many, and the changed files to match.
    pub(super) fn abridged(&self) -> Option<(Self, Arc<[String]>)> {
        let work = self.work.abridged()?;
        let changed_files = work.changed_files.clone();
        let copy = self.copy.clone();
        Some((Self { work, copy }, changed_files))
    }

    pub(super) fn facts(&self, job: &JobId, reader: Reader) -> Vec<Fact> {
        let beyond_reach = match self.copy {
            Some(_) => "Changed in the copy, and an apply leaves them there",
            None => "Changed or gone, and no undo can bring them back",
        };
        let facts = [
            lost_work(
                job,
                &self.work.lost_work,
                &self.work.to_restore,
                &self.work.lost_from_git,
                reader,
            ),
            Some(self.changes_fact()),
            Fact::new(Rank::Warning, "No undo", beyond_reach).listing(&self.work.unprotected),
            (self.work.head.as_ref())
                .map(|head| Fact::new(Rank::Outcome, "HEAD", format!("moved {head}"))),
        ];
        facts.into_iter().flatten().collect()
    }

    pub(super) fn changes_fact(&self) -> Fact {
        let fact = |text| Fact::new(Rank::Outcome, CHANGES, text);
        let Some(listed) = fact("").listing(&self.work.changes) else {
            let none = match self.work.unprotected.is_empty() {
                true => "No files changed.",
                false => "No file that a snapshot holds has changed.",
            };
            return fact(none).in_short(none.to_owned());
        };
        let place = self.copy.as_ref().map_or("", |_| ", in its copy");
        let paths = in_a_row(self.work.changes.iter().map(|change| change.path.as_str()));
        let total = self.count();
        Fact { total, ..listed }.in_short(format!("Changed {}{place}: {paths}", self.size()))
    }

    pub(super) fn has_changes(&self) -> bool {
        !self.work.changes.is_empty()
    }

    pub(super) fn has_own_changes(&self) -> bool {
        self.work
            .changes
            .iter()
            .any(|change| change.by != Author::Other)
    }

    /// A few words for a table, such as `LOST applied 2 files +10 -3`.
    pub(super) fn totals(&self, state: Option<WorkState>) -> String {
        let lost = if self.work.lost_work.is_empty() {
            ""
        } else {
            "LOST "
        };
        let state = state.map(|state| format!("{state} ")).unwrap_or_default();
        format!("{lost}{state}{}", self.size())
    }

    fn count(&self) -> usize {
        self.work.changes.len() + self.work.unlisted.unwrap_or_default().changes
    }

    fn size(&self) -> String {
        let listed = count_lines(&*self.work.changes);
        let unlisted = self.work.unlisted.unwrap_or_default().lines;
        let [added, removed] = [listed.0 + unlisted.0, listed.1 + unlisted.1];
        format!("{} +{added} -{removed}", count(self.count(), "file"))
    }
}

/// The work that a job destroyed, and the way back. An undo is not the way for the files
/// `to_restore`, where it would remove text that may be the user's.
pub(super) fn lost_work(
    job: &JobId,
    paths: &[String],
    to_restore: &[(String, Millis)],
    from_git: &[(String, String)],
    reader: Reader,
) -> Option<Fact> {
    let mut by_time = BTreeMap::<_, Vec<_>>::new();
    for (path, at) in to_restore {
        by_time.entry(*at).or_default().push(path.clone());
    }
    let covered = BTreeSet::from_iter(to_restore.iter().map(|(path, _)| path));
    let to_undo = Vec::from_iter(paths.iter().filter(|path| !covered.contains(path)).cloned());

    let mut advice = vec!["A snapshot has it.".to_owned()];
    if !to_undo.is_empty() {
        advice[0] += &format!(" To bring it back: {}", advice::undo(job, &to_undo, reader));
    }
    if !by_time.is_empty() {
        advice.push(COVERED.to_owned());
        let restores = by_time
            .iter()
            .map(|(&at, paths)| advice::restore(job, at, paths, reader));
        advice.extend(restores.take(MOST_RESTORES));
    }
    let is_file = |path: &&String| from_git.iter().all(|(name, _)| name != *path);
    let files = Vec::from_iter(paths.iter().filter(is_file));
    let loss = match (from_git.is_empty(), files.is_empty()) {
        (true, _) => "These files had content that was not committed, and it is gone from them",
        (false, true) => "This is gone from git",
        (false, false) => "This is gone from git, and from these files what git doesn't have",
    };
    let items = from_git.iter().map(|(_, words)| words).chain(files);
    let fact = Fact::new(Rank::Alarm, "Lost work", loss).listing(&Vec::from_iter(items))?;
    Some(
        fact.advising(advice.join("\n"))
            .in_short(lost_in_short(paths)),
    )
}

pub(super) fn lost_in_short(paths: &[String]) -> String {
    format!("LOST WORK: {}", in_a_row(paths.iter().map(String::as_str)))
}

/// What it means for lost work that the last snapshots which hold it are removed.
pub(crate) fn lost_for_good(paths: &[String], is_done: bool) -> Option<String> {
    let heading = if is_done {
        "That was the last copy of this lost work, which is now gone for good"
    } else {
        "That is the last copy of this lost work, which is then gone for good"
    };
    (!paths.is_empty()).then(|| list(heading, paths))
}

/// The log has more than callers are promised. docs/files.md describes the fields.
impl Serialize for Files {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[skip_serializing_none]
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Documented<'a> {
            changes: Vec<DocumentedChange<'a>>,
            lost_work: &'a [String],
            unprotected: &'a [String],
            head: Option<&'a HeadMove>,
            omitted: Option<BTreeMap<&'static str, usize>>,
        }
        #[derive(Serialize)]
        struct DocumentedChange<'a> {
            path: &'a str,
            change: ChangeKind,
            by: Author,
        }

        let work = &self.work;
        let changes = work.changes.iter().map(|change| DocumentedChange {
            path: &change.path,
            change: change.change,
            by: change.by,
        });
        let omitted = |rest: Unlisted| {
            BTreeMap::from([
                ("changes", rest.changes),
                ("changedFiles", rest.changed_files),
            ])
        };
        let documented = Documented {
            changes: changes.collect(),
            lost_work: &work.lost_work,
            unprotected: &work.unprotected,
            head: work.head.as_ref(),
            omitted: work.unlisted.map(omitted),
        };
        documented.serialize(serializer)
    }
}
