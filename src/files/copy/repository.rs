//! Gives a copy a git directory of its own, in which git works as in the original's.
//!
//! It is a copy of that directory, so it has the filters' keys, the hooks, the stash and any merge in
//! progress. Only the settings differ: see `git/settings.rs`.
//!
//! The objects are copied too. Borrowed ones would go with a gc in the original, and a hard link would
//! let a command in the copy damage the original's, even a confined one.

use std::fs;
use std::io;
use std::path::Path;

use bstr::ByteSlice;

use super::copier::{Copier, Item, Treatment};
use crate::files::git::{Folders, Git, read_if_present};
use crate::system::Environment;

/// What a linked worktree takes from the directory that it shares. The rest there is another
/// worktree's.
const SHARED: [&str; 11] = [
    "packed-refs",
    "refs",
    "reftable",
    "logs",
    "info",
    "hooks",
    "shallow",
    "rr-cache",
    "lfs",
    "annex",
    "git-crypt",
];
/// What ties a git directory to its place, or is written anew.
const LEFT_OUT: [&str; 11] = [
    "objects",
    "config",
    "config.worktree",
    "worktrees",
    "modules",
    "commondir",
    "gitdir",
    "locked",
    "gc.pid",
    "gc.log",
    "fsmonitor--daemon",
];

/// If `original` is no repository that git can read, `copy` gets an empty one, so that git finds none
/// further out.
pub(super) fn clone(
    copier: &Copier<'_>,
    original: &Path,
    copy: &Path,
    environment: &Environment,
) -> io::Result<()> {
    let Some(new) = Git::in_folder(copy, environment) else {
        return Ok(());
    };
    let old = Git::at(original, environment);
    let settings = old.as_ref().map(Git::settings_for_copy).transpose()?;
    let Some((old, settings)) = old.zip(settings.flatten()) else {
        return Ok(new.init()?);
    };

    let Folders { own, common } = Folders::of(original)?;
    let git_dir = copy.join(".git");
    let is_linked = own != common;
    let is_own = |name: &str| !(LEFT_OUT.contains(&name) || is_linked && name == "reftable");
    copy_parts(copier, &own, &git_dir, is_own)?;
    if is_linked {
        copy_parts(copier, &common, &git_dir, |name| SHARED.contains(&name))?;
    }
    // The refs came first, so that all that they lead to is among these.
    copy_objects(copier, &common.join("objects"), &git_dir.join("objects"))?;

    let led = copier.relocation.text_into_copy(&settings);
    fs::write(git_dir.join("config"), led.unwrap_or(settings))?;
    // A table of refs has a worktree's HEAD too, and this one's is the main worktree's.
    if is_linked && git_dir.join("reftable").exists() {
        new.set_head(&old.head()?)?;
    }
    Ok(())
}

/// A file that is there already stays.
fn copy_parts(
    copier: &Copier<'_>,
    from: &Path,
    to: &Path,
    is_wanted: impl Fn(&str) -> bool,
) -> io::Result<()> {
    let Some(folder) = Item::at(&fs::canonicalize(from)?, to) else {
        return Ok(());
    };
    let treatment = |item: &Item| {
        let place = item.to.strip_prefix(to).ok()?;
        let is_there = || !item.kind.is_dir() && item.to.symlink_metadata().is_ok();
        if item.name().ends_with(b".lock") || place.starts_with("lfs/tmp") || is_there() {
            None
        } else if place.starts_with("hooks") {
            Some(Treatment::Lead)
        } else {
            Some(Treatment::Copy)
        }
    };
    for mut part in copier.open(&folder)? {
        // A link here leads to a folder that is shared with another repository.
        if part.kind.is_symlink() && part.name() != b"HEAD" {
            let behind = fs::canonicalize(&part.from).ok();
            part = (behind.and_then(|from| Item::at(&from, &part.to))).unwrap_or(part);
        }
        if is_wanted(&part.to.file_name().unwrap_or_default().to_string_lossy()) {
            copier.all(&part, &treatment)?;
        }
    }
    Ok(())
}

/// A gc writes its new pack before it removes what that replaces. So whatever vanishes during one
/// pass is in a pack that the next finds.
fn copy_objects(copier: &Copier<'_>, from: &Path, to: &Path) -> io::Result<()> {
    let from = fs::canonicalize(from)?;
    let treatment = |item: &Item| {
        // `info` has caches that git writes again, and `alternates`.
        let is_passing = item.name() == b"info" || item.name().contains_str("tmp");
        (!is_passing).then_some(Treatment::Copy)
    };
    let packs = || Vec::from_iter(names_in(&from.join("pack")));
    let mut listed = packs();
    if let Some(objects) = Item::at(&from, to) {
        copier.all(&objects, &treatment)?;
    }
    while listed != packs() {
        listed = packs();
        let items = listed.iter().map(|name| Path::new("pack").join(name));
        for new in items.filter_map(|name| Item::at(&from.join(&name), &to.join(&name))) {
            if !new.to.exists() {
                copier.all(&new, &treatment)?;
            }
        }
    }

    fs::create_dir_all(to.join("info"))?;
    let Some(alternates) = read_if_present(&from.join("info").join("alternates"))? else {
        return Ok(());
    };
    let absolute = |line: &[u8]| dunce::simplified(&from).join(line.to_path_lossy());
    let folders = Vec::from_iter(alternates.lines().map(absolute));
    let lines = (folders.iter()).map(|folder| folder.as_os_str().as_encoded_bytes());
    fs::write(to.join("info/alternates"), bstr::join("\n", lines))
}

fn names_in(folder: &Path) -> impl Iterator<Item = std::ffi::OsString> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.file_name())
}
