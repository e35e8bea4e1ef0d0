//! Which job keeps what. Letting go only changes rows, and [`Contents::free_unused`] does the rest.

use std::collections::HashSet;

use machine::files::SnapshotId;
use machine::{JobId, Millis};
use rusqlite::params;

use super::lock::PAGE;
use super::parts::{Kind, Part};
use super::{Access, Content, Contents, Transaction};
use crate::files::Result;

/// A job that holds something.
pub(crate) struct Holder {
    pub(crate) job: JobId,
    /// When it last stored a snapshot that it didn't hold.
    pub(crate) held_at: Millis,
    /// It isn't if it has been thinned since then, or if format 1 stored it.
    pub(crate) is_thinnable: bool,
}

/// What thinning leaves a job, besides the trees of all its snapshots.
#[derive(Debug, Default)]
pub(crate) struct Keep {
    /// Each must be in a snapshot that is still whole, or have been kept before.
    pub(crate) contents: Vec<Content>,
    /// Those of its snapshots that stay whole.
    pub(crate) whole: Vec<SnapshotId>,
}

/// How one job's holds change.
#[derive(Default)]
pub(super) struct Exchange {
    pub(super) added: HashSet<Part>,
    pub(super) dropped: Vec<Part>,
}

impl Contents {
    /// Each job that still holds something.
    pub(crate) fn holders(&mut self) -> Result<Vec<Holder>> {
        let select = "SELECT holder, held_at, is_thinnable FROM holders
                      WHERE EXISTS (SELECT 1 FROM holds WHERE holds.holder = holders.holder)";
        let read = |(job, held_at, is_thinnable): (String, u64, bool)| {
            Some(Holder {
                // A row that is damaged keeps what it has.
                job: job.try_into().ok()?,
                held_at: Millis(held_at),
                is_thinnable,
            })
        };
        let rows = self.reading()?.rows(select, [])?;
        Ok(rows.into_iter().filter_map(read).collect())
    }

    /// Whether a job that could be thinned has stored nothing since `time`.
    pub(crate) fn has_thinnable_from(&mut self, time: Millis) -> Result<bool> {
        let select = "SELECT 1 FROM holders WHERE is_thinnable AND held_at <= ?";
        self.reading()?.exists(select, [time.0])
    }

    /// Lets go of the files in all of a job's snapshots, apart from what it is to `keep`.
    pub(crate) fn thin(&mut self, job: &JobId, keep: &Keep) -> Result<()> {
        let transaction = self.writing_after_others()?;
        // It may have been pruned or forgotten since `keep` was worked out.
        if transaction.mark_unthinnable(job)? {
            transaction.exchange(job, Some(keep))?;
        }
        transaction.commit()
    }

    /// Lets go of all that these jobs hold.
    pub(crate) fn prune(&mut self, jobs: &[JobId]) -> Result<()> {
        let mut jobs = jobs.iter();
        self.in_turns(Access::Write, |transaction| {
            let Some(job) = jobs.next() else {
                return Ok(None);
            };
            transaction.mark_unthinnable(job)?;
            Ok(Some(transaction.exchange(job, None)? * PAGE))
        })
    }

    /// The same, and no row names them any more.
    pub(crate) fn forget(&mut self, jobs: &[JobId]) -> Result<()> {
        self.prune(jobs)?;
        self.wipe_remnants()?;
        let transaction = self.writing()?;
        for job in jobs {
            transaction.execute("DELETE FROM holders WHERE holder = ?", [job.as_str()])?;
        }
        transaction.commit()
    }

    /// Format 1 left copies of its pieces in the unused parts of pages. Once one of its jobs has
    /// let go, those may be the only copies, so the whole file is written anew. That happens once.
    fn wipe_remnants(&mut self) -> Result<()> {
        let is_needed = "SELECT 1 FROM state, holders WHERE has_remnants AND from_format_1
                         AND NOT EXISTS (SELECT 1 FROM holds WHERE holds.holder = holders.holder)";
        let locked = self.locked(Access::Write)?;
        if locked.exists(is_needed, [])? {
            // The recount is for `unchecked`, as this may give the pieces other numbers.
            locked.execute_batch(
                "UPDATE state SET needs_recount = 1; VACUUM; UPDATE state SET has_remnants = 0",
            )?;
        }
        Ok(())
    }
}

