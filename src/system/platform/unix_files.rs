//! Files on Linux and macOS.

use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use machine::Spelling;
use rustix::fs::{Access, CWD, RenameFlags, access, renameat_with};
use rustix::io::Errno;
use rustix::process::geteuid;

use super::HardLinks;

/// How the usual file system compares names.
pub(crate) const SPELLING: Spelling = Spelling {
    folds_case: cfg!(target_os = "macos"),
    precomposes: cfg!(target_os = "macos"),
};

/// Whether a watch is told at once of a write to a file that stays open. macOS waits for the close.
pub(crate) const REPORTS_EACH_WRITE: bool = cfg!(target_os = "linux");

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

pub(crate) fn hard_links(_path: &Path, file: &Metadata) -> Option<HardLinks> {
    Some(HardLinks {
        file: (file.dev(), file.ino()),
        count: file.nlink(),
    })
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

/// Copies a plain file to a new one, with its mode and its time, and returns its size. The two share
/// their blocks where the file system can do that.
#[cfg(target_os = "linux")]
pub(crate) fn copy_file(from: &Path, to: &Path) -> io::Result<u64> {
    let mut original = open_regular(from)?;
    let found = original.metadata()?;
    let mut copy = create_private(to)?;
    let size = io::copy(&mut original, &mut copy)?;
    copy.set_permissions(found.permissions())?;
    copy.set_modified(found.modified()?)?;
    Ok(size)
}

/// The same. Here the system's own copy keeps the time.
#[cfg(not(target_os = "linux"))]
pub(crate) fn copy_file(from: &Path, to: &Path) -> io::Result<u64> {
    fs::copy(from, to)
}

/// Makes a new file that only its owner can read.
pub(crate) fn create_private(path: &Path) -> io::Result<File> {
    File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(path)
}

/// Makes a folder that only its owner can enter, unless it is there. Those around it are as usual.
pub(crate) fn create_private_folder(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
}

/// Takes away all rights to a folder but its owner's. Windows needs a `_private` one to go by.
pub(crate) fn close_to_others(folder: &Path, _private: &Path) -> io::Result<()> {
    match mode(&folder.metadata()?) {
        mode if mode & 0o077 == 0 => Ok(()),
        mode => set_mode(folder, mode & !0o077),
    }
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

/// Makes two files or links trade places, in one step. Some file systems find that `Unsupported`.
pub(crate) fn exchange(draft: &Path, place: &Path) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    start_writeback(draft);
    rename_with(draft, place, RenameFlags::EXCHANGE)
}

/// ext4 does this by itself before a rename replaces a file, so that a power cut doesn't leave it
/// empty. It doesn't before an exchange.
#[cfg(target_os = "linux")]
fn start_writeback(path: &Path) {
    use std::os::fd::AsRawFd;

    if let Ok(file) = open_regular(path) {
        // SAFETY: The descriptor is open, and the call takes no pointer.
        unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE) };
    }
}

/// Moves a file or a link to `place`, and fails if something is there.
pub(crate) fn rename_new(from: &Path, place: &Path) -> io::Result<()> {
    match rename_with(from, place, RenameFlags::NOREPLACE) {
        Err(error) if error.kind() == io::ErrorKind::Unsupported => {
            if place.symlink_metadata().is_ok() {
                return Err(io::ErrorKind::AlreadyExists.into());
            }
            fs::rename(from, place)
        }
        renamed => renamed,
    }
}

fn rename_with(from: &Path, to: &Path, flags: RenameFlags) -> io::Result<()> {
    match renameat_with(CWD, from, CWD, to, flags) {
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => Err(io::ErrorKind::Unsupported.into()),
        renamed => Ok(renamed?),
    }
}

/// Whether a rename can't cross between `path` and the folder around it.
pub(crate) fn is_mount_point(path: &Path) -> bool {
    // A bind mount can have the device of the folder around it.
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{AtFlags, StatxAttributes, StatxFlags, statx};

        let found = statx(CWD, path, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::empty());
        if found.is_ok_and(|found| found.stx_attributes.contains(StatxAttributes::MOUNT_ROOT)) {
            return true;
        }
    }
    // On an overlay, a file can have another device than its folder. A folder can't.
    path.symlink_metadata().is_ok_and(|found| {
        let around = || path.join("..").metadata();
        found.is_dir() && around().is_ok_and(|around| around.dev() != found.dev())
    })
}

/// Whether only its mode keeps this user from writing in a folder, and this user may change that.
pub(crate) fn is_locked_by_mode(folder: &Path) -> bool {
    let is_own = |found: Metadata| found.uid() == geteuid().as_raw();
    access(folder, Access::WRITE_OK) == Err(Errno::ACCESS) && folder.metadata().is_ok_and(is_own)
}
