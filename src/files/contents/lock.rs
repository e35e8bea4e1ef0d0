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

/// A turn ends once it has touched about this many bytes.
pub(super) const TURN: u64 = 8 << 20;
/// What it costs to touch one row.
pub(super) const PAGE: u64 = 4096;
/// How long upkeep stands back. Whoever has waited for one transaction mostly has more to come.
const COURTESY: Duration = Duration::from_millis(300);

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

    /// Lets whoever is waiting go first. The lock must not be held.
    pub(super) fn give_way(&self) {
        if self.is_wanted() {
            thread::sleep(COURTESY);
        }
    }
}

fn unlock(file: &File) {
    // Closing the file lets go of the lock too.
    file.unlock().or_trace("unlock the contents");
}

impl Contents {
    /// Repeats `step` until it has nothing left to do. Otherwise it says about how many bytes it
    /// has touched. Each step must leave the contents sound, since any may be the last of a turn.
    pub(super) fn in_turns(
        &mut self,
        access: Access,
        mut step: impl FnMut(&Transaction<'_>) -> Result<Option<u64>>,
    ) -> Result<()> {
        loop {
            self.lock.give_way();
            let transaction = self.begin(access)?;
            let mut touched = 0;
            while touched < TURN {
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
