//! What a result says of the files, for Tasks and Workers alike. Lost work is worded only here.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use machine::files::{Author, Change, ChangeKind, HeadMove, Work, list};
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

/// What became of the files, as snapshots have shown it. docs/files.md describes the fields.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Files {
    #[serde(serialize_with = "documented_fields")]
    changes: Vec<Change>,
    lost_work: Vec<String>,
    #[serde(skip)]
    to_restore: Vec<(String, Millis)>,
    #[serde(skip)]
    lost_from_git: Vec<(String, String)>,
    unprotected: Vec<String>,
    head: Option<HeadMove>,
    /// The private copy that the files are in.
    #[serde(skip)]
    copy: Option<PathBuf>,
}

impl Files {
    pub(crate) fn new(work: &Work, copy: Option<&Path>) -> Self {
        let mut changes = work.changes.clone();
        // In a copy, the only other author is the check.
        changes.retain(|change| copy.is_none() || change.by != Author::Other);
        Self {
            changes,
            lost_work: work.lost_work.clone(),
            to_restore: work.to_restore.clone(),
            lost_from_git: work.lost_from_git.clone(),
            unprotected: work.unprotected.clone(),
            head: work.head.clone(),
            copy: copy.map(Path::to_owned),
        }
    }

    pub(super) fn facts(&self, job: &JobId, reader: Reader) -> Vec<Fact> {
        let beyond_reach = match self.copy {
            Some(_) => "Changed in the copy, and an apply leaves them there",
            None => "Changed or gone, and no undo can bring them back",
        };
        let facts = [
            lost_work(
                job,
                &self.lost_work,
                &self.to_restore,
                &self.lost_from_git,
                reader,
            ),
            Some(self.changes_fact()),
            Fact::new(Rank::Warning, "No undo", beyond_reach).listing(&self.unprotected),
            (self.head.as_ref())
                .map(|head| Fact::new(Rank::Outcome, "HEAD", format!("moved {head}"))),
        ];
        facts.into_iter().flatten().collect()
    }

    pub(super) fn changes_fact(&self) -> Fact {
        let fact = |text| Fact::new(Rank::Outcome, CHANGES, text);
        let Some(listed) = fact("").listing(&self.changes) else {
            let none = match self.unprotected.is_empty() {
                true => "No files changed.",
                false => "No file that a snapshot holds has changed.",
            };
            return fact(none).in_short(none.to_owned());
        };
        let place = self.copy.as_ref().map_or("", |_| ", in its copy");
        let paths = in_a_row(self.changes.iter().map(|change| change.path.as_str()));
        listed.in_short(format!("Changed {}{place}: {paths}", self.size()))
    }

    pub(super) fn has_changes(&self) -> bool {
        !self.changes.is_empty()
    }

    pub(super) fn has_own_changes(&self) -> bool {
        self.changes.iter().any(|change| change.by != Author::Other)
    }

    /// A few words for a table, such as `LOST applied 2 files +10 -3`.
    pub(super) fn totals(&self, state: Option<WorkState>) -> String {
        let lost = if self.lost_work.is_empty() {
            ""
        } else {
            "LOST "
        };
        let state = state.map(|state| format!("{state} ")).unwrap_or_default();
        format!("{lost}{state}{}", self.size())
    }

    fn size(&self) -> String {
        let lines = || self.changes.iter().filter_map(|change| change.lines);
        let added: u64 = lines().map(|(added, _)| u64::from(added)).sum();
        let removed: u64 = lines().map(|(_, removed)| u64::from(removed)).sum();
        format!("{} +{added} -{removed}", count(self.changes.len(), "file"))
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
    let mut to_undo = paths.to_vec();
    to_undo.retain(|path| to_restore.iter().all(|(covered, _)| covered != path));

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

/// The log has more of a change than callers are promised.
fn documented_fields<S: Serializer>(changes: &[Change], serializer: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Documented<'a> {
        path: &'a str,
        change: ChangeKind,
        by: Author,
    }

    serializer.collect_seq(changes.iter().map(|change| Documented {
        path: &change.path,
        change: change.change,
        by: change.by,
    }))
}
