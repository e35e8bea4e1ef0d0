//! Finds the pieces that are damaged, and the jobs that need them.

use std::collections::{BTreeMap, HashMap};
use std::iter;

use indicatif::ProgressBar;
use machine::JobId;
use rayon::prelude::*;

use super::parts::{Kind, Part, if_intact};
use super::transaction::checked;
use super::{Contents, Hash, Transaction};
use crate::files::Result;
use crate::files::snapshot::StampCache;

/// How many bytes one read takes, and one thread then checks.
const BATCH: usize = 2 << 20;

/// Whether each part that has been looked at is intact, with all that it needs.
type Findings = HashMap<Part, bool>;

/// Pieces as they are stored.
type Batch = Vec<(Hash, Vec<u8>)>;

impl Contents {
    /// Says of each job that has or had snapshots whether all that it still holds is intact.
    /// `progress` counts bytes.
    pub(crate) fn verify(&mut self, progress: &ProgressBar) -> Result<BTreeMap<JobId, bool>> {
        let reading = self.reading()?;
        let mut findings = reading.check_all_pieces(progress)?;
        let mut jobs = BTreeMap::new();
        for (holder,) in reading.rows::<(String,)>("SELECT holder FROM holders", [])? {
            let mut is_intact = reading.holds_are_intact(&holder, &mut findings)?;
            if !is_intact {
                // Something may only have been freed while it was looked at.
                findings.retain(|_, is_intact| *is_intact);
                is_intact = reading.holds_are_intact(&holder, &mut findings)?;
            }
            jobs.extend(holder.try_into().ok().map(|job| (job, is_intact)));
        }
        Ok(jobs)
    }

    /// Drops the pieces that are damaged, and the caches that vouch for them. A file that is still
    /// in its Target is then stored again by the next snapshot. The counts are made again too.
    pub(crate) fn drop_damaged(&mut self, progress: &ProgressBar) -> Result<()> {
        let findings = self.reading()?.check_all_pieces(progress)?;
        let transaction = self.writing()?;
        for (part, _) in findings.iter().filter(|(_, is_intact)| !**is_intact) {
            // Another process may have dropped it and stored it again meanwhile.
            if if_intact(transaction.get_piece(&part.hash))?.is_none() {
                transaction.execute("DELETE FROM pieces WHERE hash = ?", [part.hash])?;
            }
        }
        transaction.ask_for_recount()?;
        StampCache::remove_all(transaction.dir());
        transaction.commit()
    }
}

impl Transaction<'_> {
    /// Reads the pieces in the order of the file, and checks them on every core.
    fn check_all_pieces(&self, progress: &ProgressBar) -> Result<Findings> {
        let mut last_read = 0;
        let batches = iter::from_fn(|| {
            self.contents.lock.give_way();
            self.read_batch(&mut last_read).transpose()
        });
        let check = |(hash, data): (Hash, Vec<u8>)| {
            progress.inc(data.len() as u64);
            (Part::new(Kind::Piece, hash), checked(&hash, &data).is_ok())
        };
        let check_all = |batch: Batch| Vec::from_iter(batch.into_iter().map(check));
        let findings = batches.par_bridge().map(|batch| batch.map(check_all));
        let findings: Vec<_> = findings.collect::<Result<_>>()?;
        Ok(findings.into_iter().flatten().collect())
    }

    /// The pieces after the row `last_read`, which is moved on. There are none at the end.
    fn read_batch(&self, last_read: &mut i64) -> Result<Option<Batch>> {
        let select = "SELECT rowid, hash, CAST(data AS BLOB) FROM pieces
                      WHERE rowid > ? AND typeof(hash) = 'blob' AND length(hash) = 32 ORDER BY rowid";
        self.sql(|db| {
            let mut select = db.prepare_cached(select)?;
            let mut rows = select.query([*last_read])?;
            let mut batch = Batch::new();
            let mut bytes = 0;
            while bytes < BATCH
                && let Some(row) = rows.next()?
            {
                let (rowid, hash, data): (_, _, Vec<u8>) = row.try_into()?;
                *last_read = rowid;
                bytes += data.len();
                batch.push((hash, data));
            }
            Ok((!batch.is_empty()).then_some(batch))
        })
    }

    fn holds_are_intact(&self, holder: &str, findings: &mut Findings) -> Result<bool> {
        self.are_intact(self.holds_of(holder)?, findings)
    }

    fn are_intact(&self, parts: Vec<Part>, findings: &mut Findings) -> Result<bool> {
        for part in parts {
            if !self.is_intact(part, findings)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn is_intact(&self, part: Part, findings: &mut Findings) -> Result<bool> {
        if let Some(&is_intact) = findings.get(&part) {
            return Ok(is_intact);
        }
        self.contents.lock.give_way();
        let is_intact = if part.kind == Kind::Piece {
            // It is missing, or was stored since the others were checked.
            if_intact(self.get_piece(&part.hash))?.is_some()
        } else if let Some(children) = self.children(part)? {
            self.are_intact(children, findings)?
        } else {
            false
        };
        findings.insert(part, is_intact);
        Ok(is_intact)
    }
}
