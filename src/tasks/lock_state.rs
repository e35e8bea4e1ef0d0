//! Who has the Lock, as the kernel, the log and `lock.json` tell it.

use std::fmt;

use jiff::Timestamp;
use machine::{Pid, queue};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use store::{Holder, HolderKind, Leased, Log, PluginDir};

use crate::system::processes;
use crate::text;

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

/// The content of a `lock.json`, whoever wrote it. Another program only has to give its pid.
#[serde_with::skip_serializing_none]
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LockRecord {
    pub(super) owner_pid: Pid,
    instance_pid: Option<Field<Pid>>,
    kind: Option<Field<HolderKind>>,
    /// It stays text, so that `status` shows it as it was written.
    started_at: Option<Field<String>>,
}

/// A field as we write it, or whatever another program put in its place.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Field<T> {
    Ours(T),
    Foreign(Value),
}

impl From<Holder> for LockRecord {
    fn from(holder: Holder) -> Self {
        Self {
            owner_pid: holder.owner_pid,
            instance_pid: holder.instance_pid.map(Field::Ours),
            kind: Some(Field::Ours(holder.kind)),
            started_at: Some(Field::Ours(holder.started_at.to_string())),
        }
    }
}

impl LockRecord {
    /// The holder as a waiter sees it. `waiter` is the process of the Task that waits.
    pub(super) fn seen_by(&self, waiter: Option<Pid>) -> queue::Holder {
        queue::Holder {
            pid: self.owner_pid,
            kind: self.kind.as_ref().and_then(|kind| match kind {
                Field::Ours(kind) => Some(kind.to_string()),
                Field::Foreign(kind) => kind.as_str().map(str::to_owned),
            }),
            is_watching: matches!(
                self.kind,
                Some(Field::Ours(HolderKind::Capture | HolderKind::Doctor))
            ),
            is_own_process: waiter == Some(self.owner_pid),
        }
    }

    fn was_written_by(&self, holder: &Holder) -> bool {
        let Some(Field::Ours(started_at)) = &self.started_at else {
            return false;
        };
        self.owner_pid == holder.owner_pid
            && started_at.parse::<Timestamp>().ok() == Some(holder.started_at)
    }
}

impl LockState {
    /// As it is now.
    pub fn read(log: &Log) -> store::Result<Self> {
        Ok(Self::read_with_lease(log)?.0)
    }

    /// The same, and whether a process of ours has the lease.
    pub(super) fn read_with_lease(log: &Log) -> store::Result<(Self, bool)> {
        let logged = log.facts()?.lock;
        let is_leased = log.is_leased(Leased::Lock)?;
        let state = match logged {
            Some(holder) if is_leased => Self::Held(holder.into()),
            dead => Self::from_file(log.dir(), dead.as_ref()),
        };
        Ok((state, is_leased))
    }

    /// What `lock.json` says, given that no process of ours has the Lock. `dead` is the one that
    /// died with it, whose pid may be another process's by now.
    pub(super) fn from_file(dir: &PluginDir, dead: Option<&Holder>) -> Self {
        let record = match text::read_optional(&dir.lock_record()) {
            Ok(None) => return Self::Free,
            Ok(Some(json)) => serde_json::from_str::<LockRecord>(&json).ok(),
            Err(_) => None,
        };
        let Some(record) = record else {
            return Self::Malformed;
        };
        let has_died = dead.is_some_and(|dead| record.was_written_by(dead))
            || processes::identify(record.owner_pid).is_none();
        if has_died {
            Self::Stale(record)
        } else {
            Self::Held(record)
        }
    }
}

impl fmt::Display for LockState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Free => write!(f, "no"),
            Self::Held(record) => write!(f, "by {}", record.seen_by(None)),
            Self::Stale(record) => write!(f, "no; its last user, pid {}, died", record.owner_pid),
            Self::Malformed => write!(f, "no; lock.json is unreadable"),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn another_programs_record_is_shown_as_it_was_written() {
        for (written, shown) in [
            (json!({"ownerPid": 7}), "pid 7 (another program)"),
            (
                json!({"ownerPid": 7, "kind": 3, "startedAt": 0}),
                "pid 7 (another program)",
            ),
            (
                json!({"ownerPid": 7, "instancePid": "8", "kind": "editor"}),
                "pid 7 (editor)",
            ),
            (
                json!({"ownerPid": 7, "kind": "cli", "startedAt": "2026-01-01T00:00:00.000Z"}),
                "pid 7 (cli)",
            ),
        ] {
            let record = LockRecord::deserialize(&written).unwrap();
            assert_eq!(json!(record), written);
            assert_eq!(record.seen_by(None).to_string(), shown);
        }
    }
}
