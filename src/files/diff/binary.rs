//! A binary file's change, as `git diff --binary` writes it.

use std::io::Write;

use flate2::Compression;
use flate2::write::ZlibEncoder;

const BASE_85: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
/// A line starts with the letter for how many bytes it has, from 1 on.
const LENGTHS: &[u8; 52] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

/// A side has no bytes if the file isn't there.
pub(super) fn write(patch: &mut Vec<u8>, before: Option<&[u8]>, after: Option<&[u8]>) {
    let ids = format!("index {}..{}\n", blob_id(before), blob_id(after));
    patch.extend(ids.bytes());
    patch.extend(b"GIT binary patch\n");
    // The old bytes let git apply it in reverse.
    write_literal(patch, after.unwrap_or_default());
    write_literal(patch, before.unwrap_or_default());
}

/// A whole file, deflated, in lines of base 85.
fn write_literal(patch: &mut Vec<u8>, bytes: &[u8]) {
    let mut deflater = ZlibEncoder::new(Vec::new(), Compression::fast());
    let deflated = deflater
        .write_all(bytes)
        .and_then(|()| deflater.finish())
        .expect("memory takes every write");
    patch.extend(format!("literal {}\n", bytes.len()).bytes());
    for line in deflated.chunks(LENGTHS.len()) {
        patch.push(LENGTHS[line.len() - 1]);
        patch.extend(line.chunks(4).flat_map(base_85));
        patch.push(b'\n');
    }
    patch.push(b'\n');
}

/// Five digits for up to four bytes.
fn base_85(bytes: &[u8]) -> [u8; 5] {
    let mut padded = [0; 4];
    padded[..bytes.len()].copy_from_slice(bytes);
    let number = u32::from_be_bytes(padded);
    [4, 3, 2, 1, 0].map(|place| BASE_85[(number / 85_u32.pow(place) % 85) as usize])
}

/// git's name for the bytes, which it checks before it applies the patch.
fn blob_id(bytes: Option<&[u8]>) -> String {
    let Some(bytes) = bytes else {
        return "0".repeat(40);
    };
    let mut hash = sha1_smol::Sha1::from(format!("blob {}\0", bytes.len()));
    hash.update(bytes);
    hash.digest().to_string()
}
