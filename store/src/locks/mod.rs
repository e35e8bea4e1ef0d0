//! Locks that the kernel holds on the database's file, and drops when their process dies.
//!
//! A process proves with a [`Lease`] that it is still at work. Unlike a pid, that means the same to
//! a process in a container. Unlike a lock on a file of its own, it can't be deleted without the
//! log.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::path::Path;

use sha2::{Digest, Sha256};

pub(crate) use self::system::FileLocks;
use crate::{Log, Result, StreamName};

/// Leases are on bytes from here on, which no database reaches.
const FIRST_BYTE: u64 = 1 << 48;

/// What a process can hold a lease on.
#[derive(Clone, Copy)]
pub enum Leased<'a> {
    /// The Lock, which is the right to run a Task.
    Lock,
    /// The right to write to this Target from its snapshots. It holds off a first snapshot there.
    Writing(&'a Path),
    /// A stream, which only its writer ever leases.
    Stream(&'a StreamName),
    /// The right to thin old snapshots.
    Thinning,
    /// The right to wait for that.
    NextThinning,
}

impl Leased<'_> {
    pub(crate) fn byte(self) -> u64 {
        match self {
            Self::Lock => FIRST_BYTE,
            Self::Writing(target) => byte_for(target.as_os_str().as_encoded_bytes()),
            Self::Stream(stream) => byte_for(stream.as_str().as_bytes()),
            Self::Thinning => byte_for(b"thinning"),
            Self::NextThinning => byte_for(b"next thinning"),
        }
    }
}

/// Seven bytes of the hash keep the sum within a file offset. Every release has to pick the same
/// byte, so that a newer one sees an older one's leases.
fn byte_for(name: &[u8]) -> u64 {
    let mut offset = [0; 8];
    offset[1..].copy_from_slice(&Sha256::digest(name)[..7]);
    FIRST_BYTE + 2 + u64::from_be_bytes(offset)
}

/// One holder's right to something, until this is dropped or its process dies.
pub struct Lease {
    log: Log,
    byte: u64,
}

impl Log {
    /// Takes a lease, unless somebody holds it.
    pub fn lease(&self, what: Leased<'_>) -> Result<Option<Lease>> {
        let byte = what.byte();
        Ok(self.located(self.locks().try_lock(byte))?.then(|| Lease {
            log: self.clone(),
            byte,
        }))
    }

    /// Whether any process, this one included, holds the lease.
    pub fn is_leased(&self, what: Leased<'_>) -> Result<bool> {
        self.located(self.locks().is_locked(what.byte()))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.log.locks().unlock(self.byte);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::PluginDir;

    #[test]
    fn a_stream_is_leased_on_the_byte_that_earlier_releases_use() {
        let stream = StreamName("task/1".to_owned());
        assert_eq!(Leased::Stream(&stream).byte(), 0x39_de28_feb1_18db);
    }

    #[test]
    fn a_lease_has_one_holder_even_within_a_process() {
        let scratch = tempfile::tempdir().unwrap();
        let dir = PluginDir(scratch.path().to_owned());
        let first = Log::open(&dir).unwrap();
        let second = Log::open(&dir).unwrap();
        let stream = StreamName("task/1".to_owned());

        let lease = first.lease(Leased::Lock).unwrap();
        assert!(lease.is_some() && second.lease(Leased::Lock).unwrap().is_none());
        assert!(first.is_leased(Leased::Lock).unwrap() && second.is_leased(Leased::Lock).unwrap());
        assert!(!second.is_leased(Leased::Stream(&stream)).unwrap());

        drop(lease);
        assert!(
            !first.is_leased(Leased::Lock).unwrap()
                && second.lease(Leased::Lock).unwrap().is_some()
        );
    }
}
