//! The Lock: one Task at a time on this machine.
//!
//! It is a lease, so it ends with its holder and no deleted file frees it. `lock.json` shows it to
//! people, and is the whole lock for the TypeScript extension, which is therefore obeyed too.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use machine::Pid;
use serde_json::json;
use store::{Holder, HolderKind, Lease, Leased, Log, Note};

use super::lock_state::LockState;
use crate::freebuff::modified;
use crate::system::processes;
use crate::trace::OrTrace;

/// A younger `lock.json` that can't be read may be in the middle of being written.
const WRITTEN_WITHIN: Duration = Duration::from_millis(100);

/// The Lock, until this is dropped.
pub(crate) struct Lock {
    log: Log,
    holder: Holder,
    // Dropped last, since waiters watch it.
    _lease: Lease,
}

impl Lock {
    /// Takes the Lock if it is free, whoever waits for it.
    pub(super) fn try_claim(log: &Log, kind: HolderKind) -> store::Result<Option<Self>> {
        let Some(lease) = log.lease(Leased::Lock)? else {
            return Ok(None);
        };
        if !clear_last_holder(log)? {
            return Ok(None);
        }

        let holder = Holder {
            owner_pid: processes::this().pid,
            instance_pid: None,
            kind,
            started_at: store::timestamp(store::now()),
        };
        // The note comes first, so that the log names the writer of every `lock.json` of ours.
        log.note(&Note::LockHeld(holder.clone()))?;
        let path = log.dir().lock_record();
        let mut file = match File::create_new(&path) {
            Ok(file) => file,
            Err(error) => {
                log.note(&Note::LockReleased)?;
                return match error.kind() {
                    // Another program was quicker.
                    io::ErrorKind::AlreadyExists => Ok(None),
                    _ => Err(store::Error::io(&path, error)),
                };
            }
        };
        // From here on, a failure drops the Lock, which removes the file.
        let lock = Self {
            log: log.clone(),
            holder,
            _lease: lease,
        };
        file.write_all(lock.json().as_bytes())
            .map_err(|error| store::Error::io(&path, error))?;
        Ok(Some(lock))
    }

    pub(crate) fn show_instance(&mut self, pid: Pid) -> store::Result<()> {
        self.holder.instance_pid = Some(pid);
        self.log.note(&Note::LockHeld(self.holder.clone()))?;
        let path = self.log.dir().lock_record();
        let draft = path.with_extension("tmp");
        // On Windows, a reader can make the rename fail. The record is then only less complete.
        fs::write(&draft, self.json())
            .and_then(|()| fs::rename(&draft, path))
            .or_trace("add the Instance to lock.json");
        Ok(())
    }

    fn json(&self) -> String {
        format!("{}\n", json!(self.holder))
    }
}

impl Drop for Lock {
    /// If either step fails, the next holder reclaims what is left.
    fn drop(&mut self) {
        remove(&self.log.dir().lock_record())
            .and_then(|()| self.log.note(&Note::LockReleased))
            .or_trace("record the Lock's release");
    }
}

/// Removes what a dead holder has left, and says whether the Lock is then free. The caller has the
/// lease, so a holder that the log still shows has died.
fn clear_last_holder(log: &Log) -> store::Result<bool> {
    let dead = log.facts()?.lock;
    let path = log.dir().lock_record();
    let last_pid = match (LockState::from_file(log.dir(), dead.as_ref()), dead) {
        (LockState::Free, None) => return Ok(true),
        (LockState::Held(_), _) => return Ok(false),
        (LockState::Malformed, _) if is_young(&path) => return Ok(false),
        (LockState::Malformed, _) => None,
        (LockState::Stale(record), _) => Some(record.owner_pid),
        (LockState::Free, Some(dead)) => Some(dead.owner_pid),
    };
    remove(&path)?;
    log.note(&Note::LockReclaimed(last_pid))?;
    Ok(true)
}

fn is_young(path: &Path) -> bool {
    modified(path).is_some_and(|time| time.elapsed().is_ok_and(|age| age < WRITTEN_WITHIN))
}

fn remove(path: &Path) -> store::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(store::Error::io(path, error)),
        _ => Ok(()),
    }
}
