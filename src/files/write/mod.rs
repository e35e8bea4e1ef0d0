//! Writes files from their snapshots: into the Target, or as a new folder.

mod drafts;
mod folders;
mod plan;
mod restore;
mod swap;
mod writer;

#[cfg(test)]
mod tests;

use std::io::{self, Write};
use std::path::Path;

use bstr::ByteSlice;

pub(super) use self::folders::WRITABLE;
pub(crate) use self::restore::write_folder;
use super::{Error, Node, Result, Transaction};
use crate::system::platform;

/// Makes a file or a link where there is none. `failure` words an error in making it.
pub(super) fn create(
    transaction: &Transaction<'_>,
    path: &Path,
    node: Node,
    failure: impl Fn(io::Error) -> Error,
) -> Result<()> {
    match node {
        Node::Link { text, kind } => {
            let text = transaction.read(text)?;
            platform::make_link(&text.to_path_lossy(), path, kind).map_err(failure)
        }
        Node::File { content, mode } => {
            // It may be a secret, so nobody else can open it before it has its mode.
            let mut file = platform::create_private(path).map_err(&failure)?;
            // This is where a disk fills up, and a storage error has the advice for that.
            transaction.stream(content, |piece| {
                let written = file.write_all(piece);
                written.map_err(|error| Error::storage(path, error))
            })?;
            platform::set_mode(path, mode).map_err(failure)
        }
        _ => Ok(()),
    }
}
