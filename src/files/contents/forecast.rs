//! Tells how much letting go would free, by changing a copy of the counts that it touches.

use std::collections::hash_map::{Entry, HashMap};

use indicatif::ProgressBar;
use machine::JobId;

use super::parts::{Kind, Part};
use super::{Access, Contents, Hash, Keep, Transaction};
use crate::files::Result;

impl Contents {
    /// The stored bytes that each job would free, after those before it, by keeping only its
    /// [`Keep`]. With none, it is pruned.
    pub(crate) fn forecast<'a>(
        &mut self,
        jobs: impl IntoIterator<Item = (&'a JobId, Option<&'a Keep>)>,
        progress: &ProgressBar,
    ) -> Result<Vec<u64>> {
        self.count(progress)?;
        let mut forecast = Forecast::default();
        let mut freed = Vec::new();
        for (job, keep) in jobs {
            let exchange = self.reading()?.plan_exchange(job, keep)?;
            // These are taken from the end, so nothing that stays is ever seen unused.
            let dropped = exchange
                .dropped
                .into_iter()
                .map(|part| (part, Use::Dropped));
            let added = exchange.added.into_iter().map(|part| (part, Use::Added));
            forecast.pending.extend(dropped.chain(added));
            self.in_turns(Access::Read, |transaction| {
                progress.inc(1);
                forecast.step(transaction)
            })?;
            freed.push(std::mem::take(&mut forecast.freed));
        }
        Ok(freed)
    }
}

#[derive(Clone, Copy)]
enum Use {
    Added,
    Dropped,
}

#[derive(Default)]
struct Forecast {
    counts: HashMap<Hash, Counts>,
    pending: Vec<(Part, Use)>,
    freed: u64,
}

/// How often one hash is used, by its kinds' numbers.
type Counts = [u32; Kind::Piece as usize + 1];

impl Forecast {
    fn step(&mut self, transaction: &Transaction<'_>) -> Result<Option<u64>> {
        let Some((part, change)) = self.pending.pop() else {
            return Ok(None);
        };
        let counts = match self.counts.entry(part.hash) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => unknown.insert(stored_counts(transaction, &part.hash)?),
        };
        let count = &mut counts[part.kind as usize];
        let was_used = *count > 0;
        *count = match change {
            Use::Added => *count + 1,
            Use::Dropped => count.saturating_sub(1),
        };
        if was_used == (*count > 0) {
            return Ok(Some(0));
        }

        if *counts == Counts::default() {
            let size = "SELECT octet_length(data) FROM pieces WHERE hash = ?";
            if let Some((size,)) = transaction.rows::<(u64,)>(size, [part.hash])?.pop() {
                self.freed += size;
            }
        }
        let children = transaction.children(part)?.into_iter().flatten();
        self.pending.extend(children.map(|child| (child, change)));
        Ok(Some(0))
    }
}

fn stored_counts(transaction: &Transaction<'_>, hash: &Hash) -> Result<Counts> {
    let mut counts = Counts::default();
    let select = "SELECT kind, count FROM uses WHERE hash = ?";
    for (kind, count) in transaction.rows::<(Kind, u32)>(select, [hash])? {
        counts[kind as usize] = count;
    }
    Ok(counts)
}
