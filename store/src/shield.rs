//! Keeps SQLite's file locks in force, whatever other code in this process does.
//!
//! Closing any descriptor of a file drops all of the process's POSIX locks on it. We run inside OMP,
//! whose tools may read any file. Another process would then take itself for the last user of the
//! database, and delete the write-ahead log under us. So the same bytes are also held with locks
//! that belong to a descriptor and not to the process.
//!
//! Closing those descriptors has that same effect, so all of a process's connections share them.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

/// SQLite's shared lock on the database.
const SHARED: (libc::off_t, libc::off_t) = (0x4000_0002, 510);
/// SQLite's "in use" lock on the `-shm` file.
const IN_USE: (libc::off_t, libc::off_t) = (128, 1);

/// For each database: how many connections it has, and the descriptors that hold its locks.
static HELD: Mutex<BTreeMap<PathBuf, (usize, [File; 2])>> = Mutex::new(BTreeMap::new());

/// One connection's share of the locks.
#[derive(Debug)]
pub(crate) struct Shield(PathBuf);

impl Shield {
    /// The connection must have read from the database, so that the `-shm` file exists.
    pub(crate) fn raise(database: &Path) -> io::Result<Self> {
        let database = database.canonicalize()?;
        let mut held = HELD.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((connections, _)) = held.get_mut(&database) {
            *connections += 1;
        } else {
            let files = [hold(&database, SHARED)?, hold(&database.with_extension("db-shm"), IN_USE)?];
            held.insert(database.clone(), (1, files));
        }
        Ok(Self(database))
    }
}

impl Drop for Shield {
    fn drop(&mut self) {
        let mut held = HELD.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((connections, _)) = held.get_mut(&self.0) {
            *connections -= 1;
            if *connections == 0 {
                held.remove(&self.0);
            }
        }
    }
}

fn hold(path: &Path, (start, length): (libc::off_t, libc::off_t)) -> io::Result<File> {
    let file = File::open(path)?;
    // SAFETY: `flock` is plain integers, for which zero is valid.
    let mut lock: libc::flock = unsafe { std::mem::zeroed() };
    (lock.l_type, lock.l_whence) = (libc::F_RDLCK as _, libc::SEEK_SET as _);
    (lock.l_start, lock.l_len) = (start, length);
    // SAFETY: the descriptor is open, and `lock` outlives the call.
    match unsafe { libc::fcntl(file.as_raw_fd(), libc::F_OFD_SETLKW, &lock) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(file),
    }
}
