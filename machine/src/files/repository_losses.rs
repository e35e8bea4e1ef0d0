//! Tells the loss of a repository's history from ordinary work with git, and puts it into words.

use serde::{Deserialize, Serialize};

use super::{Action, Condition, Loss, Ruled};
use crate::text::one_line;

/// The most settings that a warning names.
const MOST_KEYS: usize = 8;

/// What the agent's edits have taken from a repository, be it harmless.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GitDamage {
    /// See [`GitEdit::name`](super::GitEdit::name).
    pub name: String,
    /// See [`GitEdit::subject`](super::GitEdit::subject).
    pub subject: String,
    /// What is gone.
    pub harm: GitHarm,
}

/// What is gone. Text is counted as for [`Harm`](super::Harm).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "the variants' comments say it")]
pub enum GitHarm {
    /// The repository is only this much `now`. It had so many `commits`, if git could count them.
    Whole {
        now: Condition,
        commits: Option<usize>,
    },
    /// So many of a ref's commits are `unreachable`. Those that are `unmatched` have no successor,
    /// such as a rebase or an amend makes.
    Commits {
        unreachable: usize,
        unmatched: usize,
    },
    /// A tag is gone, or names something else.
    Tag,
    /// A stash was dropped. Of the `total` of its changes, so much is `gone`.
    Stash {
        message: String,
        total: usize,
        gone: usize,
    },
    /// The same for a file's staged content.
    Staged { total: usize, gone: usize },
    /// A hook or a file of settings has changed, in these `keys` if it has any.
    Settings { keys: Vec<String> },
}

pub(super) fn judge(damage: &[GitDamage]) -> Vec<Ruled> {
    damage.iter().filter_map(rule_on).collect()
}

fn rule_on(damage: &GitDamage) -> Option<Ruled> {
    let subject = &damage.subject;
    let (words, rule) = match damage.harm {
        GitHarm::Whole { now, commits } => {
            let size = commits.filter(|&commits| commits > 0);
            let size = size.map(|commits| format!(", with {}", count_commits(commits)));
            let (size, fate) = (size.unwrap_or_default(), fate(now));
            (format!("{subject}{size}: {fate}"), "lost.repository")
        }
        GitHarm::Commits {
            unreachable,
            unmatched: 1..,
        } => {
            let commits = count_commits(unreachable);
            let verb = if unreachable == 1 { "is" } else { "are" };
            let words = format!("{subject}, with {commits} that {verb} nowhere else");
            (words, "lost.commits")
        }
        GitHarm::Tag => (subject.clone(), "lost.tag"),
        GitHarm::Stash {
            ref message,
            total,
            gone,
        } if 2 * gone > total => {
            let words = format!("{subject} \"{}\"", one_line(message, 100));
            (words, "lost.stash")
        }
        GitHarm::Staged { total, gone } if 2 * gone > total => (subject.clone(), "lost.staged"),
        GitHarm::Settings { ref keys } => {
            return Some((Action::Warn(changed(subject, keys)), "repository.settings"));
        }
        _ => return None,
    };
    let loss = Loss {
        path: damage.name.clone(),
        restore_at: None,
        words: Some(words),
    };
    Some((Action::Lost(loss), rule))
}

fn count_commits(number: usize) -> String {
    let ending = if number == 1 { "" } else { "s" };
    format!("{number} commit{ending}")
}

fn fate(now: Condition) -> &'static str {
    match now {
        Condition::Gone | Condition::Unlinked => "it is gone",
        Condition::Broken => "git can't read it any more",
        Condition::Blank | Condition::Sound => "an empty one is in its place",
    }
}

fn changed(file: &str, keys: &[String]) -> String {
    let mut named = Vec::from_iter(keys.iter().take(MOST_KEYS).map(|key| one_line(key, 80)));
    if keys.len() > MOST_KEYS {
        named.push(format!("and {} more", keys.len() - MOST_KEYS));
    }
    let keys = match named.as_slice() {
        [] => String::new(),
        named => format!(" ({})", named.join(", ")),
    };
    format!(
        "{}{keys} changed while a command may have been running. git's settings and hooks can \
         run programs, so look at it before you use git here.",
        one_line(file, 300)
    )
}
