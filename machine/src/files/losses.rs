//! Tells the loss of the user's work from an ordinary change. An alarm that is often false is worse
//! than none, so only what a person would call lost counts.

use serde::{Deserialize, Serialize};

use super::{Action, GitDamage, History, Ruled, Work, list};
use crate::Millis;
use crate::text::one_line;

/// The most files that are warned of one by one.
const MOST_WARNINGS: usize = 5;

/// What the host has measured.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Findings {
    /// The work, with nothing in it counted as lost yet.
    pub work: Box<Work>,
    /// What the agent's edits have removed that was in no commit.
    pub damage: Vec<Damage>,
    /// What they have taken from the repositories.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub git_damage: Vec<GitDamage>,
}

/// What one file has lost, be it little.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Damage {
    /// The file.
    pub path: String,
    /// What is gone from it.
    pub harm: Harm,
    /// The number of the last snapshot that has it.
    pub held_in: u32,
    /// Whether new text that may be the user's stands in its place, which an undo would remove.
    pub is_covered: bool,
}

/// What is gone. Text is counted in pairs of words, so that its layout makes no difference.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "the variants' comments say it")]
pub enum Harm {
    /// So much of the user's `uncommitted` text is now nowhere in the Target.
    Text { uncommitted: usize, gone: usize },
    /// The file is back at its commit, and the user's change to it can't be counted as text.
    Reverted,
    /// An uncommitted binary file has shrunk from one size to another. A deleted one has none.
    Binary { before: u64, after: u64 },
    /// The path is an ignored folder, which has lost too many files to name.
    Folder,
    /// An ignored file has lost a setting's value.
    Setting,
    /// So much of the text that was `saved` in commands' time was wiped in commands' time too.
    Passing { saved: usize, gone: usize },
}

/// A file, or a part of a repository, that is now only in a snapshot.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Loss {
    /// The file, or the name of that part.
    pub path: String,
    /// The time at which `restore` finds it, if an undo is not the way to bring it back.
    pub restore_at: Option<Millis>,
    /// For a part of a repository: what is lost, in plain words.
    pub words: Option<String>,
}

pub(super) fn judge(history: &History, findings: &Findings) -> Vec<Ruled> {
    let mut decisions = Vec::new();
    let mut warnings = 0;
    let mut lost_by_apply = Vec::new();
    for damage in &findings.damage {
        let held_in = history.snapshots().get(damage.held_in as usize);
        let at = held_in.map_or(Millis(0), |snapshot| *snapshot.time.end());
        let rule = match damage.harm {
            Harm::Text { uncommitted, gone } if 2 * gone > uncommitted => "lost.text",
            Harm::Reverted => "lost.reverted",
            Harm::Binary { before, after } if 2 * after < before => "lost.binary",
            Harm::Folder => "lost.folder",
            Harm::Setting => "lost.setting",
            Harm::Passing { .. } if history.start().is_copy || warnings == MOST_WARNINGS => {
                continue;
            }
            // It may as well have been the agent's own, so it raises no alarm.
            Harm::Passing { saved, gone } if 2 * gone > saved => {
                warnings += 1;
                let warning = came_and_went(history, &damage.path, at);
                decisions.push((Action::Warn(warning), "lost.maybe"));
                continue;
            }
            _ => continue,
        };
        if history.start().is_copy {
            lost_by_apply.push(&damage.path);
            continue;
        }
        let loss = Loss {
            path: damage.path.clone(),
            restore_at: damage.is_covered.then_some(at),
            words: None,
        };
        decisions.push((Action::Lost(loss), rule));
    }
    // Nothing is lost while it is only gone from a copy.
    if !lost_by_apply.is_empty() {
        let warning = list(
            "An apply would remove uncommitted content from",
            &lost_by_apply,
        );
        decisions.push((Action::Warn(warning), "lost.by_apply"));
    }
    decisions
}

fn came_and_went(history: &History, path: &str, at: Millis) -> String {
    format!(
        "Text came and went in {} while a command may have been running. If it was a save of the \
         user's, this finds it: pi-freebuff restore {} --at {} --to NEW_FOLDER",
        one_line(path, 300),
        history.start().job,
        at.as_argument(),
    )
}

impl Work {
    /// Adds a loss or a warning that the files machine has decided on.
    pub fn add(&mut self, action: &Action) {
        match action {
            Action::Lost(loss) => self.add_loss(loss),
            Action::Warn(warning) => self.warnings.push(warning.clone()),
            _ => {}
        }
    }

    fn add_loss(&mut self, loss: &Loss) {
        let path = &loss.path;
        let is_new = !self.lost_work.contains(path);
        // Several stashes share a name. So do a file and what was staged of it, and the file counts.
        let is_of_git = is_new || self.lost_from_git.iter().any(|(name, _)| name == path);
        if is_new {
            self.lost_work.push(path.clone());
            let restore = loss.restore_at.map(|at| (path.clone(), at));
            self.to_restore.extend(restore);
        }
        if is_of_git && let Some(words) = &loss.words {
            self.lost_from_git.push((path.clone(), words.clone()));
        }
    }
}
