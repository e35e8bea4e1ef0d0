//! The records by which freebuff goes on with an hour after a kill.
//!
//! It ignores a record while any process has the pid in it, and Windows soon gives a dead process's
//! pid to another. So there a small process of ours holds that pid while the record matters.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};
use std::{fs, io, thread};

use machine::{Millis, Pid};
use serde::{Deserialize, Serialize};

use super::dir::{Freebuff, list, modified, read_json};
use crate::config::Config;
use crate::system::{platform, processes};

/// The hidden command that holds a pid.
pub(crate) const HOLD_PID: &str = "hold-pid";

/// How long after its last writing a record that doesn't name its hour's end can matter.
const HOUR: Duration = Duration::from_secs(3600);

/// A freebuff's own record that it has an hour running. The hash of its token is never read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LiveRecord {
    /// The freebuff that wrote it.
    #[serde(alias = "ownerPid")]
    pub pid: Pid,
    /// The hour's model.
    pub model: Option<String>,
    /// The hour's end, since the Unix epoch. Version 0.0.142 doesn't say.
    pub expires_at: Option<Millis>,
}

impl LiveRecord {
    /// How much of the hour is left, rounded up.
    pub fn minutes_left(&self) -> Option<u64> {
        Some((self.expires_at? - store::now()).0.div_ceil(60_000))
    }

    fn is_unexpired(&self) -> bool {
        self.minutes_left() > Some(0)
    }
}

impl Freebuff {
    /// The records of running processes with unexpired hours. A kill leaves its record behind.
    pub fn live_records(&self) -> Vec<LiveRecord> {
        let mut records: Vec<_> = self
            .record_files()
            .filter_map(|path| read_live_record(&path))
            .collect();
        // A process can have a record of each kind. The one with the hour's end is kept.
        records.sort_by_key(|record| (record.pid, record.expires_at.is_none()));
        records.dedup_by_key(|record| record.pid);
        records
    }

    /// Whether a record names a process that is dead but not yet reaped. A new freebuff would take
    /// that one for alive, and ask to take over its hour rather than simply resuming it.
    pub(crate) fn has_unreaped_instance(&self) -> bool {
        self.record_files()
            .filter_map(|path| read_json::<LiveRecord>(&path))
            .any(|record| processes::is_unreaped(record.pid))
    }

    /// The records that the next freebuff will take away, to go on with their hours.
    pub(crate) fn resumable_hours(&self) -> Vec<PathBuf> {
        let is_resumable =
            |record: LiveRecord| record.is_unexpired() && processes::identify(record.pid).is_none();
        self.record_files()
            .filter(|path| read_json(path).is_some_and(is_resumable))
            .collect()
    }

    /// The record of a running hour that belongs to one of `pids`, with its file. Of two, it is the
    /// one with the hour's end.
    pub(crate) fn hour_of(&self, pids: &BTreeSet<Pid>) -> Option<(PathBuf, LiveRecord)> {
        let records = self.record_files().filter_map(|path| {
            let record = read_live_record(&path)?;
            pids.contains(&record.pid).then_some((path, record))
        });
        records.max_by_key(|(_, record)| record.expires_at)
    }

    fn record_files(&self) -> impl Iterator<Item = PathBuf> {
        let is_record = |name: &str| {
            name == "freebuff-instance-owner.json"
                || (name.starts_with("freebuff-live-") && name.ends_with(".json"))
        };
        list(&self.0).into_iter().filter(move |path| {
            path.file_name()
                .and_then(OsStr::to_str)
                .is_some_and(is_record)
        })
    }
}

/// A process that started after the record was written only has its author's pid.
fn read_live_record(path: &Path) -> Option<LiveRecord> {
    let record: LiveRecord = read_json(path)?;
    let written = modified(path)?;
    (record.minutes_left() != Some(0) && processes::was_running_at(record.pid, written))
        .then_some(record)
}

/// Keeps `pid` from being reused while `record` matters, on a system that needs it.
pub(crate) fn hold_pid(record: &Path, pid: Pid, config: &Config) -> io::Result<()> {
    let Some(claim) = platform::claim_on(pid) else {
        return Ok(());
    };
    let Some((cli, data)) = config.cli.as_ref().zip(config.environment.local_data()) else {
        return Ok(());
    };
    // It runs from a copy, because a running program can't be updated.
    let cache = data.join("pi-freebuff");
    let holder = cache.join(concat!("pid-holder-", env!("CARGO_PKG_VERSION"), ".exe"));
    if !holder.exists() {
        fs::create_dir_all(&cache)?;
        let mut draft = tempfile::NamedTempFile::new_in(&cache)?;
        io::copy(&mut fs::File::open(cli)?, &mut draft)?;
        // Another process may have been quicker.
        let _ = draft.into_temp_path().persist_noclobber(&holder);
    }
    let mut command = Command::new(holder);
    command
        .arg(HOLD_PID)
        .arg(record)
        .current_dir(cache)
        .stdin(claim)
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    platform::spawn_detached(&mut command).map(drop)
}

/// All that the holder does. Its claim on the pid is its standard input.
pub(crate) fn outlast(record: &Path) {
    let mut held = None;
    // This goes on for up to an hour, and nobody waits for its end. So it looks seldom.
    while still_matters(record, &mut held, SystemTime::now()) {
        thread::sleep(Duration::from_secs(2));
    }
}

/// Whether the next freebuff would need the pid in `record` to be free. That is `held` from the
/// first reading on. Versions 0.0.x never delete their record: the next one writes its own over it.
fn still_matters(record: &Path, held: &mut Option<Pid>, now: SystemTime) -> bool {
    let is_recent = modified(record).is_some_and(|written| now < written + HOUR);
    // It is written in place, so it may be read while it is empty.
    let Some(hour) = read_json::<LiveRecord>(record) else {
        return is_recent;
    };
    let is_running = hour.minutes_left().map_or(is_recent, |minutes| minutes > 0);
    is_running && *held.get_or_insert(hour.pid) == hour.pid
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_with_no_end_matters_for_an_hour_or_until_another_takes_its_place() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("freebuff-instance-owner.json");
        let write = |Pid(pid)| fs::write(&path, format!(r#"{{"pid": {pid}}}"#)).unwrap();
        let pid = processes::this().pid;
        write(pid);
        let found = Freebuff(folder.path().to_owned()).hour_of(&[pid].into());
        assert_eq!(found.unwrap().0, path);

        let mut held = None;
        let mut matters_in = |time| still_matters(&path, &mut held, SystemTime::now() + time);
        assert!(matters_in(HOUR / 2));
        assert!(!matters_in(HOUR * 2));
        fs::write(&path, "").unwrap();
        assert!(matters_in(Duration::ZERO));
        write(Pid(pid.0 + 1));
        assert!(!matters_in(Duration::ZERO));
    }
}
