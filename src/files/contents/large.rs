//! Large files. They are cut into chunks at places that their content picks, so a change costs the
//! chunks around it, even if it moves all that follows.
//!
//! The list of the chunks is cut the same way, into groups. One more piece lists the file's name
//! and then its groups, and the table `cuts` leads there from that name.

use std::io::Read;

use fastcdc::v2020::FastCDC;
use rayon::prelude::*;

use super::name::BLOCK;
use super::parts::{Kind, Part};
use super::{Content, Hash, Transaction, hash};
use crate::files::{Error, Result};

/// Smaller chunks would make a change cheaper, but compress worse and take longer to store.
const SHORTEST_CHUNK: usize = 16 << 10;
const USUAL_CHUNK: usize = 32 << 10;
const LONGEST_CHUNK: usize = 128 << 10;
/// One chunk in this many ends its group.
const USUAL_GROUP: u8 = 32;
const LONGEST_GROUP: usize = 64;

/// Where a large file's bytes are.
pub(super) enum Layout {
    Cut {
        list: Hash,
        groups: Vec<Hash>,
    },
    /// Format 1 stored the very blocks that the file is named by.
    Blocks(Vec<Hash>),
}

impl Transaction<'_> {
    /// There is nothing if `source` can't be read to its end.
    pub(super) fn store_large(&self, mut source: impl Read) -> Result<Option<Content>> {
        let mut blocks = Vec::new();
        let mut chunks = Vec::new();
        let mut size = 0;
        let mut uncut = Vec::with_capacity(BLOCK as usize + LONGEST_CHUNK + 1);
        loop {
            let Ok(length) = source.by_ref().take(BLOCK).read_to_end(&mut uncut) else {
                return Ok(None);
            };
            if length > 0 {
                blocks.push(hash(&uncut[uncut.len() - length..]));
            }
            size += length as u64;
            let is_at_end = (length as u64) < BLOCK;
            chunks.extend(self.put_chunks(&mut uncut, is_at_end)?);
            if is_at_end {
                break;
            }
        }
        let content = Content::of_blocks(&blocks, size);
        self.put_layout(content.hash, &chunks)?;
        Ok(Some(content))
    }

    /// Takes chunks off the start of `uncut`, and stores them.
    fn put_chunks(&self, uncut: &mut Vec<u8>, is_at_end: bool) -> Result<Vec<Hash>> {
        let cuts = FastCDC::new(uncut, SHORTEST_CHUNK, USUAL_CHUNK, LONGEST_CHUNK);
        let mut chunks = Vec::from_iter(cuts.map(|cut| &uncut[cut.offset..][..cut.length]));
        if !is_at_end {
            // It ends where the reading stopped, and not where its content says.
            chunks.pop();
        }
        let length: usize = chunks.iter().map(|chunk| chunk.len()).sum();
        let hashes = chunks.into_par_iter().map(|chunk| self.put_piece(chunk));
        let hashes = hashes.collect();
        uncut.drain(..length);
        hashes
    }

    fn put_layout(&self, name: Hash, chunks: &[Hash]) -> Result<()> {
        let groups = chunks.split_inclusive(|chunk| chunk[0].is_multiple_of(USUAL_GROUP));
        let mut list = vec![name];
        for group in groups.flat_map(|group| group.chunks(LONGEST_GROUP)) {
            list.push(self.put_list(group)?);
        }
        let list = self.put_list(&list)?;
        if self.list_of(&name)? != Some(list) {
            // The same bytes may be counted in another layout, such as format 1's.
            self.close(Part::new(Kind::LargeFile, name))?;
            self.execute("REPLACE INTO cuts VALUES (?, ?)", [name, list])?;
        }
        Ok(())
    }

    pub(super) fn layout(&self, name: &Hash) -> Result<Layout> {
        let Some(list) = self.list_of(name)? else {
            return Ok(Layout::Blocks(self.get_list(name)?));
        };
        match self.get_list(&list)?.split_first() {
            Some((first, groups)) if first == name => Ok(Layout::Cut {
                list,
                groups: groups.to_vec(),
            }),
            // No hash covers the row that has led here.
            _ => Err(Error::ContentsGone),
        }
    }

    fn list_of(&self, name: &Hash) -> Result<Option<Hash>> {
        let select = "SELECT list FROM cuts WHERE name = ? AND length(list) = 32";
        Ok(self.rows(select, [name])?.pop().map(|(list,)| list))
    }

    pub(super) fn stream_large(
        &self,
        name: &Hash,
        mut take: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        match self.layout(name)? {
            Layout::Blocks(blocks) => {
                for block in &blocks {
                    take(&self.get_piece(block)?)?;
                }
            }
            Layout::Cut { groups, .. } => {
                for group in &groups {
                    for chunk in self.map_pieces(&self.get_list(group)?, Ok)? {
                        take(&chunk)?;
                    }
                }
            }
        }
        Ok(())
    }
}
