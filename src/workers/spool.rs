//! What reaches a Worker's host by file, because it must not be in the log: heartbeats, a
//! person's keys, and the agent's calls of tools with the text that they wrote.
//!
//! Each of the last two is a file that the host deletes as it reads it, within a twentieth of a
//! second.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::time::SystemTime;

use machine::worker::WorkerId;
use store::PluginDir;

use super::tool_calls::ToolCall;
use crate::system::console::Typed;
use crate::trace::OrTrace;

const HEARTBEAT: &str = "heartbeat";
const KEYS: &str = "keys";
const SIZE: &str = "size";
const CALLS: &str = "calls";

/// One Worker's folder for these. It is there while its host runs.
pub(crate) struct Spool(PathBuf);

impl Spool {
    pub(crate) fn of(dir: &PluginDir, worker: &WorkerId) -> Self {
        Self(dir.spool(worker))
    }

    pub(super) fn create(&self) -> store::Result<()> {
        fs::create_dir_all(&self.0).map_err(|error| store::Error::io(&self.0, error))
    }

    pub(super) fn remove(&self) {
        // A folder that stays holds at most a few keys and calls, and `forget` removes it too.
        fs::remove_dir_all(&self.0).or_trace("remove a spool");
    }

    pub(super) fn beat(&self) -> io::Result<()> {
        File::create(self.0.join(HEARTBEAT)).map(drop)
    }

    /// Whether a heartbeat has come since the last call.
    pub(super) fn take_beat(&self) -> bool {
        fs::remove_file(self.0.join(HEARTBEAT)).is_ok()
    }

    pub(crate) fn send(&self, typed: &Typed) -> io::Result<()> {
        let (kind, bytes) = match typed {
            Typed::Keys(keys) => (KEYS, keys.clone()),
            Typed::Resized((columns, rows)) => {
                (SIZE, [columns.to_le_bytes(), rows.to_le_bytes()].concat())
            }
        };
        self.put(kind, &bytes)
    }

    pub(super) fn send_calls(&self, calls: &[ToolCall]) -> io::Result<()> {
        self.put(CALLS, &serde_json::to_vec(calls)?)
    }

    fn put(&self, kind: &str, bytes: &[u8]) -> io::Result<()> {
        let nanos = SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_nanos();
        let draft = self.0.join(format!("{nanos:024}-{}", std::process::id()));
        fs::write(&draft, bytes)?;
        fs::rename(&draft, draft.with_extension(kind))
    }

    /// What has been typed since the last call, in order.
    pub(super) fn take_typed(&self) -> Vec<Typed> {
        let read = |(kind, bytes): (&str, Vec<u8>)| match bytes.as_chunks().0 {
            &[columns, rows] if kind == SIZE => Some(Typed::Resized((
                u16::from_le_bytes(columns),
                u16::from_le_bytes(rows),
            ))),
            _ => (kind == KEYS).then_some(Typed::Keys(bytes)),
        };
        self.take(&[KEYS, SIZE]).filter_map(read).collect()
    }

    /// The calls that have ended since the last time, in order.
    pub(super) fn take_calls(&self) -> Vec<ToolCall> {
        let read = |(_, json): (_, Vec<u8>)| serde_json::from_slice::<Vec<_>>(&json).ok();
        self.take(&[CALLS]).filter_map(read).flatten().collect()
    }

    /// Reads and deletes the files of these kinds, oldest first.
    fn take(&self, kinds: &[&'static str]) -> impl Iterator<Item = (&'static str, Vec<u8>)> {
        let entries = fs::read_dir(&self.0).into_iter().flatten().flatten();
        let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
        paths.sort();
        paths.into_iter().filter_map(|path| {
            let kind = kinds
                .iter()
                .find(|&kind| path.extension().is_some_and(|end| end == *kind))?;
            let bytes = fs::read(&path).ok()?;
            fs::remove_file(&path).ok()?;
            Some((*kind, bytes))
        })
    }
}
