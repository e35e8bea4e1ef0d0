//! Locks that belong to a descriptor, and so stay in force whatever else this process does.
//!
//! Closing any descriptor of a file drops all of the process's POSIX locks on it, and SQLite's
//! locks are of that kind. We run inside OMP, whose tools may read any file. Another process would
//! then take itself for the last user of the database, and delete the write-ahead log under us. So
//! SQLite's bytes are locked here a second time.
//!
//! Closing our own descriptors has that same effect, so all of a process's connections share them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use libc::{F_OFD_GETLK, F_OFD_SETLK, F_OFD_SETLKW, F_RDLCK, F_UNLCK, F_WRLCK, c_int, c_short};

/// SQLite's shared lock on the database.
const SHARED: Range<u64> = 0x4000_0002..0x4000_0200;
/// SQLite's "in use" lock on the `-shm` file.
const IN_USE: Range<u64> = 128..129;

/// A file's device and inode. Its path may lead to a new database by now.
type FileId = (u64, u64);

/// The databases that this process has open.
static OPEN: Mutex<BTreeMap<FileId, Descriptors>> = Mutex::new(BTreeMap::new());

struct Descriptors {
    connections: usize,
    database: File,
    _shm: File,
    /// The bytes that this process holds. The kernel doesn't keep a descriptor from its own locks.
    locked: BTreeSet<u64>,
}

/// One connection's share of the descriptors.
pub(crate) struct FileLocks(FileId);

impl FileLocks {
    /// The connection must have read from the database, so that the `-shm` file exists.
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        let path = path.canonicalize()?;
        let mut open = open_databases();
        let id = path.metadata().map(|file| (file.dev(), file.ino()))?;
        if let Some(descriptors) = open.get_mut(&id) {
            descriptors.connections += 1;
        } else {
            let database = File::options().read(true).write(true).open(&path)?;
            let shm = File::open(path.with_extension("db-shm"))?;
            fcntl(&database, F_OFD_SETLKW, F_RDLCK as _, SHARED)?;
            fcntl(&shm, F_OFD_SETLKW, F_RDLCK as _, IN_USE)?;
            open.insert(
                id,
                Descriptors {
                    connections: 1,
                    database,
                    _shm: shm,
                    locked: BTreeSet::new(),
                },
            );
        }
        Ok(Self(id))
    }

    /// Locks one byte of the database, and says whether it was free.
    pub(super) fn try_lock(&self, byte: u64) -> io::Result<bool> {
        self.with(
            |open| match fcntl(&open.database, F_OFD_SETLK, F_WRLCK as _, byte..byte + 1) {
                Ok(_) => Ok(open.locked.insert(byte)),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(false),
                Err(error) => Err(error),
            },
        )
    }

    pub(super) fn unlock(&self, byte: u64) {
        self.with(|open| {
            open.locked.remove(&byte);
            // Unlocking fails only on a closed descriptor, which has lost its locks already.
            let _ = fcntl(&open.database, F_OFD_SETLK, F_UNLCK as _, byte..byte + 1);
        });
    }

    pub(crate) fn is_locked(&self, byte: u64) -> io::Result<bool> {
        self.with(|open| {
            let in_the_way = fcntl(&open.database, F_OFD_GETLK, F_WRLCK as _, byte..byte + 1)?;
            Ok(in_the_way != F_UNLCK as c_short || open.locked.contains(&byte))
        })
    }

    fn with<T>(&self, work: impl FnOnce(&mut Descriptors) -> T) -> T {
        work(
            open_databases()
                .get_mut(&self.0)
                .expect("they stay open while they have a connection"),
        )
    }
}

impl Drop for FileLocks {
    fn drop(&mut self) {
        open_databases().retain(|id, descriptors| {
            if *id == self.0 {
                descriptors.connections -= 1;
            }
            descriptors.connections > 0
        });
    }
}

fn open_databases() -> MutexGuard<'static, BTreeMap<FileId, Descriptors>> {
    OPEN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Returns the kind of lock that the call left in its argument.
fn fcntl(file: &File, command: c_int, kind: c_short, bytes: Range<u64>) -> io::Result<c_short> {
    // SAFETY: `flock` is plain integers, for which zero is valid.
    let mut lock: libc::flock = unsafe { std::mem::zeroed() };
    lock.l_type = kind;
    lock.l_whence = libc::SEEK_SET as _;
    lock.l_start = bytes.start as _;
    lock.l_len = (bytes.end - bytes.start) as _;
    // SAFETY: the descriptor is open, and `lock` outlives the call.
    match unsafe { libc::fcntl(file.as_raw_fd(), command, &mut lock) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(lock.l_type),
    }
}
