//! Which edits an undo or an apply may take. An undo never removes text that may be the user's
//! without being told to.
//!
//! | A run of edits                         | An undo                                          |
//! |----------------------------------------|--------------------------------------------------|
//! | by a file tool                         | takes it                                         |
//! | by a command, which left no new text   | takes it                                         |
//! | by a command, with new text            | takes it only with `--all`, or if it is named    |
//! | by a command, with what nothing holds  | takes it only if it is named                     |
//! | by someone else                        | takes it only if it is named, and has no other   |
//! | in an ignored file that is still there | takes it only if it is named, or lost and `--all` |
//!
//! A database's side files have no say of their own. They go back to where the database goes. The
//! edits to a repository follow the same table.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::{Action, Author, Direction, Edit, History, Presence, Ruled, Run};

/// An undo or an apply that a caller has asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    /// Which of the two it is.
    pub direction: Direction,
    /// Whether the caller wants the edits taken too that may be the user's.
    pub takes_all: bool,
    /// The edited files and folders among the caller's paths.
    pub candidates: Vec<Candidate>,
}

/// What the host knows of one of those.
#[serde_with::apply(
    bool => #[serde(default, skip_serializing_if = "std::ops::Not::not")],
    Vec => #[serde(default, skip_serializing_if = "Vec::is_empty")],
)]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Candidate {
    /// Its path.
    pub path: String,
    /// Whether the caller named it, and not only a folder around it.
    pub is_named: bool,
    /// Whether it is an ignored file that the job has left in place.
    pub is_ignored: bool,
    /// For an undo: what each of its runs of commands' edits has left, in order.
    pub remains: Vec<Remains>,
    /// If it is a database: its side files that have edits, be they among the caller's paths or not.
    pub side_files: Vec<String>,
}

/// What a run of commands' edits has left in a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Remains {
    /// No text that it did not have before: it is gone or empty, or only has another mode.
    Nothing,
    /// The text of the commit that the job began on.
    Committed,
    /// The text of another file, as after a move.
    Duplicate,
    /// Text that is nowhere else.
    NewText,
    /// What may have come out of a folder that no snapshot holds.
    Unheld,
}

/// Why the edits that were chosen in a file can't be taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hindrance {
    /// An edit that stays has changed the same lines, or removed one that they brought back.
    Entangled,
    /// The file that it is a duplicate of won't be there afterwards.
    LastCopy,
    /// It is ignored, and has changed since or can't be replaced.
    IgnoredAndBusy,
}

/// Why edits stay in a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// They may be the user's.
    Unsure,
    /// All of the file's edits are someone else's.
    NotTheAgents,
    /// They are someone else's, beside the agent's own.
    BesideTheAgents,
    /// Someone else has built on what a command did.
    BuiltOn,
    /// git ignores the file.
    Ignored,
    /// The file may have come out of a folder that no snapshot holds.
    Unheld,
    /// Someone else has changed the very lines that a file tool wrote. Nothing may be written.
    Conflict,
}

/// Consecutive edits of one file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span {
    /// The file.
    pub path: String,
    /// The numbers of the snapshots that showed them.
    pub snapshots: RangeInclusive<u32>,
}

/// What has been decided for one request.
pub struct Choice {
    /// The request's direction.
    pub direction: Direction,
    /// For each path, the numbers of the snapshots whose edits are taken.
    pub taken: BTreeMap<String, BTreeSet<u32>>,
    /// The paths in which edits stay, by the reason.
    pub spared: BTreeMap<Reason, BTreeSet<String>>,
}

impl Default for Choice {
    fn default() -> Self {
        Self::new(Direction::Undo)
    }
}

impl Choice {
    pub(super) fn new(direction: Direction) -> Self {
        Self {
            direction,
            taken: BTreeMap::new(),
            spared: BTreeMap::new(),
        }
    }

    /// The paths in which edits stay for this reason.
    pub fn spared_as(&self, reason: Reason) -> impl Iterator<Item = &String> {
        self.spared.get(&reason).into_iter().flatten()
    }

