//! What an undo or an apply has done, and what a patch leaves out, as text.

use std::fmt;

use machine::files::list;
use store::Direction;

use crate::jobs::{Applied, Diff};
use crate::text::count;

/// The changed files that a patch does not show, and why.
pub(crate) fn omissions(diff: &Diff) -> Vec<String> {
    let unshown = "Not shown, as git ignores them or no snapshot holds them";
    let left_alone = "Left out, as someone else changed them. Name one to see it";
    let kinds = [(unshown, &*diff.unshown()), (left_alone, diff.left_alone())];
    let kinds = kinds.iter().filter(|(_, paths)| !paths.is_empty());
    kinds.map(|(why, paths)| list(why, paths)).collect()
}

impl fmt::Display for Applied {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let job = self.job.with_noun();
        if self.files.is_empty() {
            let direction = self.direction;
            write!(
                f,
                "Nothing to {direction}: no file needs a change for {job}."
            )?;
        } else {
            let verb = match (self.direction, self.is_dry_run) {
                (Direction::Undo, false) => "Undid",
                (Direction::Undo, true) => "Would undo",
                (Direction::Apply, false) => "Applied",
                (Direction::Apply, true) => "Would apply",
            };
            let heading = format!("{verb} {job} in {}", count(self.files.len(), "file"));
            f.write_str(&list(&heading, &self.files))?;
        }
        let lists = [
            ("Merged, with the later edits kept", &self.merged),
            (
                "Left alone, as someone else changed them. Name one to include it",
                &self.left_alone,
            ),
            (
                "Left as they are, as no snapshot holds them",
                &self.unprotected,
            ),
            (
                "HEAD has moved, and was left alone. This moves it without touching a file",
                &self.git_commands,
            ),
        ];
        for (heading, items) in lists {
            if !items.is_empty() {
                write!(f, "\n{}", list(heading, items))?;
            }
        }
        if let Some(at) = &self.restore_at {
            let command = format!("pi-freebuff restore {} --at {at} --to NEW_FOLDER", self.job);
            write!(f, "\nThe files as they were until now: {command}")?;
        }
        Ok(())
    }
}
