//! Compresses pieces. Each thread keeps its contexts, since making one costs more than a small file.

use std::cell::RefCell;
use std::io::{self, Read};

use zstd::Decoder;
use zstd::bulk::Compressor;
use zstd::zstd_safe::{DCtx, ResetDirective, get_frame_content_size};

use super::name::BLOCK;

const LEVEL: i32 = 1;

thread_local! {
    static PACKER: RefCell<Compressor<'static>> = RefCell::default();
    static UNPACKER: RefCell<DCtx<'static>> = RefCell::default();
}

pub(super) fn pack(piece: &[u8]) -> io::Result<Vec<u8>> {
    PACKER.with_borrow_mut(|packer| {
        packer.set_compression_level(LEVEL)?;
        packer.compress(piece)
    })
}

pub(super) fn unpack(data: &[u8]) -> io::Result<Vec<u8>> {
    UNPACKER.with_borrow_mut(|context| {
        // A damaged piece leaves it in the middle of a frame.
        let reset = context.reset(ResetDirective::SessionOnly);
        reset.map_err(|_| io::ErrorKind::Other)?;
        // A damaged frame may claim any size.
        let size = get_frame_content_size(data).ok().flatten().unwrap_or(0);
        let mut piece = Vec::with_capacity(size.min(BLOCK) as usize);
        Decoder::with_context(data, context).read_to_end(&mut piece)?;
        Ok(piece)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_piece_does_not_spoil_the_next() {
        let piece = b"some text\n".repeat(1000);
        let data = pack(&piece).unwrap();
        assert!(unpack(&data[..data.len() - 3]).is_err());
        assert_eq!(unpack(&data).unwrap(), piece);
    }
}
