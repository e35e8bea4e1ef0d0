//! Files on Windows.

use std::collections::BTreeSet;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::fs::{FileTypeExt, MetadataExt, OpenOptionsExt, symlink_dir, symlink_file};
use std::os::windows::io::AsRawHandle;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use machine::Spelling;
use windows_sys::Win32::Foundation::{
    ERROR_INVALID_FUNCTION, ERROR_NOT_SUPPORTED, ERROR_SHARING_VIOLATION,
};
use windows_sys::Win32::Security::{
    DACL_SECURITY_INFORMATION, GetFileSecurityW, PROTECTED_DACL_SECURITY_INFORMATION,
    SE_DACL_PROTECTED, SetFileSecurityW, SetSecurityDescriptorControl,
};
use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, DELETE, FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_OPEN_REPARSE_POINT,
    FILE_READ_DATA, FILE_SHARE_DELETE, FILE_SHARE_READ, FILE_SHARE_WRITE,
    GetFileInformationByHandle, MoveFileExW,
};

use super::HardLinks;

/// How the usual file system compares names.
pub(crate) const SPELLING: Spelling = Spelling {
    folds_case: true,
    precomposes: false,
};

/// Whether a watch is told at once of a write to a file that stays open. Here that waits for the
/// cache to be flushed.
pub(crate) const REPORTS_EACH_WRITE: bool = false;

const SHARE_ALL: u32 = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

const FILE_LINK: u16 = 0;
const FOLDER_LINK: u16 = 1;
const JUNCTION: u16 = 2;

/// A form of an absolute path under which any name, of any length, is just a name. That includes
/// `nul`.
pub(crate) fn literal(path: &Path) -> PathBuf {
    // Only a folder that exists has a canonical form, which starts with `\\?\`.
    let literal = |base: &Path| {
        let rest = path.strip_prefix(base).ok()?;
        let mut literal = fs::canonicalize(base).ok()?;
        literal.extend(rest);
        Some(literal)
    };
    path.ancestors()
        .find_map(literal)
        .unwrap_or_else(|| path.to_owned())
}

/// Numbers of which at least one changes whenever the file does, unless a program then sets its
/// time back.
pub(crate) fn identity(file: &Metadata) -> [u64; 4] {
    [
        file.last_write_time(),
        file.creation_time(),
        file.len(),
        file.file_attributes().into(),
    ]
}

/// When the file last changed. A copy keeps its original's time of writing, but is created anew.
pub(crate) fn changed_at(file: &Metadata) -> SystemTime {
    [file.modified(), file.created()]
        .into_iter()
        .flatten()
        .max()
        .unwrap_or(SystemTime::UNIX_EPOCH)
}

/// There is no telling for a file that can't be opened.
pub(crate) fn hard_links(path: &Path, _file: &Metadata) -> Option<HardLinks> {
    let opened = File::options()
        .access_mode(0)
        .custom_flags(FILE_FLAG_OPEN_REPARSE_POINT | FILE_FLAG_BACKUP_SEMANTICS)
        .open(path)
        .ok()?;
    let mut found = BY_HANDLE_FILE_INFORMATION::default();
    // SAFETY: The handle is open, and `found` outlives the call.
    if unsafe { GetFileInformationByHandle(opened.as_raw_handle(), &mut found) } == 0 {
        return None;
    }
    let number = u64::from(found.nFileIndexHigh) << 32 | u64::from(found.nFileIndexLow);
    Some(HardLinks {
        file: (found.dwVolumeSerialNumber.into(), number),
        count: found.nNumberOfLinks.into(),
    })
}

/// Only whether a file is read-only. On a folder, that attribute means something else.
pub(crate) fn mode(file: &Metadata) -> u16 {
    if file.is_dir() {
        0o755
    } else if file.permissions().readonly() {
        0o444
    } else {
        0o644
    }
}

pub(crate) fn set_mode(path: &Path, mode: u16) -> io::Result<()> {
    let file = fs::symlink_metadata(path)?;
    let mut permissions = file.permissions();
    let is_read_only = mode & 0o200 == 0;
    if !file.is_file() || permissions.readonly() == is_read_only {
        return Ok(());
    }
    permissions.set_readonly(is_read_only);
    fs::set_permissions(path, permissions)
}

/// Opens a plain file, and leaves others free to write, rename and delete it.
pub(crate) fn open_regular(path: &Path) -> io::Result<File> {
    File::open(path)
}

/// Makes a new file, which inherits who may read it.
pub(crate) fn create_private(path: &Path) -> io::Result<File> {
    File::create_new(path)
}

/// Makes a folder unless it is there. It inherits who may enter it, until [`close_to_others`].
pub(crate) fn create_private_folder(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)
}

/// Copies a plain file to a new one, with its time, and returns its size. On ReFS, as on a Dev Drive,
/// the two share their blocks.
pub(crate) fn copy_file(from: &Path, to: &Path) -> io::Result<u64> {
    fs::copy(from, to)
}

