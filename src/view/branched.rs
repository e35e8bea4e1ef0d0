//! What an apply to a branch has done, and what becomes of a copy, as text.

use machine::JobId;
use machine::files::list;
use machine::text::label;

use super::advice::{self, Reader};
use crate::jobs::Branched;
use crate::jobs::copies::Kept;
use crate::text::count;

impl Branched {
    pub(crate) fn text(&self, reader: Reader) -> String {
        let verb = if self.is_dry_run {
            "Would commit"
        } else {
            "Committed"
        };
        let mut headline = format!(
            "{verb} {} on the new branch {}",
            super::applied::subject(&self.job, &self.chain),
            label(&self.branch)
        );
        headline.extend(
            self.base
                .iter()
                .map(|base| format!(", from {}", base.short())),
        );
        if self.commits.len() > 1 {
            headline += &format!(", in {}", count(self.commits.len(), "commit"));
        }
        let mut parts = vec![match self.files.as_slice() {
            [] => headline + ".",
            files => list(&headline, files),
        }];
        let lists = [
            (
                "Changed while a command may have been running, perhaps by the user",
                &self.unsure,
            ),
            (
                "Not on the branch, as git ignores them or they are in a nested repository",
                &self.left_alone,
            ),
        ];
        let lists = lists.iter().filter(|(_, paths)| !paths.is_empty());
        parts.extend(lists.map(|(heading, paths)| list(heading, paths)));
        parts.push("The files, the index and HEAD are as they were.".to_owned());
        parts.extend(self.kept.iter().map(|kept| kept.text(&self.job, reader)));
        parts.join("\n")
    }
}

/// What `discard` says of the jobs whose copies it has deleted.
pub(crate) fn discarded(jobs: &[JobId]) -> String {
    let fetch = "Until it is pruned, an apply by its id can still fetch a job's files.";
    match jobs {
        [job] => format!(
            "Gave up {job}, and deleted the copy. Until it is pruned, `pi-freebuff apply {job}` can \
             still fetch its files."
        ),
        _ => format!(
            "{}\n{fetch}",
            list("Gave these up, and deleted their copies", jobs)
        ),
    }
}

impl Kept {
    pub(crate) fn text(&self, job: &JobId, reader: Reader) -> String {
        let heading = format!(
            "The copy stays in {}, as it alone has",
            label(self.copy.display())
        );
        let discard = advice::discard(job, reader);
        format!(
            "{}\nTo delete it: {discard}",
            list(&heading, &self.only_in_copy)
        )
    }
}