    /// Whether `path` is one of those.
    pub fn is_spared(&self, path: &str, reason: Reason) -> bool {
        let spared = self.spared.get(&reason);
        spared.is_some_and(|spared| spared.contains(path))
    }

    pub(super) fn apply(&mut self, action: &Action) {
        match action {
            Action::Take(spans) => {
                for Span { path, snapshots } in spans.iter().cloned() {
                    self.taken.entry(path).or_default().extend(snapshots);
                }
            }
            Action::Withdraw(paths) => {
                for path in paths {
                    self.taken.remove(path);
                }
            }
            Action::Spare(reason, paths) => {
                let spared = self.spared.entry(*reason).or_default();
                spared.extend(paths.iter().cloned());
            }
            _ => {}
        }
    }
}

/// What becomes of one run, and by which rule. It is taken unless there is a reason to spare it.
type Ruling = (Option<Reason>, &'static str);

pub(super) fn choose(history: &History, request: &Request) -> Vec<Ruled> {
    // An apply never takes back what an undo did to a repository.
    let files = history.all_edits();
    let files = files.filter(|(path, _)| !history.repositories().has(path));
    let mut edits = files.flat_map(|(_, edits)| edits);
    let chooser = Chooser {
        history,
        request,
        was_undone: edits.any(|edit| edit.presence != Presence::In),
    };

    let mut groups = BTreeMap::<Ruling, Vec<Span>>::new();
    // A database's name comes before those of its side files.
    let mut following = BTreeSet::new();
    for candidate in &request.candidates {
        if following.contains(&candidate.path) {
            continue;
        }
        let mut first_taken = None;
        for (ruling, span) in chooser.rule_on_runs(candidate) {
            if ruling.0.is_none() {
                first_taken.get_or_insert(*span.snapshots.start());
            }
            groups.entry(ruling).or_default().push(span);
        }
        if let Some(first) = first_taken {
            for side in &candidate.side_files {
                following.insert(side);
                if let Some(span) = side_edits(history, &candidate.path, first, side) {
                    groups
                        .entry((None, "take.with_database"))
                        .or_default()
                        .push(span);
                }
            }
        }
    }

    let decide = |((spared, rule), spans): (Ruling, Vec<Span>)| {
        let Some(reason) = spared else {
            return (Action::Take(spans), rule);
        };
        let mut paths: Vec<_> = spans.into_iter().map(|span| span.path).collect();
        paths.dedup();
        (Action::Spare(reason, paths), rule)
    };
    groups.into_iter().map(decide).collect()
}

/// The edits of a side file that go with those of its database from the snapshot `first` on. These
/// are all since then, whoever made them, and the agent's that led up to them.
fn side_edits(history: &History, database: &str, first: u32, side: &str) -> Option<Span> {
    let of_database = history.edits(database).iter().map(|edit| edit.snapshot);
    let last_kept = of_database.filter(|&snapshot| snapshot < first).max();
    let goes_with_it = |edit: &&Edit| {
        edit.snapshot >= first
            || (edit.by != Some(Author::Other) && Some(edit.snapshot) > last_kept)
    };
    let edits = history.edits(side);
    let oldest = edits.iter().rev().take_while(goes_with_it).last()?;
    Some(Span {
        path: side.to_owned(),
        snapshots: oldest.snapshot..=edits.last()?.snapshot,
    })
}

struct Chooser<'a> {
    history: &'a History,
    request: &'a Request,
    /// Whether an undo has taken any of the job's edits, and they are not back.
    was_undone: bool,
}