/// Gives an empty folder the access list of a `private` one, in the place of what it inherits.
pub(crate) fn close_to_others(folder: &Path, private: &Path) -> io::Result<()> {
    // An access list has at most 64 KiB, and its descriptor a few bytes more.
    const ROOM: u32 = 65 << 10;

    let (folder, private) = (wide(folder), wide(&literal(private)));
    let mut buffer = vec![0_u32; ROOM as usize / size_of::<u32>()];
    let descriptor = buffer.as_mut_ptr().cast();
    let list = DACL_SECURITY_INFORMATION;
    let mut needed = 0;
    // SAFETY: Both strings end in a zero. The buffer is aligned, has `ROOM` bytes and outlives the
    // calls, and the first of them puts a valid descriptor into it for the others.
    let is_set = unsafe {
        GetFileSecurityW(private.as_ptr(), list, descriptor, ROOM, &mut needed) != 0
            && SetSecurityDescriptorControl(descriptor, SE_DACL_PROTECTED, SE_DACL_PROTECTED) != 0
            && SetFileSecurityW(
                folder.as_ptr(),
                list | PROTECTED_DACL_SECURITY_INFORMATION,
                descriptor,
            ) != 0
    };
    if is_set {
        return Ok(());
    }
    let error = io::Error::last_os_error();
    match error.raw_os_error().map(i32::cast_unsigned) {
        // A file system such as FAT has no access lists.
        Some(ERROR_INVALID_FUNCTION | ERROR_NOT_SUPPORTED) => Ok(()),
        _ => Err(error),
    }
}

/// What [`make_link`] needs to make this link again.
pub(crate) fn link_kind(link: &Path) -> u16 {
    if !is_folder_link(link) {
        FILE_LINK
    } else if junction::get_target(link).is_ok() {
        JUNCTION
    } else {
        FOLDER_LINK
    }
}

pub(crate) fn make_link(text: &Path, link: &Path, kind: u16) -> io::Result<()> {
    match kind {
        JUNCTION => link_directory(text, link),
        FOLDER_LINK => symlink_dir(text, link),
        _ => symlink_file(text, link),
    }
}

/// A junction, since a symbolic link needs a privilege.
pub(crate) fn link_directory(target: &Path, link: &Path) -> io::Result<()> {
    let created = junction::create(target, link);
    if created.is_err() {
        // A failure can leave an empty directory behind. The caller hears of that failure.
        let _ = fs::remove_dir(link);
    }
    created
}

/// Fails if it is known that `path` could not be written or removed.
pub(crate) fn check_replaceable(path: &Path) -> io::Result<()> {
    if is_denied(path, DELETE, SHARE_ALL) {
        let why = "another program has it open. Close it there, and try again";
        return Err(io::Error::other(why));
    }
    Ok(())
}

/// Those of `files` that some process has open for writing. One that shares nothing can't be told
/// from a reader.
pub(crate) fn open_for_writing(files: &[PathBuf]) -> BTreeSet<&Path> {
    let is_open = |file: &&Path| {
        is_denied(file, FILE_READ_DATA, SHARE_ALL & !FILE_SHARE_WRITE)
            && !is_denied(file, FILE_READ_DATA, SHARE_ALL)
    };
    files.iter().map(PathBuf::as_path).filter(is_open).collect()
}

/// Whether the handles that are open on `path` rule out one with this `access` and `sharing`.
fn is_denied(path: &Path, access: u32, sharing: u32) -> bool {
    let opened = File::options()
        .access_mode(access)
        .share_mode(sharing)
        .custom_flags(FILE_FLAG_OPEN_REPARSE_POINT | FILE_FLAG_BACKUP_SEMANTICS)
        .open(path);
    opened.is_err_and(|error| error.raw_os_error() == Some(ERROR_SHARING_VIOLATION as i32))
}

/// Removes a file or a link, and never what that points to.
pub(crate) fn remove(path: &Path) -> io::Result<()> {
    if is_folder_link(path) {
        return fs::remove_dir(path);
    }
    set_mode(path, 0o644)?;
    fs::remove_file(path)
}

/// Moves a file or a link to `place`. That is one step, unless either is a link to a folder.
pub(crate) fn replace(draft: &Path, place: &Path) -> io::Result<()> {
    if place.symlink_metadata().is_ok() {
        if is_folder_link(draft) || is_folder_link(place) {
            remove(place)?;
        } else {
            set_mode(place, 0o644)?;
        }
    }
    fs::rename(draft, place)
}

/// Windows can't make two files trade places in one step.
pub(crate) fn exchange(_draft: &Path, _place: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Moves a file or a link to `place`, and fails if something is there. Both paths are [`literal`].
pub(crate) fn rename_new(from: &Path, place: &Path) -> io::Result<()> {
    let [from, place] = [from, place].map(wide);
    // SAFETY: Both strings end in a zero, and outlive the call.
    if unsafe { MoveFileExW(from.as_ptr(), place.as_ptr(), 0) } == 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(())
}

/// A volume that is mounted in a folder counts as a link here, and so is never entered.
pub(crate) fn is_mount_point(_path: &Path) -> bool {
    false
}

/// No attribute of a folder forbids writing in it.
pub(crate) fn is_locked_by_mode(_folder: &Path) -> bool {
    false
}

fn is_folder_link(path: &Path) -> bool {
    path.symlink_metadata()
        .is_ok_and(|entry| entry.file_type().is_symlink_dir())
}

/// A path as the system takes it, with a zero at its end.
fn wide(path: &Path) -> Vec<u16> {
    path.as_os_str().encode_wide().chain([0]).collect()
}
