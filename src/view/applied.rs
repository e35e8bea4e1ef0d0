//! What an undo or an apply has done, and what a patch leaves out, as text.

use std::collections::BTreeMap;

use machine::JobId;
use machine::files::{Direction, Reason, list};
use machine::text::{label, one_line};
use serde::Serialize;
use store::Job;

use super::advice::{self, Reader};
use crate::jobs::{Applied, Diff, Doubt, LeftAlone};
use crate::text::count;

const UNSURE: &str = "These changed while a command may have been running, so the new text in them \
                      may be the user's";

const CONFLICTS: &str = "CONFLICTS. Resolve the markers in these files. `ours` is what was there, and \
                         `theirs` is the agent's";

const INCOMPLETE: &str = "Too large to keep whole on another drive. `git fetch --all --refetch` \
                          gets the pushed commits again, for";

/// What a reader of a patch must know besides: the changed files that it does not show and why, and
/// those whose edits may not be the agent's.
pub(crate) fn omissions(diff: &Diff) -> Vec<String> {
    let kinds = [
        (
            "Not shown, as git ignores them, they hold a secret, or no snapshot holds them",
            diff.unshown(),
        ),
        (
            "Changed while a command may have been running, perhaps by the user",
            diff.doubtful(),
        ),
    ];
    let kinds = kinds.iter().filter(|(_, paths)| !paths.is_empty());
    let notes = kinds.map(|(why, paths)| list(why, paths));
    notes.chain(scope(diff)).collect()
}

/// Whose edits a diff has, and whose it leaves out.
pub(crate) fn scope(diff: &Diff) -> Vec<String> {
    let mut notes = Vec::new();
    if !diff.left_out.is_empty() {
        let heading = "Left out, as someone else changed them. `diff` shows one that is named";
        notes.push(list(heading, &diff.left_out));
    }
    if !diff.chain.is_empty() {
        notes.push(list(
            "This is the work of these Tasks together",
            &diff.chain,
        ));
    }
    if let Some(latest) = diff.follow_ups.last() {
        let heading = "Not shown: what these later follow-ups changed";
        let all = format!("For all of it: pi-freebuff diff --chain {latest}");
        notes.push(format!("{}\n{all}", list(heading, &diff.follow_ups)));
    }
    notes
}

/// What stands in place of an empty patch.
pub(crate) fn no_files(job: &Job) -> String {
    match job.has_edited_repository {
        true => format!("{job} changed the repository, and no files."),
        false => format!("{job} changed no files."),
    }
}

/// A renamed file, in JSON.
#[derive(Serialize)]
pub(crate) struct Rename<'a> {
    from: &'a str,
    to: &'a str,
}

pub(crate) fn renames(diff: &Diff) -> Vec<Rename<'_>> {
    let renames = diff.files.iter().filter_map(|file| {
        Some(Rename {
            from: file.renamed_from()?,
            to: &file.change.path,
        })
    });
    renames.collect()
}

/// A job, or else the `chain` that it is taken together with.
pub(super) fn subject(job: &JobId, chain: &[JobId]) -> String {
    match chain {
        [first, later @ ..] => format!(
            "{} with {}",
            first.with_noun(),
            count(later.len(), "follow-up")
        ),
        [] => job.with_noun(),
    }
}

impl Applied {
    pub(crate) fn text(&self, reader: Reader) -> String {
        let mut parts = vec![self.headline()];
        let mut add = |heading: &str, items: &[String]| {
            if !items.is_empty() {
                parts.push(list(heading, items));
            }
        };
        let [brought, kept] = match self.is_dry_run {
            false => [
                "Put back as it was",
                "Kept under a new name, as the old place is taken",
            ],
            true => [
                "Would put back as it was",
                "Would keep under a new name, as the old place is taken",
            ],
        };
        add(brought, &Vec::from_iter(self.repository.values().cloned()));
        let renamed = |(name, what)| format!("{name}: {what}");
        add(kept, &Vec::from_iter(self.kept_as.iter().map(renamed)));
        add(INCOMPLETE, &self.incomplete);
        add("Merged, with the other edits kept", &self.merged);
        add(CONFLICTS, &self.conflicts);
        for (heading, items) in self.left_alone_lists() {
            add(&heading, &items);
        }
        add(
            "Left as they are, as no snapshot holds them",
            &self.unprotected,
        );
        add(
            "HEAD has moved, and was left alone. This moves it without touching a file",
            &self.git_commands,
        );

        let original = if self.is_original { " --original" } else { "" };
        if !self.unsure.is_empty() {
            parts.push(self.doubts_text(&format!("NOT UNDONE. {UNSURE}"), false));
            let paths = self.is_partial.then_some(&self.unsure[..]);
            let chain = if self.is_chain { " --chain" } else { "" };
            parts.push(advice::undo_unsure(
                &self.job,
                &format!("{chain}{original}"),
                paths,
                reader,
            ));
        }
        if let Some(at) = self.restore_at {
            let command =
                advice::restore(self.chain.last().unwrap_or(&self.job), at.0, &[], reader);
            parts.push(format!(
                "These files as they were until now: {command}{original}"
            ));
        }
        parts.extend(self.kept.iter().map(|kept| kept.text(&self.job, reader)));
        parts.join("\n")
    }