impl Chooser<'_> {
    fn rule_on_runs(&self, file: &Candidate) -> impl Iterator<Item = (Ruling, Span)> {
        let mut remains = file.remains.iter().copied();
        self.history.runs(&file.path).filter_map(move |run| {
            let remains = match run.by {
                Author::Command => remains.next(),
                _ => None,
            };
            let span = Span {
                path: file.path.clone(),
                snapshots: run.snapshots(),
            };
            Some((self.rule_on(file, &run, remains)?, span))
        })
    }

    /// There is no ruling on a run that an apply has no business with.
    fn rule_on(&self, file: &Candidate, run: &Run<'_>, remains: Option<Remains>) -> Option<Ruling> {
        let is_all = |presence| run.edits.iter().all(|edit| edit.presence == presence);
        Some(match self.request.direction {
            _ if self.history.start().is_copy && self.is_left_by_check(file, run) => return None,
            _ if self.history.start().is_copy => (None, "take.copy"),
            Direction::Undo if is_all(Presence::Out) => (None, "take.again"),
            Direction::Apply if !is_all(Presence::In) => (None, "take.back"),
            Direction::Apply if self.was_undone => return None,
            _ if run.by == Author::Other => self.rule_on_others(file),
            // The work may have been removed by other means than an undo.
            Direction::Apply => (None, "take.work"),
            Direction::Undo => self.rule_on_agents(file, remains, run.by),
        })
    }

    /// Whether the check made these edits, and the agent has built none of its own on them.
    fn is_left_by_check(&self, file: &Candidate, run: &Run<'_>) -> bool {
        let edits = self.history.edits(&file.path).iter();
        let mut since = edits.filter(|edit| edit.snapshot >= *run.snapshots().start());
        since.all(Edit::is_by_check)
    }

    fn rule_on_others(&self, file: &Candidate) -> Ruling {
        if self.history.author(&file.path) != Author::Other {
            (Some(Reason::BesideTheAgents), "spare.other")
        } else if file.is_named {
            (None, "take.named")
        } else {
            (Some(Reason::NotTheAgents), "spare.other")
        }
    }

    fn rule_on_agents(&self, file: &Candidate, remains: Option<Remains>, by: Author) -> Ruling {
        let takes_all = self.request.takes_all;
        let is_lost =
            || (self.history.work()).is_some_and(|work| work.lost_work.contains(&file.path));
        match remains {
            _ if file.is_named => (None, "take.named"),
            _ if file.is_ignored && !(takes_all && is_lost()) => {
                (Some(Reason::Ignored), "spare.ignored")
            }
            _ if by != Author::Command => (None, "take.tool"),
            Some(Remains::Unheld) => (Some(Reason::Unheld), "spare.unheld"),
            Some(Remains::Nothing) => (None, "take.no_text"),
            Some(Remains::Committed) => (None, "take.committed"),
            Some(Remains::Duplicate) => (None, "take.duplicate"),
            Some(Remains::NewText) | None if takes_all => (None, "take.all"),
            Some(Remains::NewText) | None => (Some(Reason::Unsure), "spare.unsure"),
        }
    }
}

/// Takes back the choice for each of these files, and says what becomes of it.
pub(super) fn withdraw(history: &History, files: &[(String, Hindrance)]) -> Vec<Ruled> {
    let is_unsure = |path| history.choice().is_spared(path, Reason::Unsure);
    let mut groups = BTreeMap::<_, Vec<String>>::new();
    for (path, hindrance) in files {
        let ruling = match hindrance {
            Hindrance::LastCopy => (Reason::Unsure, "spare.last_copy"),
            Hindrance::IgnoredAndBusy => (Reason::Ignored, "spare.ignored"),
            // As after a formatter: with the command's edits, the tool's would come out too.
            Hindrance::Entangled if is_unsure(path) => (Reason::Unsure, "spare.under_command"),
            Hindrance::Entangled if history.author(path) == Author::Command => {
                (Reason::BuiltOn, "spare.built_on")
            }
            Hindrance::Entangled => (Reason::Conflict, "spare.conflict"),
        };
        groups.entry(ruling).or_default().push(path.clone());
    }

    let decide = |((reason, rule), paths): ((Reason, &'static str), Vec<String>)| {
        [
            (Action::Withdraw(paths.clone()), rule),
            (Action::Spare(reason, paths), rule),
        ]
    };
    groups.into_iter().flat_map(decide).collect()
}
