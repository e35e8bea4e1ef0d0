//! A text for a field of JSON, which may be too long to hold in memory.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::io::{self, BufReader, BufWriter, Seek, Write};

use bstr::ByteSlice;
use bstr::io::BufReadExt;
use serde::{Serialize, Serializer, ser};
use tempfile::SpooledTempFile;

use crate::Error;

const MOST_IN_MEMORY: usize = 8 << 20;

/// The whole text is made before any of it is printed, so a failure leaves no half of an object.
pub(super) struct Spooled {
    bytes: RefCell<SpooledTempFile>,
    /// Why it could not be read back. `Display` has no way to say that.
    failure: Cell<Option<io::Error>>,
}

impl Spooled {
    pub(super) fn of(
        write: impl FnOnce(&mut dyn Write) -> Result<(), Error>,
    ) -> Result<Self, Error> {
        let mut bytes = SpooledTempFile::new(MOST_IN_MEMORY);
        write(&mut BufWriter::new(&mut bytes))?;
        Ok(Self {
            bytes: RefCell::new(bytes),
            failure: Cell::new(None),
        })
    }
}

/// Bytes that aren't UTF-8 are replaced.
impl fmt::Display for Spooled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut bytes = self.bytes.borrow_mut();
        let mut written = Ok(());
        let read = bytes.rewind().and_then(|()| {
            BufReader::new(&mut *bytes).for_byte_line_with_terminator(|line| {
                written = f.write_str(&line.to_str_lossy());
                Ok(written.is_ok())
            })
        });
        self.failure.set(read.err());
        written
    }
}

impl Serialize for Spooled {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let done = serializer.collect_str(self)?;
        match self.failure.take() {
            Some(failure) => Err(ser::Error::custom(failure)),
            None => Ok(done),
        }
    }
}