impl Transaction<'_> {
    /// Keeps a snapshot, and all that is in it, until `holder` is thinned or pruned.
    pub(in crate::files) fn hold(&self, snapshot: &SnapshotId, holder: &JobId) -> Result<()> {
        if self.add_hold(holder, Part::snapshot(snapshot)?)? {
            let note = "INSERT INTO holders (holder, held_at, is_thinnable) VALUES (?, ?, 1)
                        ON CONFLICT DO UPDATE
                        SET held_at = excluded.held_at, is_thinnable = NOT from_format_1";
            self.execute(note, params![holder.as_str(), store::now().0])?;
        }
        Ok(())
    }

    /// Whether any job holds this snapshot whole.
    pub(crate) fn is_held(&self, snapshot: &SnapshotId) -> Result<bool> {
        // SQLite uses the index of whole snapshots only if their kind is spelled out.
        let select = "SELECT 1 FROM holds WHERE kind = 0 AND hash = ?";
        self.exists(select, [Part::snapshot(snapshot)?.hash])
    }

    /// The jobs that hold this snapshot whole. An id that is malformed has none.
    pub(in crate::files) fn holders_of(&self, snapshot: &SnapshotId) -> Result<Vec<JobId>> {
        let Ok(snapshot) = Part::snapshot(snapshot) else {
            return Ok(Vec::new());
        };
        let select = "SELECT holder FROM holds WHERE kind = 0 AND hash = ?";
        let rows = self.rows::<(String,)>(select, [snapshot.hash])?.into_iter();
        Ok(rows.filter_map(|(job,)| job.try_into().ok()).collect())
    }

    pub(in crate::files) fn holds_any(&self, job: &JobId) -> Result<bool> {
        self.exists("SELECT 1 FROM holds WHERE holder = ?", [job.as_str()])
    }

    /// The snapshots that a job holds, whole or thinned.
    pub(crate) fn snapshots_of(&self, job: &JobId) -> Result<Vec<SnapshotId>> {
        let select =
            "SELECT DISTINCT lower(hex(hash)) FROM holds WHERE holder = ? AND kind IN (?, ?)";
        let ids = self.rows(select, params![job.as_str(), Kind::Snapshot, Kind::Outline])?;
        Ok(ids.into_iter().map(|(id,)| SnapshotId(id)).collect())
    }

    /// Whether a job still has a `file` of one of its snapshots, as it may not once it is thinned.
    pub(crate) fn keeps(&self, job: &JobId, snapshot: &SnapshotId, file: Content) -> Result<bool> {
        let holds = |part: Part| {
            let select = "SELECT 1 FROM holds WHERE holder = ? AND kind = ? AND hash = ?";
            self.exists(select, params![job.as_str(), part.kind, part.hash])
        };
        Ok(holds(Part::snapshot(snapshot)?)? || holds(Part::file(file))?)
    }

    pub(super) fn holds_of(&self, holder: &str) -> Result<Vec<Part>> {
        self.parts("SELECT kind, hash FROM holds WHERE holder = ?", [holder])
    }

    /// What changes if a job keeps only `keep`, or else nothing at all.
    pub(super) fn plan_exchange(&self, job: &JobId, keep: Option<&Keep>) -> Result<Exchange> {
        let held = self.holds_of(job.as_str())?;
        let Some(keep) = keep else {
            return Ok(Exchange {
                dropped: held,
                ..Exchange::default()
            });
        };
        let whole: HashSet<_> = (keep.whole.iter().map(Part::snapshot)).collect::<Result<_>>()?;
        let is_dropped = |part: &Part| part.kind == Kind::Snapshot && !whole.contains(part);
        let dropped = Vec::from_iter(held.iter().copied().filter(is_dropped));
        let outlines = (dropped.iter()).map(|snapshot| Part::new(Kind::Outline, snapshot.hash));
        let files = keep.contents.iter().copied().map(Part::file);
        let mut added: HashSet<_> = outlines.chain(files).collect();
        for part in &held {
            added.remove(part);
        }
        Ok(Exchange { added, dropped })
    }

    /// Carries that out, and returns how many holds it has changed.
    fn exchange(&self, job: &JobId, keep: Option<&Keep>) -> Result<u64> {
        let Exchange { added, dropped } = self.plan_exchange(job, keep)?;
        for &part in &added {
            self.add_hold(job, part)?;
        }
        for &part in &dropped {
            let delete = "DELETE FROM holds WHERE holder = ? AND kind = ? AND hash = ?";
            self.execute(delete, params![job.as_str(), part.kind, part.hash])?;
            self.drop_use(part)?;
        }
        Ok((added.len() + dropped.len()) as u64)
    }

    /// Says whether the hold is new.
    fn add_hold(&self, holder: &JobId, part: Part) -> Result<bool> {
        let insert = "INSERT OR IGNORE INTO holds VALUES (?, ?, ?)";
        let is_new = self.execute(insert, params![holder.as_str(), part.kind, part.hash])? > 0;
        if is_new {
            self.add_use(part)?;
        }
        Ok(is_new)
    }

    /// Says whether the job was thinnable until now.
    fn mark_unthinnable(&self, job: &JobId) -> Result<bool> {
        let update = "UPDATE holders SET is_thinnable = 0 WHERE holder = ? AND is_thinnable";
        Ok(self.execute(update, [job.as_str()])? > 0)
    }
}
