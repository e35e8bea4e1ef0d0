//! Brings a folder of dependencies, so that what led to the Target leads into the copy.

use std::io;
use std::path::Path;

use machine::files::COPY_NAMES;
use rayon::prelude::*;

use super::copier::{Copier, Item, Treatment};
use super::python;

/// Where an item is.
#[derive(Clone, Copy)]
enum Around<'a> {
    /// Right inside an environment.
    Environment(&'a Path),
    /// Among that environment's scripts.
    Scripts(&'a Path),
    /// Right inside `node_modules`.
    Packages,
    /// In its `.bin`.
    Shims,
    Other,
}

/// Copies what is at `from`, with all that is in it.
pub(super) fn bring(copier: &Copier<'_>, from: &Path, to: &Path) -> io::Result<()> {
    Item::at(from, to).map_or(Ok(()), |item| bring_item(copier, &item, Around::Other))
}

fn bring_item(copier: &Copier<'_>, item: &Item, around: Around<'_>) -> io::Result<()> {
    let name = item.name();
    match around {
        Around::Packages if COPY_NAMES.dependency_caches.has(name) => Ok(()),
        // A `.git` that is no folder leads back into the Target's repository.
        _ if name == b".git" && !item.kind.is_dir() => Ok(()),
        _ if item.kind.is_dir() => bring_folder(copier, item, around),
        Around::Scripts(environment) if item.kind.is_file() => {
            copier.one(item, Treatment::Lead)?;
            if !python::lead_program(copier.relocation, &item.to, environment)? {
                copier.strand(environment);
            }
            Ok(())
        }
        Around::Shims => copier.one(item, Treatment::Lead),
        _ if COPY_NAMES.path_files.has(name) => copier.one(item, Treatment::Lead),
        _ => copier.one(item, Treatment::Copy),
    }
}

fn bring_folder(copier: &Copier<'_>, folder: &Item, around: Around<'_>) -> io::Result<()> {
    let items = copier.open(folder)?;
    let is_marker = |item: &Item| {
        let mut markers = COPY_NAMES.environment_markers.iter();
        markers.any(|marker| marker.as_bytes() == item.name())
    };
    let inside = match (around, folder.name()) {
        _ if items.iter().any(is_marker) => Around::Environment(&folder.from),
        (Around::Environment(environment), name) if COPY_NAMES.script_folders.has(name) => {
            Around::Scripts(environment)
        }
        (_, b"node_modules") => Around::Packages,
        (Around::Packages, b".bin") => Around::Shims,
        _ => Around::Other,
    };
    (items.par_iter()).try_for_each(|item| bring_item(copier, item, inside))
}
