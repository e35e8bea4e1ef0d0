//! Searches all that the product has stored.

use machine::instance::Instance;
use machine::task::Task;
use machine::worker::Worker;
use store::{Log, StreamName};

use super::{Scratch, files};

impl Scratch {
    /// The files and streams that hold `text`, as it is or packed.
    pub(crate) fn holders(&self, text: &str) -> Vec<String> {
        let holds = |bytes: &[u8]| bstr::ByteSlice::contains_str(bytes, text);
        let folders = ["plugin", "freebuff/screen-dumps"].map(|name| self.path(name));
        let all = folders
            .iter()
            .filter(|folder| folder.exists())
            .flat_map(|folder| files(folder));
        let mut holders: Vec<_> = all
            .filter(|(_, bytes)| holds(bytes) || holds_packed(bytes, holds))
            .map(|(path, _)| path.display().to_string())
            .collect();

        let log = Log::open(&self.config().plugin_dir).unwrap();
        let mut streams: Vec<_> = log
            .ids::<Task>("", 999)
            .unwrap()
            .iter()
            .map(StreamName::of)
            .collect();
        streams.extend(
            log.ids::<Instance>("", 999)
                .unwrap()
                .iter()
                .map(StreamName::of),
        );
        streams.extend(
            log.ids::<Worker>("", 999)
                .unwrap()
                .iter()
                .map(StreamName::of),
        );
        let has_it = |stream: &StreamName| {
            log.records(stream.clone())
                .any(|event| holds(event.unwrap().payload.unwrap_or_default().as_bytes()))
        };
        holders.extend(
            streams
                .into_iter()
                .filter(has_it)
                .map(|stream| stream.to_string()),
        );
        holders
    }
}

/// Unpacks from every place that looks like the start of a zstd frame, so free pages count too.
fn holds_packed(bytes: &[u8], holds: impl Fn(&[u8]) -> bool) -> bool {
    bstr::ByteSlice::find_iter(bytes, b"\x28\xb5\x2f\xfd").any(|start| {
        let mut unpacked = Vec::new();
        // Damaged data is searched as far as it can be unpacked.
        let _ = std::io::copy(
            &mut zstd::Decoder::new(&bytes[start..]).unwrap().single_frame(),
            &mut unpacked,
        );
        holds(&unpacked)
    })
}
