//! Turns what a walk found into entries, and stores the bytes of their files.

use std::fs;
use std::io::{ErrorKind, Read};
use std::path::Path;
use std::sync::atomic::AtomicBool;

use rayon::prelude::*;

use super::check_wanted;
use super::found::{Found, State};
use super::stamps::{Stamp, StampCache};
use super::tree::{Entry, Node};
use crate::files::{Result, Transaction, TreePath};
use crate::system::platform;

pub(in crate::files) struct Reader<'a> {
    pub(in crate::files) transaction: &'a Transaction<'a>,
    pub(in crate::files) root: &'a Path,
    /// The size of the longest file that is stored.
    pub(in crate::files) longest: u64,
    pub(in crate::files) is_unwanted: &'a AtomicBool,
}

impl Reader<'_> {
    /// The entries for the sorted paths in `found`, with their stamps. A file is only opened if
    /// `cache` doesn't vouch for it, or if it `must_be_read`.
    pub(super) fn read_all(
        &self,
        found: Vec<Found>,
        cache: Option<&StampCache>,
        must_be_read: impl Fn(&TreePath) -> bool,
    ) -> Result<(Vec<Entry>, Vec<Stamp>)> {
        let mut unchanged = cache.map(StampCache::unchanged_in_order);
        let cached = found.iter().map(|found| match found.state {
            State::ToRead { stamp, .. } if !must_be_read(&found.path) => {
                unchanged.as_mut()?(&found.path, stamp)
            }
            _ => None,
        });
        let cached: Vec<_> = cached.collect();
        let read = found.into_par_iter().zip(cached).map(|(found, cached)| {
            check_wanted(self.is_unwanted)?;
            self.read(found, cached)
        });
        read.filter_map(Result::transpose).collect()
    }

    /// The entry with its stamp for the cache. A file that is `cached` is not opened, and one that
    /// has vanished since the walk has no entry.
    fn read(&self, found: Found, cached: Option<Node>) -> Result<Option<(Entry, Stamp)>> {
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

    pub(in crate::files) fn file(&self, path: &Path, mode: u16, size: u64) -> Result<Option<Node>> {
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

    pub(in crate::files) fn link(&self, path: &Path) -> Result<Option<Node>> {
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
