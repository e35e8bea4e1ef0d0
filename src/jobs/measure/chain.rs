//! What the earlier Tasks of a follow-up's chain wrote. That text is not the user's to lose.

use std::collections::{BTreeMap, BTreeSet};

use machine::JobId;
use machine::files::Author;
use store::Log;

use crate::Error;
use crate::files::{Content, Transaction, Tree, TreePath};
use crate::jobs::chain::ancestors;

/// A file's content before one of those Tasks, and after it.
pub(super) type Rewrite = (Option<Content>, Option<Content>);

/// The files that their agents changed.
#[derive(Default)]
pub(super) struct Chain(BTreeMap<String, Vec<Rewrite>>);

impl Chain {
    pub(super) fn before(
        log: &Log,
        job: &JobId,
        transaction: &Transaction<'_>,
    ) -> Result<Self, Error> {
        let mut chain = Self::default();
        let Some(task) = log.job(job)?.and_then(|job| job.task().cloned()) else {
            return Ok(chain);
        };
        for earlier in ancestors(log, &task)? {
            let earlier = log.uncut(log.job_of(earlier)?)?;
            let Some(work) = earlier.work() else {
                continue;
            };
            let (first, last) = Tree::load_unshared(transaction, &work.first, &work.last)?;
            let changes = work.changes.iter();
            let own = changes.filter(|change| change.by != Author::Other);
            let own: BTreeSet<_> = own.map(|change| &*change.path).collect();
            for path in first.differences(&last) {
                // An ignored folder may stand for its files.
                let mut outwards = [path].into_iter().chain(path.parents());
                if outwards.any(|path| own.contains(&*path.to_str_lossy())) {
                    let rewrites = chain.0.entry(path.to_string()).or_default();
                    rewrites.push((first.content(path), last.content(path)));
                }
            }
        }
        Ok(chain)
    }

    pub(super) fn rewrites(&self, path: &TreePath) -> &[Rewrite] {
        self.0.get(&*path.to_str_lossy()).map_or(&[], Vec::as_slice)
    }
}
