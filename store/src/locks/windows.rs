//! Locks that belong to a handle. They hold against every other handle, also in this process.

use std::fs::File;
use std::io;
use std::os::windows::io::AsRawHandle;
use std::path::Path;

use windows_sys::Win32::Foundation::ERROR_LOCK_VIOLATION;
use windows_sys::Win32::Storage::FileSystem::{
    LOCK_FILE_FLAGS, LOCKFILE_EXCLUSIVE_LOCK, LOCKFILE_FAIL_IMMEDIATELY, LockFileEx, UnlockFile,
};
use windows_sys::Win32::System::IO::OVERLAPPED;

const SHARED: LOCK_FILE_FLAGS = 0;

/// One connection's handles on the database.
pub(crate) struct FileLocks {
    holder: File,
    /// A handle may share a byte that it holds itself, so another one has to look.
    onlooker: File,
}

impl FileLocks {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        Ok(Self {
            holder: File::open(path)?,
            onlooker: File::open(path)?,
        })
    }

    /// Locks one byte of the database, and says whether it was free. A look also holds it.
    pub(super) fn try_lock(&self, byte: u64) -> io::Result<bool> {
        lock(&self.holder, byte, LOCKFILE_EXCLUSIVE_LOCK)
    }

    pub(super) fn unlock(&self, byte: u64) {
        unlock(&self.holder, byte);
    }

    pub(crate) fn is_locked(&self, byte: u64) -> io::Result<bool> {
        let was_free = lock(&self.onlooker, byte, SHARED)?;
        if was_free {
            unlock(&self.onlooker, byte);
        }
        Ok(!was_free)
    }
}

fn lock(file: &File, byte: u64, kind: LOCK_FILE_FLAGS) -> io::Result<bool> {
    let (low, high) = halves(byte);
    let mut place = OVERLAPPED::default();
    place.Anonymous.Anonymous.Offset = low;
    place.Anonymous.Anonymous.OffsetHigh = high;
    let flags = kind | LOCKFILE_FAIL_IMMEDIATELY;
    // SAFETY: the handle is open and synchronous, so `place` is not used after the call.
    if unsafe { LockFileEx(file.as_raw_handle(), flags, 0, 1, 0, &mut place) } != 0 {
        return Ok(true);
    }
    match io::Error::last_os_error() {
        error if error.raw_os_error() == Some(ERROR_LOCK_VIOLATION as i32) => Ok(false),
        error => Err(error),
    }
}

fn unlock(file: &File, byte: u64) {
    let (low, high) = halves(byte);
    // SAFETY: the handle is open.
    unsafe { UnlockFile(file.as_raw_handle(), low, high, 1, 0) };
}

fn halves(number: u64) -> (u32, u32) {
    (number as u32, (number >> 32) as u32)
}
