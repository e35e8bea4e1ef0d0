//! Line endings, which git converts when it checks a file out.

use bstr::ByteSlice;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ending {
    Lf,
    CrLf,
}

impl Ending {
    /// The ending of all of `text`'s lines, if some in `base` have the other.
    pub(super) fn after_conversion(base: &[u8], text: &[u8]) -> Option<Self> {
        let ending = endings(text).next()?;
        let is_converted = endings(text).all(|other| other == ending)
            && endings(base).any(|other| other != ending);
        is_converted.then_some(ending)
    }

    /// `text`, with this ending on each line that has one.
    pub(super) fn convert(self, text: &[u8]) -> Vec<u8> {
        let mut converted = Vec::with_capacity(text.len());
        for line in text.lines_with_terminator() {
            match split(line) {
                Some((words, _)) => {
                    converted.extend_from_slice(words);
                    converted.extend_from_slice(self.as_bytes());
                }
                None => converted.extend_from_slice(line),
            }
        }
        converted
    }

    fn as_bytes(self) -> &'static [u8] {
        match self {
            Self::Lf => b"\n",
            Self::CrLf => b"\r\n",
        }
    }
}

fn endings(text: &[u8]) -> impl Iterator<Item = Ending> {
    let lines = text.lines_with_terminator();
    lines.filter_map(split).map(|(_, ending)| ending)
}

/// A line's text and its ending, if it has one.
fn split(line: &[u8]) -> Option<(&[u8], Ending)> {
    [Ending::CrLf, Ending::Lf]
        .into_iter()
        .find_map(|ending| Some((line.strip_suffix(ending.as_bytes())?, ending)))
}
