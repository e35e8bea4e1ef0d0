//! How processes take turns with the contents.
//!
//! They lock a file beside the database, because other code in OMP can make a process lose SQLite's
//! locks. A process that has to wait says so by locking a second file. Upkeep works in short turns
//! and looks at that file between them, so that it never keeps a Task waiting for more than one.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::Duration;
use std::{io, thread};

use super::{Contents, Transaction};
use crate::files::{Result, StorageError};
use crate::system::wait::Wait;
use crate::trace::OrTrace;

/// A turn ends once it has touched about so many bytes. Long ones get more done, since each commit
/// writes much of the indexes, but whoever comes meanwhile waits longer.
const SHORT_TURN: u64 = 2 << 20;
pub(super) const LONG_TURN: u64 = 96 << 20;
/// What it costs to touch one row.
pub(super) const PAGE: u64 = 4096;
/// How long upkeep stands back. Whoever has waited for one transaction mostly has more to come.
/// With much longer, Tasks that follow each other closely store more than thinning frees.
const COURTESY: Duration = Duration::from_millis(30);

#[derive(Clone, Copy)]
pub(super) enum Access {
    Read,
    Write,
}

pub(super) struct Lock {
    held: File,
    wanted: File,
    patience: Duration,
}

impl Lock {
    pub(super) fn open(database: &Path, patience: Duration) -> io::Result<Self> {
        let mut options = File::options();
        options.create(true).truncate(false).read(true).write(true);
        Ok(Self {
            held: options.open(database.with_extension("db-lock"))?,
            wanted: options.open(database.with_extension("db-wanted"))?,
            patience,
        })
    }

    pub(super) fn take(&self, access: Access) -> std::result::Result<(), StorageError> {
        let wait = Wait::up_to(self.patience);
        let mut has_said_so = false;
        let taken = loop {
            let attempt = match access {
                Access::Read => self.held.try_lock_shared(),
                Access::Write => self.held.try_lock(),
            };
            match attempt {
                Ok(()) => break Ok(()),
                Err(TryLockError::Error(error)) => break Err(error.into()),
                Err(TryLockError::WouldBlock) => {
                    has_said_so = has_said_so || self.wanted.try_lock_shared().is_ok();
                    if !wait.again_blocking() {
                        break Err(StorageError::Locked);
                    }
                }
            }
        };
        if has_said_so {
            unlock(&self.wanted);
        }
        taken
    }

    pub(super) fn release(&self) {
        unlock(&self.held);
    }

    /// Whether another connection is waiting.
    pub(super) fn is_wanted(&self) -> bool {
        let attempt = self.wanted.try_lock();
        if attempt.is_ok() {
            unlock(&self.wanted);
        }
        matches!(attempt, Err(TryLockError::WouldBlock))
    }

    /// Lets whoever is waiting go first, and says whether anyone was. The lock must not be held.
    pub(super) fn give_way(&self) -> bool {
        let is_wanted = self.is_wanted();
        if is_wanted {
            thread::sleep(COURTESY);
        }
        is_wanted
    }
}

fn unlock(file: &File) {
    // Closing the file lets go of the lock too.
    file.unlock().or_trace("unlock the contents");
}

impl Contents {
    /// For upkeep that nobody is waiting for. Any other does this once it has met another process.
    pub(crate) fn take_short_turns(&mut self) {
        self.turn = SHORT_TURN;
    }

    /// Repeats `step` until it has nothing left to do. Otherwise it says about how many bytes it
    /// has touched. Each step must leave the contents sound, since any may be the last of a turn.
    pub(super) fn in_turns(
        &mut self,
        access: Access,
        mut step: impl FnMut(&Transaction<'_>) -> Result<Option<u64>>,
    ) -> Result<()> {
        // SQLite syncs whenever the pages that a turn has changed don't fit in its cache.
        self.reading()?
            .execute_batch("PRAGMA cache_size = -32768")?;
        loop {
            if self.lock.give_way() {
                self.take_short_turns();
            }
            let transaction = self.begin(access)?;
            let mut touched = 0;
            while touched < transaction.contents.turn {
                let Some(bytes) = step(&transaction)? else {
                    return transaction.commit();
                };
                touched += bytes.max(PAGE);
                if transaction.contents.lock.is_wanted() {
                    break;
                }
            }
            transaction.commit()?;
        }
    }
}
