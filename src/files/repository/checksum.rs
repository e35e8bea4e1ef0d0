//! Checks an object file against the hash that git or LFS gave it. That needs no git.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use bstr::ByteSlice;
use flate2::read::ZlibDecoder;
use sha2::{Digest, Sha256};

use super::walk::is_pack;
use crate::files::TreePath;

const SHA1_LENGTH: usize = 20;
const SHA256_LENGTH: usize = 32;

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
        let length = length_for(digits.max().unwrap_or(0));
        let body = file.metadata()?.len().saturating_sub(length as u64);
        let found = hash((&mut file).take(body), length)?;
        let mut expected = Vec::new();
        file.read_to_end(&mut expected)?;
        return Ok(found == expected);
    }

    // LFS names a file by the hash of its bytes, and git by its folder and the rest of the hash.
    let (expected, found) = if name.len() == 2 * SHA256_LENGTH {
        (name.to_owned(), hash(file, SHA256_LENGTH)?)
    } else {
        let id = [path.parent().name(), name].concat();
        let found = hash(ZlibDecoder::new(file), length_for(id.len()))?;
        (id, found)
    };
    Ok(hex::encode(found) == expected.to_str_lossy())
}

fn length_for(hex_digits: usize) -> usize {
    if hex_digits == 2 * SHA256_LENGTH {
        SHA256_LENGTH
    } else {
        SHA1_LENGTH
    }
}

fn hash(mut source: impl Read, length: usize) -> io::Result<Vec<u8>> {
    let mut hasher = match length {
        SHA256_LENGTH => Hasher::Sha256(Sha256::new()),
        _ => Hasher::Sha1(sha1_smol::Sha1::new()),
    };
    io::copy(&mut source, &mut hasher)?;
    Ok(match hasher {
        Hasher::Sha1(hasher) => hasher.digest().bytes().to_vec(),
        Hasher::Sha256(hasher) => hasher.finalize().to_vec(),
    })
}

enum Hasher {
    Sha1(sha1_smol::Sha1),
    Sha256(Sha256),
}

impl Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Sha1(hasher) => hasher.update(bytes),
            Self::Sha256(hasher) => hasher.update(bytes),
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
