//! Turns what a walk found into entries, and stores the bytes of their files.

use std::fs;
use std::io::{ErrorKind, Read};
use std::path::Path;

use super::stamps::Stamp;
use super::tree::{Entry, Node};
use super::walk::{Found, State};
use crate::files::{Result, Transaction};
use crate::system::platform;

pub(super) struct Reader<'a> {
    pub(super) transaction: &'a Transaction<'a>,
    pub(super) root: &'a Path,
    /// The size of the longest file that is stored.
    pub(super) longest: u64,
}

impl Reader<'_> {
    /// The entry with its stamp for the cache. A file that is `cached` is not opened, and one that
    /// has vanished since the walk has no entry.
    pub(super) fn read(
        &self,
        found: Found,
        cached: Option<Node>,
    ) -> Result<Option<(Entry, Stamp)>> {
        let node = match (&found.state, cached) {
            (&State::Known(node), _) | (_, Some(node)) => Some(node),
            (State::ToRead { is_link: true, .. }, _) => self.link(&found.path.under(self.root))?,
            (&State::ToRead { mode, size, .. }, _) => {
                self.file(&found.path.under(self.root), mode, size)?
            }
        };
        let Some(node) = node else {
            return Ok(None);
        };
        let stamp = match found.state {
            State::ToRead {
                stamp,
                is_stamp_reliable: true,
                ..
            } => stamp,
            _ => Stamp::default(),
        };
        let entry = Entry {
            path: found.path,
            node,
            is_ignored: found.is_ignored,
        };
        Ok(Some((entry, stamp)))
    }

    fn file(&self, path: &Path, mode: u16, size: u64) -> Result<Option<Node>> {
        let content = match platform::open_regular(path) {
            // It may have grown since the walk. One more byte shows whether that is past the limit.
            Ok(file) => self.transaction.store(file.take(self.longest + 1), size)?,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Err(_) => None,
        };
        Ok(Some(match content {
            Some(content) if content.size <= self.longest => Node::File { content, mode },
            _ => Node::UnreadFile { size },
        }))
    }

    fn link(&self, path: &Path) -> Result<Option<Node>> {
        let text = match fs::read_link(path) {
            Ok(text) => {
                let bytes = text.as_os_str().as_encoded_bytes();
                self.transaction.store(bytes, bytes.len() as u64)?
            }
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Err(_) => None,
        };
        Ok(Some(match text {
            Some(text) => Node::Link {
                text,
                kind: platform::link_kind(path),
            },
            None => Node::UnreadFile { size: 0 },
        }))
    }
}
