//! The Lock: one Task at a time on this machine.
//!
//! It is a lease, so it ends with its holder and no deleted file frees it. `lock.json` shows it to
//! people, and is the whole lock for the TypeScript extension, which is therefore obeyed too. Format 1
//! goes by a lock on the file `lock`, so that is taken as well.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::time::Duration;
use std::{fmt, path::Path};

use machine::Pid;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use store::{Holder, HolderKind, Lease, Leased, Log, Note, PluginDir};

use crate::freebuff::modified;
use crate::system::processes;
use crate::text;

/// A younger `lock.json` that can't be read may be in the middle of being written.
const WRITTEN_WITHIN: Duration = Duration::from_millis(100);

/// The Lock, until this is dropped.
pub(crate) struct Lock {
    log: Log,
    holder: Holder,
    _file: File,
    // Dropped last, since waiters watch it.
    _lease: Lease,
}

/// Whether the Lock is held, and what `lock.json` says of that.
#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case", tag = "state")]
pub enum LockState {
    /// It is free, and there is no such file.
    Free,
    /// A running process has it.
    Held(LockRecord),
    /// It is free, and the file's writer is dead.
    Stale(LockRecord),
    /// It is free, and the file can't be read.
    Malformed,
}

/// The content of a `lock.json`, whoever wrote it.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LockRecord {
    pub(super) owner_pid: Pid,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    instance_pid: Value,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    kind: Value,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    started_at: Value,
}

impl From<Holder> for LockRecord {
    fn from(
        Holder {
            owner_pid,
            instance_pid,
            kind,
            started_at,
        }: Holder,
    ) -> Self {
        Self {
            owner_pid,
            instance_pid: json!(instance_pid),
            kind: json!(kind),
            started_at: json!(started_at),
        }
    }
}

impl LockState {
    /// As it is now.
    pub fn read(log: &Log) -> store::Result<Self> {
        let is_file_locked = || {
            File::open(log.dir().lock())
                .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
        };
        match log.facts()?.lock {
            Some(holder) if log.is_leased(Leased::Lock)? || is_file_locked() => {
                Ok(Self::Held(holder.into()))
            }
            dead => Ok(Self::shown(log.dir(), dead.as_ref())),
        }
    }

    /// What `lock.json` says, given that no process of ours has the Lock. The pid of one that `died`
    /// with it may be another process's by now.
    fn shown(dir: &PluginDir, died: Option<&Holder>) -> Self {
        let has_died = |found: &LockRecord| {
            died.is_some_and(|it| {
                it.owner_pid == found.owner_pid && found.started_at == json!(it.started_at)
            }) || processes::identify(found.owner_pid).is_none()
        };
        match text::read_optional(&dir.lock_record())
            .map(|json| json.map(|json| serde_json::from_str(&json)))
        {
            Ok(None) => Self::Free,
            Ok(Some(Ok(record))) if has_died(&record) => Self::Stale(record),
            Ok(Some(Ok(record))) => Self::Held(record),
            Ok(Some(Err(_))) | Err(_) => Self::Malformed,
        }
    }

    /// Whether a capture or `doctor` holds it, and so no queued Task.
    pub(super) fn is_for_watching(&self) -> bool {
        let watchers = [HolderKind::Capture, HolderKind::Doctor];
        matches!(self, Self::Held(record) if watchers.iter().any(|kind| record.kind == json!(kind)))
    }
}

impl fmt::Display for LockState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Free => write!(f, "free"),
            Self::Held(it) => {
                write!(
                    f,
                    "held by pid {} ({})",
                    it.owner_pid,
                    it.kind.as_str().unwrap_or("another program")
                )
            }
            Self::Stale(it) => write!(f, "free; its last holder, pid {}, died", it.owner_pid),
            Self::Malformed => write!(f, "free; lock.json is unreadable"),
        }
    }
}

impl Lock {
    /// Takes the Lock if it is free, whoever waits for it.
    pub(super) fn try_claim(log: &Log, kind: HolderKind) -> store::Result<Option<Self>> {
        let Some(lease) = log.lease(Leased::Lock)? else {
            return Ok(None);
        };
        let (path, record) = (log.dir().lock(), log.dir().lock_record());
        let file = File::options()
            .create(true)
            .truncate(false)
            .write(true)
            .open(&path)
            .map_err(at(&path))?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(at(&path)(error)),
        }

        // We have the kernel's locks, so a holder that the log still shows has died.
        let dead = log.facts()?.lock;
        let is_young = || {
            modified(&record)
                .is_some_and(|time| time.elapsed().is_ok_and(|age| age < WRITTEN_WITHIN))
        };
        let reclaimed = match LockState::shown(log.dir(), dead.as_ref()) {
            LockState::Held(_) => return Ok(None),
            LockState::Malformed if is_young() => return Ok(None),
            LockState::Stale(found) => Some(Some(found.owner_pid)),
            LockState::Malformed => Some(None),
            LockState::Free => dead.map(|holder| Some(holder.owner_pid)),
        };
        if let Some(pid) = reclaimed {
            remove(&record).map_err(at(&record))?;
            log.note(&Note::LockReclaimed(pid))?;
        }

        let holder = Holder {
            owner_pid: processes::this().pid,
            instance_pid: None,
            kind,
            started_at: store::timestamp(store::now()),
        };
        log.note(&Note::LockHeld(holder.clone()))?;
        let mut shown = match File::create_new(&record) {
            Ok(shown) => shown,
            Err(error) => {
                log.note(&Note::LockReleased)?;
                return if error.kind() == io::ErrorKind::AlreadyExists {
                    Ok(None)
                } else {
                    Err(at(&record)(error))
                };
            }
        };
        let lock = Self {
            log: log.clone(),
            holder,
            _file: file,
            _lease: lease,
        };
        shown
            .write_all(lock.json().as_bytes())
            .map_err(at(&record))?;
        Ok(Some(lock))
    }

    pub(crate) fn show_instance(&mut self, pid: Pid) -> store::Result<()> {
        self.holder.instance_pid = Some(pid);
        self.log.note(&Note::LockHeld(self.holder.clone()))?;
        // On Windows, a reader can make the rename fail. The record is then only less complete.
        let (record, draft) = (
            self.log.dir().lock_record(),
            self.log.dir().lock().with_extension("tmp"),
        );
        let _ = fs::write(&draft, self.json()).and_then(|()| fs::rename(&draft, record));
        Ok(())
    }

    fn json(&self) -> String {
        format!("{}\n", json!(self.holder))
    }
}

impl Drop for Lock {
    /// If either step fails, the next holder reclaims what is left.
    fn drop(&mut self) {
        if remove(&self.log.dir().lock_record()).is_ok() {
            let _ = self.log.note(&Note::LockReleased);
        }
    }
}

fn remove(path: &Path) -> io::Result<()> {
    fs::remove_file(path).or_else(|error| {
        if error.kind() == io::ErrorKind::NotFound {
            Ok(())
        } else {
            Err(error)
        }
    })
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> store::Error {
    move |error| store::Error::io(path, error)
}
