//! What a snapshot is made of. Counting, forecasts and checks all follow this one graph.

use machine::files::SnapshotId;
use rusqlite::ToSql;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};

use super::large::Layout;
use super::{Content, Hash, Transaction};
use crate::files::snapshot::{Tree, root_hash};
use crate::files::{Error, Result};

/// What a hash is taken for. The same bytes can be several things, such as an empty file and an
/// empty snapshot. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::FromRepr)]
#[repr(u8)]
pub(super) enum Kind {
    /// A snapshot with all of its files.
    Snapshot = 0,
    /// Only a snapshot's tree, which is what thinning leaves of it.
    Outline = 1,
    /// A run of entries, with their files.
    Run = 2,
    LargeFile = 3,
    /// A list of a large file's chunks.
    Group = 4,
    /// Bytes that need no others.
    Piece = 5,
}

/// Something that is stored. It needs its children, and any piece with its own hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Part {
    pub(super) kind: Kind,
    pub(super) hash: Hash,
}

impl Part {
    pub(super) fn new(kind: Kind, hash: Hash) -> Self {
        Self { kind, hash }
    }

    pub(super) fn snapshot(id: &SnapshotId) -> Result<Self> {
        Ok(Self::new(Kind::Snapshot, root_hash(id)?))
    }

    pub(super) fn file(content: Content) -> Self {
        let kind = if content.is_large() {
            Kind::LargeFile
        } else {
            Kind::Piece
        };
        Self::new(kind, content.hash)
    }
}

impl Transaction<'_> {
    /// What `part` is made of. There is no telling if it is damaged or missing.
    pub(super) fn children(&self, part: Part) -> Result<Option<Vec<Part>>> {
        if_intact(self.read_children(part))
    }

    fn read_children(&self, Part { kind, hash }: Part) -> Result<Vec<Part>> {
        let all = |kind, hashes: Vec<Hash>| {
            Vec::from_iter(hashes.into_iter().map(|hash| Part::new(kind, hash)))
        };
        Ok(match kind {
            Kind::Snapshot => all(Kind::Run, self.get_list(&hash)?),
            Kind::Outline | Kind::Group => all(Kind::Piece, self.get_list(&hash)?),
            Kind::Run => {
                let entries = Tree::from_runs(self, [&hash])?.entries;
                let contents = entries.iter().filter_map(|entry| entry.node.content());
                contents.map(Part::file).collect()
            }
            Kind::LargeFile => match self.layout(&hash)? {
                Layout::Blocks(blocks) => all(Kind::Piece, blocks),
                Layout::Cut { list, groups } => {
                    let mut children = all(Kind::Group, groups);
                    children.push(Part::new(Kind::Piece, list));
                    children
                }
            },
            Kind::Piece => Vec::new(),
        })
    }
}

/// A piece that is missing or damaged is a finding, and any other error is an error.
pub(super) fn if_intact<T>(read: Result<T>) -> Result<Option<T>> {
    match read {
        Ok(value) => Ok(Some(value)),
        Err(Error::ContentsGone) => Ok(None),
        Err(error) => Err(error),
    }
}

impl ToSql for Kind {
    fn to_sql(&self, place: Assign) -> rusqlite::Result<()> {
        (*self as u8).to_sql(place)
    }
}

impl FromSql for Kind {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let number = u8::column_result(value)?;
        Self::from_repr(number).ok_or(FromSqlError::OutOfRange(number.into()))
    }
}
