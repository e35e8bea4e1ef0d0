//! Confinement on Linux, by Landlock.

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::{fs, io, panic, thread};

use landlock::{
    ABI, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, path_beneath_rules,
};
use rustix::fs::{Access, access};

/// The rights to write of this version are withheld. A later one's would block sockets too.
const WITHHELD: ABI = ABI::V3;
/// The oldest version that will do. The first refuses every rename between two folders.
const OLDEST: ABI = ABI::V2;

/// Terminals, graphics and sound, and a process's own settings. None of them holds a user's file.
const DEVICE_FOLDERS: [&str; 6] = [
    "/dev/pts",
    "/dev/mqueue",
    "/dev/dri",
    "/dev/snd",
    "/dev/bus",
    "/proc",
];

/// Why no program can be confined here, if that is so.
pub(crate) fn obstacle() -> Option<&'static str> {
    let obstacle = "that needs Linux 5.19 or later, with Landlock turned on";
    ruleset().is_err().then_some(obstacle)
}

/// Runs `spawn` so that the processes which it starts can write only to `writable` and to devices.
/// A path that doesn't exist allows nothing.
///
/// Landlock binds a thread and all that it starts, for good. So `spawn` has a thread of its own.
pub(crate) fn confined<T: Send>(
    writable: &[PathBuf],
    spawn: impl FnOnce() -> T + Send,
) -> io::Result<T> {
    let restrict = || {
        let paths = writable.iter().cloned().chain(devices());
        let rules = path_beneath_rules(paths, AccessFs::from_write(WITHHELD));
        ruleset()?.add_rules(rules)?.restrict_self()
    };
    thread::scope(|scope| {
        let work = || restrict().map(|_| spawn()).map_err(io::Error::other);
        let thread = thread::Builder::new().spawn_scoped(scope, work)?;
        (thread.join()).unwrap_or_else(|cause| panic::resume_unwind(cause))
    })
}

fn ruleset() -> Result<RulesetCreated, RulesetError> {
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_write(OLDEST))?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_write(WITHHELD))?
        .create()
}

/// Disks are left out, as root could overwrite any file through one.
fn devices() -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir("/dev").into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_char_device()))
        .map(|entry| entry.path())
        .chain(DEVICE_FOLDERS.map(PathBuf::from))
}

/// Whether this process, which is not confined, could write `path` or create it.
pub(crate) fn could_write(path: &Path) -> bool {
    let nearest = path.ancestors().find(|path| path.exists());
    nearest.is_some_and(|path| access(path, Access::READ_OK | Access::WRITE_OK).is_ok())
}
