//! A file without some edits and with them, for one job and along a chain.

use store::Job;

use crate::files::copy::Relocation;
use crate::files::{Error, Merged, Node, Transaction, merge_nodes};

/// Each is a file or a link, or else none.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Sides {
    pub(super) without: Option<Node>,
    pub(super) with: Option<Node>,
}

impl Sides {
    /// The same for `job`'s Target, which must get no path of its copy.
    pub(super) fn for_target(
        self,
        transaction: &Transaction<'_>,
        job: &Job,
    ) -> Result<Self, Error> {
        let Some(copy) = job.copy() else {
            return Ok(self);
        };
        let relocation = Relocation::new(job.target(), copy);
        Ok(Self {
            without: relocation.back(transaction, self.without)?,
            with: relocation.back(transaction, self.with)?,
        })
    }

    /// These edits and those of an `earlier` job as one. There are none if somebody has changed the
    /// same lines in between. In one copy, the later job has built on all that was there.
    pub(super) fn after(
        self,
        transaction: &Transaction<'_>,
        earlier: Self,
        is_one_copy: bool,
    ) -> Result<Option<Self>, Error> {
        let without = if is_one_copy {
            earlier.without
        } else {
            match merge_nodes(transaction, earlier.with, earlier.without, self.without)? {
                Merged::Clean(lifted) => lifted,
                Merged::Conflict { .. } => return Ok(None),
            }
        };
        Ok(Some(Self { without, ..self }))
    }
}
