//! Checks the contents, and frees those that nothing holds any more.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use machine::files::SnapshotId;
use machine::{JobId, Millis};

use super::Contents;
use super::contents::{Hash, Turn};
use super::tree::{self, Tree};
use crate::Error;

impl Contents {
    /// Reads every piece of every snapshot. Returns each holder, with whether all that it holds is intact.
    pub(crate) fn verify(&mut self) -> Result<BTreeMap<JobId, bool>, Error> {
        let (mut holders, mut intact) = (BTreeMap::new(), Reach::default());
        let all = holds(&self.reading()?)?;
        for (holder, snapshot) in all {
            // Each snapshot is a turn of its own, so that no Task waits for all of this.
            let turn = self.reading()?;
            let is_intact = match snapshot {
                Some(id) if turn.is_held(&id)? => {
                    is_whole(intact.add(&turn, &id, |piece| turn.get(piece).map(drop)))?
                }
                _ => true,
            };
            if let Ok(holder) = holder.parse() {
                *holders.entry(holder).or_insert(true) &= is_intact;
            }
        }
        Ok(holders)
    }

    /// Drops the pieces that are damaged, and the cache that vouches for them. A file that is still in
    /// its Target is then stored again by the next snapshot.
    pub(crate) fn drop_damaged(&mut self) -> Result<(), Error> {
        let turn = self.writing()?;
        for piece in pieces(&turn)? {
            if !is_whole(turn.get(&piece).map(drop))? {
                delete(&turn, &piece)?;
            }
        }
        let _ = fs::remove_dir_all(turn.dir().file_times());
        turn.commit()
    }

    /// Lets go of the snapshots of each holder that took its last by `cutoff` and isn't `spared`, and
    /// returns the bytes that this frees.
    pub(crate) fn prune(&mut self, cutoff: Millis, spared: &[JobId]) -> Result<u64, Error> {
        let (dir, turn) = (self.dir.clone(), self.writing()?);
        let before = Self::size(&dir);
        let release = "UPDATE holds SET snapshot = NULL
                       WHERE snapshot NOT NULL AND holder NOT IN (SELECT value FROM json_each(?2))
                       AND holder IN (SELECT holder FROM holds GROUP BY holder HAVING max(at) <= ?1)";
        if turn.sql(|db| db.execute(release, (cutoff.0, serde_json::json!(spared).to_string())))?
            == 0
        {
            return Ok(0);
        }

        free_unheld(&turn)?;
        turn.commit()?;
        Ok(before.saturating_sub(Self::size(&dir)))
    }

    /// Removes all that only `holders` hold, and leaves none of it in the file's free space. It says whether that
    /// could be done: a damaged snapshot of another holder prevents it.
    pub(crate) fn forget(&mut self, holders: &[JobId]) -> Result<bool, Error> {
        let turn = self.writing()?;
        let release = "DELETE FROM holds WHERE holder IN (SELECT value FROM json_each(?))";
        turn.sql(|db| db.execute(release, [serde_json::json!(holders).to_string()]))?;
        let is_freed = free_unheld(&turn)?;
        turn.sql(|db| db.execute_batch("COMMIT; VACUUM"))?;
        Ok(is_freed)
    }
}

/// Deletes the pieces that no snapshot needs, and the cache that vouches for them. It says whether it could tell which.
fn free_unheld(turn: &Turn<'_>) -> Result<bool, Error> {
    let mut kept = Reach::default();
    for snapshot in holds(turn)?
        .into_iter()
        .filter_map(|(_, snapshot)| snapshot)
    {
        // What a damaged snapshot holds can't be told, and may be all that is left of a file.
        if !is_whole(kept.add(turn, &snapshot, |_| Ok(())))? {
            return Ok(false);
        }
    }
    for piece in pieces(turn)?
        .iter()
        .filter(|piece| !kept.pieces.contains(*piece))
    {
        delete(turn, piece)?;
    }
    let _ = fs::remove_dir_all(turn.dir().file_times());
    Ok(true)
}

/// All that some snapshots are made of.
#[derive(Default)]
struct Reach {
    pieces: BTreeSet<Hash>,
    /// The runs whose files have all been added, which snapshots mostly share.
    runs: BTreeSet<Hash>,
}

impl Reach {
    /// Adds a snapshot. A file's piece is only added once it has passed `check`.
    fn add(
        &mut self,
        turn: &Turn<'_>,
        id: &SnapshotId,
        check: impl Fn(&Hash) -> Result<(), Error>,
    ) -> Result<(), Error> {
        for run in tree::runs(turn, id)? {
            if self.runs.contains(&run) {
                continue;
            }
            for content in Tree::from_runs(turn, &[run])?
                .0
                .iter()
                .filter_map(|entry| entry.node.content())
            {
                for piece in turn.pieces(content)?.into_iter().chain([content.hash]) {
                    if !self.pieces.contains(&piece) {
                        check(&piece)?;
                        self.pieces.insert(piece);
                    }
                }
            }
            self.runs.insert(run);
            self.pieces.insert(run);
        }
        self.pieces.insert(tree::root(id)?);
        Ok(())
    }
}

/// A piece that is missing or damaged is a finding, and any other error is an error.
fn is_whole(read: Result<(), Error>) -> Result<bool, Error> {
    match read {
        Err(Error::Refused(_)) => Ok(false),
        read => read.map(|()| true),
    }
}

fn holds(turn: &Turn<'_>) -> Result<Vec<(String, Option<SnapshotId>)>, Error> {
    let read =
        |row: &rusqlite::Row<'_>| Ok((row.get(0)?, row.get::<_, Option<_>>(1)?.map(SnapshotId)));
    turn.sql(|db| {
        db.prepare("SELECT holder, snapshot FROM holds")?
            .query_map([], read)?
            .collect()
    })
}

fn pieces(turn: &Turn<'_>) -> Result<Vec<Hash>, Error> {
    turn.sql(|db| {
        db.prepare("SELECT hash FROM pieces")?
            .query_map([], |row| row.get(0))?
            .collect()
    })
}

fn delete(turn: &Turn<'_>, piece: &Hash) -> Result<(), Error> {
    turn.sql(|db| {
        db.prepare_cached("DELETE FROM pieces WHERE hash = ?")?
            .execute([piece])
            .map(drop)
    })
}
