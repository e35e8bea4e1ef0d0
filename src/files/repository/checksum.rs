//! Checks an object file against the hash that git or LFS gave it. That needs no git.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use bstr::ByteSlice;
use flate2::read::ZlibDecoder;

use super::walk::is_pack;
use crate::files::{ObjectFormat, TreePath};

/// Whether the file at `place` is intact. `path` is its path in a git directory.
pub(super) fn is_intact(path: &TreePath, place: &Path) -> bool {
    check(path, place).unwrap_or(false)
}

fn check(path: &TreePath, place: &Path) -> io::Result<bool> {
    let mut file = File::open(place)?;
    let name = path.name();
    if is_pack(path) {
        // It ends in the hash of all before, which is as long as the one in its name.
        let digits = name
            .split(|byte| !byte.is_ascii_hexdigit())
            .map(<[u8]>::len);
        let format = ObjectFormat::with_digits(digits.max().unwrap_or(0));
        let body = file
            .metadata()?
            .len()
            .saturating_sub(format.length() as u64);
        let found = hash((&mut file).take(body), format)?;
        let mut expected = Vec::new();
        file.read_to_end(&mut expected)?;
        return Ok(found == expected);
    }

    // LFS names a file by the hash of its bytes, and git by its folder and the rest of the hash.
    let (expected, found) = if ObjectFormat::with_digits(name.len()) == ObjectFormat::Sha256 {
        (name.to_owned(), hash(file, ObjectFormat::Sha256)?)
    } else {
        let id = [path.parent().name(), name].concat();
        let found = hash(ZlibDecoder::new(file), ObjectFormat::with_digits(id.len()))?;
        (id, found)
    };
    Ok(hex::encode(found) == expected.to_str_lossy())
}

fn hash(mut source: impl Read, format: ObjectFormat) -> io::Result<Vec<u8>> {
    let mut hasher = format.hasher();
    io::copy(&mut source, &mut hasher)?;
    Ok(hasher.finish())
}
