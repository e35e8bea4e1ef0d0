//! A binary file's change, as `git diff --binary` writes it. No file is held in memory.
//!
//! Each side is given as a delta if the two share any of the chunks that they are stored in. So a
//! small change to a large file is a small patch.

use std::collections::HashMap;
use std::io::{self, Write};

use flate2::Compression;
use flate2::write::ZlibEncoder;

use crate::files::contents::{Hash, hash};
use crate::files::{Content, Error, ObjectFormat, Result, Transaction};

const BASE_85: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
/// A line starts with the letter for how many bytes it has, from 1 on.
const LENGTHS: &[u8; 52] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
/// The most bytes that one instruction of a delta inserts.
const LONGEST_INSERT: usize = 0x7f;

/// A side has no content if the file isn't there.
pub(super) fn write(
    transaction: &Transaction<'_>,
    before: Option<Content>,
    after: Option<Content>,
    format: ObjectFormat,
    out: &mut dyn Write,
) -> Result<()> {
    let read = |content| Side::read(transaction, content, format);
    let (before, after) = rayon::join(|| read(before), || read(after));
    let (before, after) = (before?, after?);
    writeln!(out, "index {}..{}\nGIT binary patch", before.id, after.id).map_err(Error::Output)?;
    after.write_from(&before, transaction, out)?;
    // The old bytes let git apply it in reverse.
    before.write_from(&after, transaction, out)
}

/// The file before the change, or after it.
struct Side {
    content: Option<Content>,
    /// git's name for the bytes, which it checks before it applies the patch.
    id: String,
    chunks: Vec<Chunk>,
}

struct Chunk {
    hash: Hash,
    offset: usize,
    length: usize,
}

impl Side {
    fn read(
        transaction: &Transaction<'_>,
        content: Option<Content>,
        format: ObjectFormat,
    ) -> Result<Self> {
        let mut chunks = Vec::<Chunk>::new();
        let mut id = vec![0; format.length()];
        if let Some(content) = content {
            let mut hasher = format.hasher();
            hasher.update(format!("blob {}\0", content.size).as_bytes());
            transaction.stream(content, |bytes| {
                hasher.update(bytes);
                chunks.push(Chunk {
                    hash: hash(bytes),
                    offset: chunks.last().map_or(0, |last| last.offset + last.length),
                    length: bytes.len(),
                });
                Ok(())
            })?;
            id = hasher.finish();
        }
        Ok(Self {
            content,
            id: hex::encode(id),
            chunks,
        })
    }

    fn size(&self) -> u64 {
        self.content.map_or(0, |content| content.size)
    }

    /// Writes how this side is made from the `other`.
    fn write_from(
        &self,
        other: &Self,
        transaction: &Transaction<'_>,
        out: &mut dyn Write,
    ) -> Result<()> {
        let known: HashMap<_, _> = (other.chunks.iter().map(|chunk| (chunk.hash, chunk))).collect();
        let copy_of = |chunk: &Chunk| known.get(&chunk.hash)?.copy_instruction();
        let copies = Vec::from_iter(self.chunks.iter().map(copy_of));
        let is_delta = copies.iter().any(Option::is_some);

        let sizes = [other.size(), self.size()].map(varint).concat();
        let length_in_delta = |(chunk, copy): (&Chunk, &Option<CopyInstruction>)| match copy {
            Some(copy) => copy.len(),
            None => chunk.length + chunk.length.div_ceil(LONGEST_INSERT),
        };
        let instructions: usize = self.chunks.iter().zip(&copies).map(length_in_delta).sum();
        let (heading, start) = match is_delta {
            true => (format!("delta {}", sizes.len() + instructions), &sizes[..]),
            false => (format!("literal {}", self.size()), &[][..]),
        };
        writeln!(out, "{heading}").map_err(Error::Output)?;

        let mut body = ZlibEncoder::new(Base85Lines::new(out), Compression::fast());
        body.write_all(start).map_err(Error::Output)?;
        if let Some(content) = self.content {
            let mut copies = copies.iter();
            transaction.stream(content, |bytes| {
                let written = match copies.next().copied().flatten() {
                    Some(copy) => body.write_all(&copy),
                    None if is_delta => body.write_all(&insert_instructions(bytes)),
                    None => body.write_all(bytes),
                };
                written.map_err(Error::Output)
            })?;
        }
        (body.finish().and_then(Base85Lines::finish)).map_err(Error::Output)
    }
}

type CopyInstruction = [u8; 8];

impl Chunk {
    /// The first byte says that four bytes of offset follow, and three of length. A length of 0
    /// would stand for 64 KiB.
    fn copy_instruction(&self) -> Option<CopyInstruction> {
        let [a, b, c, d] = u32::try_from(self.offset).ok()?.to_le_bytes();
        match u32::try_from(self.length).ok()?.to_le_bytes() {
            [e, f, g, 0] if self.length > 0 => Some([0xff, a, b, c, d, e, f, g]),
            _ => None,
        }
    }
}

fn insert_instructions(bytes: &[u8]) -> Vec<u8> {
    let mut instructions = Vec::new();
    for part in bytes.chunks(LONGEST_INSERT) {
        instructions.push(part.len() as u8);
        instructions.extend_from_slice(part);
    }
    instructions
}

/// Seven bits to a byte, the lowest first. The eighth says that more follow.
fn varint(mut number: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
    bytes
}

/// Passes bytes on as lines of base 85.
struct Base85Lines<'a> {
    out: &'a mut dyn Write,
    /// Too few for a whole line.
    waiting: Vec<u8>,
}

impl<'a> Base85Lines<'a> {
    fn new(out: &'a mut dyn Write) -> Self {
        let waiting = Vec::new();
        Self { out, waiting }
    }

    fn pass_on(&mut self, count: usize) -> io::Result<()> {
        let mut text = Vec::new();
        for line in self.waiting[..count].chunks(LENGTHS.len()) {
            text.push(LENGTHS[line.len() - 1]);
            line.chunks(4).for_each(|word| text.extend(base_85(word)));
            text.push(b'\n');
        }
        self.waiting.drain(..count);
        self.out.write_all(&text)
    }

    /// Writes the last line, and the blank one that ends them.
    fn finish(mut self) -> io::Result<()> {
        self.pass_on(self.waiting.len())?;
        writeln!(self.out)
    }
}

impl Write for Base85Lines<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.waiting.extend_from_slice(bytes);
        self.pass_on(self.waiting.len() - self.waiting.len() % LENGTHS.len())?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// Five digits for up to four bytes.
fn base_85(bytes: &[u8]) -> [u8; 5] {
    let mut padded = [0; 4];
    padded[..bytes.len()].copy_from_slice(bytes);
    let number = u32::from_be_bytes(padded);
    [4, 3, 2, 1, 0].map(|place| BASE_85[(number / 85_u32.pow(place) % 85) as usize])
}
