//! Files on Linux and macOS.

use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::{Access, access};

/// Whether names that differ only in case are usually one name.
pub(crate) const FOLDS_CASE: bool = cfg!(target_os = "macos");

/// A form of an absolute path under which any name, of any length, is just a name.
pub(crate) fn literal(path: &Path) -> PathBuf {
    path.to_owned()
}

/// Numbers of which at least one changes whenever the file does.
pub(crate) fn identity(file: &Metadata) -> [u64; 7] {
    [
        file.mtime().cast_unsigned(),
        file.mtime_nsec().cast_unsigned(),
        file.ctime().cast_unsigned(),
        file.ctime_nsec().cast_unsigned(),
        file.len(),
        file.ino(),
        file.mode().into(),
    ]
}

/// When the file last changed. No program can set this time.
pub(crate) fn changed_at(file: &Metadata) -> SystemTime {
    let seconds = file.ctime().try_into().unwrap_or(0);
    SystemTime::UNIX_EPOCH + Duration::new(seconds, file.ctime_nsec() as u32)
}

pub(crate) fn mode(file: &Metadata) -> u16 {
    (file.mode() & 0o7777) as u16
}

pub(crate) fn set_mode(path: &Path, mode: u16) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode.into()))
}

/// Opens a plain file. If a link has taken its place it isn't followed, nor is a FIFO waited for.
pub(crate) fn open_regular(path: &Path) -> io::Result<File> {
    let file = File::options()
        .read(true)
        .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
        .open(path)?;
    if file.metadata()?.is_file() {
        Ok(file)
    } else {
        Err(io::ErrorKind::InvalidInput.into())
    }
}

/// Makes a new file that only its owner can read.
pub(crate) fn create_private(path: &Path) -> io::Result<File> {
    File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(path)
}

/// What [`make_link`] needs to make this link again. Here there is only one kind.
pub(crate) fn link_kind(_link: &Path) -> u16 {
    0
}

pub(crate) fn make_link(text: &Path, link: &Path, _kind: u16) -> io::Result<()> {
    symlink(text, link)
}

pub(crate) fn link_directory(target: &Path, link: &Path) -> io::Result<()> {
    symlink(target, link)
}

/// Fails if it is known that `path` could not be written or removed.
pub(crate) fn check_replaceable(path: &Path) -> io::Result<()> {
    let is_folder = |dir: &&Path| dir.symlink_metadata().is_ok_and(|entry| entry.is_dir());
    match path.ancestors().skip(1).find(is_folder) {
        Some(folder) => Ok(access(folder, Access::WRITE_OK)?),
        None => Ok(()),
    }
}

/// Removes a file or a link, and never what that points to.
pub(crate) fn remove(path: &Path) -> io::Result<()> {
    fs::remove_file(path)
}

/// Moves a file or a link to `place`, in one step.
pub(crate) fn replace(draft: &Path, place: &Path) -> io::Result<()> {
    fs::rename(draft, place)
}