    /// What a person is told before they say whether the unsure edits are undone too.
    pub(crate) fn question_facts(&self) -> String {
        let target = label(self.target.display());
        let doubts = self.doubts_text(&UNSURE.replace("the user's", "yours"), true);
        format!("Undo of {} in {target}.\n{doubts}", self.job.with_noun())
    }

    /// What is left alone, under a heading for each reason. A crowd of files takes one line.
    fn left_alone_lists(&self) -> BTreeMap<String, Vec<String>> {
        let mut lists = BTreeMap::<_, Vec<_>>::new();
        let mut crowds = BTreeMap::<_, usize>::new();
        for (path, &why) in &self.left_alone {
            match self.crowded.get(path) {
                Some(folder) => *crowds.entry((heading_for(why), folder)).or_default() += 1,
                None => lists
                    .entry(heading_for(why))
                    .or_default()
                    .push(path.clone()),
            }
        }
        for ((heading, folder), files) in crowds {
            let line = format!("{} in {folder}", count(files, "file"));
            lists.entry(heading).or_default().push(line);
        }
        lists
    }

    fn headline(&self) -> String {
        let job = subject(&self.job, &self.chain);
        let target = label(self.target.display());
        let verb = match (self.direction, self.is_dry_run) {
            (Direction::Undo, false) => "Undid",
            (Direction::Undo, true) => "Would undo",
            (Direction::Apply, false) => "Applied",
            (Direction::Apply, true) => "Would apply",
        };
        let is_in_git = !self.repository.is_empty() || !self.kept_as.is_empty();
        if self.files.is_empty() && is_in_git {
            return format!("{verb} {job} in the repository of {target}.");
        }
        if self.files.is_empty() {
            let direction = self.direction;
            let other = if self.unsure.is_empty() {
                "no"
            } else {
                "no other"
            };
            return format!(
                "Nothing to {direction}: {other} file in {target} needs a change for {job}."
            );
        }
        let files = count(self.files.len(), "file");
        list(&format!("{verb} {job} in {files} of {target}"), &self.files)
    }

    fn doubts_text(&self, heading: &str, with_lines: bool) -> String {
        let mut lines = vec![format!("{heading}:")];
        for doubt in &self.doubts {
            lines.push(doubt_line(doubt));
            if with_lines {
                lines.extend(
                    doubt
                        .new_lines
                        .iter()
                        .map(|line| format!("  + {}", one_line(line, 100))),
                );
            }
        }
        if self.unsure.len() > self.doubts.len() {
            lines.push(format!(
                "and {} more",
                self.unsure.len() - self.doubts.len()
            ));
        }
        lines.join("\n  ")
    }
}

/// Such as ``modified a.txt (+2 -0), during `npm test` ``.
fn doubt_line(doubt: &Doubt) -> String {
    let change = one_line(&doubt.summary, 300);
    let commands = doubt
        .commands
        .iter()
        .map(|line| format!("`{}`", one_line(line, 80)));
    let commands: Vec<_> = commands.take(3).collect();
    if commands.is_empty() {
        change
    } else {
        format!("{change}, during {}", commands.join(" or "))
    }
}

fn heading_for(why: LeftAlone) -> String {
    let reason = match why {
        LeftAlone::Chosen(Reason::NotTheAgents) => {
            "someone else changed them. Name one to include it"
        }
        LeftAlone::Chosen(Reason::BesideTheAgents) => {
            return "Left in these files, beside the agent's: someone else's edits".to_owned();
        }
        LeftAlone::Chosen(Reason::Ignored) => "git ignores them. Name one to include it",
        LeftAlone::Chosen(Reason::Unheld) => {
            "they may have come out of a folder that no snapshot holds. Name one to include it"
        }
        LeftAlone::Chosen(Reason::BuiltOn | Reason::Conflict | Reason::Unsure) => {
            "someone else has changed the same lines"
        }
        LeftAlone::Unsafe(why) => &why.to_string(),
        LeftAlone::ChangedSince => "they have changed since",
        LeftAlone::NoRepository => "git can't use their repository. Undo its `.git` too",
        LeftAlone::SavedMeanwhile => "they were saved just now. Run this again for them",
    };
    format!("Left alone, as {reason}")
}
