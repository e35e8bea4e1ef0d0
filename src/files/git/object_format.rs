//! The hash by which a repository names its objects.

use std::io::{self, Write};
use std::path::Path;

use sha1::Sha1;
use sha2::{Digest, Sha256};

use super::Git;
use crate::system::Environment;
use crate::trace::OrTrace;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ObjectFormat {
    Sha1,
    Sha256,
}

/// Hashes what is written to it.
pub(in crate::files) enum Hasher {
    Sha1(Sha1),
    Sha256(Sha256),
}

impl ObjectFormat {
    /// That of the repository at `root`. Outside of one, git uses SHA-1.
    pub(crate) fn of(root: &Path, environment: &Environment) -> Self {
        let answer = Git::at(root, environment).and_then(|git| {
            git.query("rev-parse", &["--show-object-format"])
                .or_trace("ask for the object format")?
        });
        match answer.as_deref() {
            Some("sha256") => Self::Sha256,
            _ => Self::Sha1,
        }
    }

    /// The one whose names have this many hexadecimal digits.
    pub(in crate::files) fn with_digits(digits: usize) -> Self {
        if digits == 2 * Self::Sha256.length() {
            Self::Sha256
        } else {
            Self::Sha1
        }
    }

    /// How many bytes a hash has.
    pub(in crate::files) fn length(self) -> usize {
        match self {
            Self::Sha1 => Sha1::output_size(),
            Self::Sha256 => Sha256::output_size(),
        }
    }

    pub(in crate::files) fn hasher(self) -> Hasher {
        match self {
            Self::Sha1 => Hasher::Sha1(Sha1::new()),
            Self::Sha256 => Hasher::Sha256(Sha256::new()),
        }
    }
}

impl Hasher {
    pub(in crate::files) fn update(&mut self, bytes: &[u8]) {
        match self {
            Self::Sha1(hasher) => hasher.update(bytes),
            Self::Sha256(hasher) => hasher.update(bytes),
        }
    }

    pub(in crate::files) fn finish(self) -> Vec<u8> {
        match self {
            Self::Sha1(hasher) => hasher.finalize().to_vec(),
            Self::Sha256(hasher) => hasher.finalize().to_vec(),
        }
    }
}

impl Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
