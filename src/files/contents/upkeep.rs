//! Checks the contents, and frees those that nothing holds any more.

use std::collections::{BTreeMap, BTreeSet};

use machine::files::SnapshotId;
use machine::{JobId, Millis};
use rusqlite::Row;
use serde_json::json;

use super::{Contents, Hash, Transaction};
use crate::files::snapshot::{StampCache, Tree, root_hash, runs};
use crate::files::{Error, Result};

impl Contents {
    /// Reads every piece of every snapshot, and says of each holder whether all of its are intact.
    pub(crate) fn verify(&mut self) -> Result<BTreeMap<JobId, bool>> {
        let mut holders = BTreeMap::new();
        let mut intact = Reachable::default();
        let holds = self.reading()?.holds()?;
        for Hold { holder, snapshot } in holds {
            // Each snapshot has a transaction of its own, so that no Task waits for all of this.
            // It may therefore have been pruned by now.
            let transaction = self.reading_at_once()?;
            let is_intact = match snapshot {
                Some(id) if transaction.is_held(&id)? => {
                    let read = |piece: &Hash| transaction.get_piece(piece).map(drop);
                    was_intact(intact.add(&transaction, &id, read))?
                }
                _ => true,
            };
            if let Some(holder) = holder {
                *holders.entry(holder).or_insert(true) &= is_intact;
            }
        }
        Ok(holders)
    }

    /// Drops the pieces that are damaged, and the cache that vouches for them. A file that is still
    /// in its Target is then stored again by the next snapshot.
    pub(crate) fn drop_damaged(&mut self) -> Result<()> {
        let transaction = self.writing()?;
        for piece in transaction.all_pieces()? {
            if !was_intact(transaction.get_piece(&piece))? {
                transaction.delete_piece(&piece)?;
            }
        }
        StampCache::remove_all(transaction.dir());
        transaction.commit()
    }

    /// Each job that still has snapshots, and when it last stored a new one.
    pub(crate) fn holders(&mut self) -> Result<Vec<(JobId, Millis)>> {
        let select = "SELECT holder, max(at) FROM holds WHERE snapshot NOT NULL GROUP BY holder";
        let rows: Vec<(String, u64)> = self.reading()?.sql(|db| {
            db.prepare(select)?
                .query_map([], |row| row.try_into())?
                .collect()
        })?;
        let read = |(holder, at): (String, u64)| Some((holder.try_into().ok()?, Millis(at)));
        Ok(rows.into_iter().filter_map(read).collect())
    }

    /// Lets go of the snapshots of `holders`, and returns the bytes that this frees.
    pub(crate) fn prune(&mut self, holders: &[JobId]) -> Result<u64> {
        let transaction = self.writing()?;
        let size_before = Self::size(transaction.dir());
        let release = "UPDATE holds SET snapshot = NULL
                       WHERE snapshot NOT NULL AND holder IN (SELECT value FROM json_each(?))";
        let released = transaction.sql(|db| db.execute(release, [json!(holders).to_string()]))?;
        if released == 0 {
            return Ok(0);
        }
        transaction.free_unreachable()?;
        transaction.commit()?;
        Ok(size_before.saturating_sub(Self::size(&self.dir)))
    }

    /// Removes all that only `holders` hold, and leaves none of it in the file's free space. It
    /// says whether that could be done: a damaged snapshot of another holder prevents it.
    pub(crate) fn forget(&mut self, holders: &[JobId]) -> Result<bool> {
        let transaction = self.writing()?;
        let release = "DELETE FROM holds WHERE holder IN (SELECT value FROM json_each(?))";
        transaction.sql(|db| db.execute(release, [json!(holders).to_string()]))?;
        let is_freed = transaction.free_unreachable()?;
        transaction.sql(|db| db.execute_batch("COMMIT; VACUUM"))?;
        Ok(is_freed)
    }
}

/// A row of `holds`.
struct Hold {
    /// There is none if the row is damaged. Its snapshot is kept all the same.
    holder: Option<JobId>,
    /// There is none once it is pruned.
    snapshot: Option<SnapshotId>,
}

impl Transaction<'_> {
    /// Deletes the pieces that no snapshot needs, and the cache that vouches for them. It says
    /// whether it could tell which those are.
    fn free_unreachable(&self) -> Result<bool> {
        let mut needed = Reachable::default();
        for snapshot in self.holds()?.into_iter().filter_map(|hold| hold.snapshot) {
            // What a damaged snapshot holds can't be told, and may be all that is left of a file.
            if !was_intact(needed.add(self, &snapshot, |_| Ok(())))? {
                return Ok(false);
            }
        }
        for piece in self.all_pieces()? {
            if !needed.pieces.contains(&piece) {
                self.delete_piece(&piece)?;
            }
        }
        StampCache::remove_all(self.dir());
        Ok(true)
    }

    fn holds(&self) -> Result<Vec<Hold>> {
        let read = |row: &Row<'_>| {
            Ok(Hold {
                holder: row.get::<_, String>(0)?.try_into().ok(),
                snapshot: row.get::<_, Option<String>>(1)?.map(SnapshotId),
            })
        };
        let select = "SELECT holder, snapshot FROM holds";
        self.sql(|db| db.prepare(select)?.query_map([], read)?.collect())
    }

    fn all_pieces(&self) -> Result<Vec<Hash>> {
        self.sql(|db| {
            let mut select = db.prepare("SELECT hash FROM pieces")?;
            select.query_map([], |row| row.get(0))?.collect()
        })
    }

    fn delete_piece(&self, piece: &Hash) -> Result<()> {
        let delete = "DELETE FROM pieces WHERE hash = ?";
        self.sql(|db| db.prepare_cached(delete)?.execute([piece]))?;
        Ok(())
    }
}

/// All that some snapshots are made of.
#[derive(Default)]
struct Reachable {
    pieces: BTreeSet<Hash>,
    /// The runs whose files have all been added, which snapshots mostly share.
    runs: BTreeSet<Hash>,
}

impl Reachable {
    /// Adds a snapshot. A file's piece is only added once it has passed `check`.
    fn add(
        &mut self,
        transaction: &Transaction<'_>,
        id: &SnapshotId,
        check: impl Fn(&Hash) -> Result<()>,
    ) -> Result<()> {
        for run in runs(transaction, id)? {
            if self.runs.contains(&run) {
                continue;
            }
            let entries = Tree::from_runs(transaction, [&run])?.entries;
            for content in entries.iter().filter_map(|entry| entry.node.content()) {
                // A long content's own hash names one more piece: the list of the others.
                let mut pieces = transaction.pieces_of(content)?;
                pieces.push(content.hash);
                for piece in pieces {
                    if !self.pieces.contains(&piece) {
                        check(&piece)?;
                        self.pieces.insert(piece);
                    }
                }
            }
            self.runs.insert(run);
            self.pieces.insert(run);
        }
        self.pieces.insert(root_hash(id)?);
        Ok(())
    }
}

/// A piece that is missing or damaged is a finding, and any other error is an error.
fn was_intact<T>(read: Result<T>) -> Result<bool> {
    match read {
        Ok(_) => Ok(true),
        Err(Error::ContentsGone) => Ok(false),
        Err(error) => Err(error),
    }
}
