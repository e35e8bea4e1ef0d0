//! Streams whose writers are gone.

use machine::Id;
use store::{Journal, Leased, Log, OpenStream, Projected, StreamName};

use crate::trace::OrTrace;

/// Whether nothing more can come from the stream's writer.
pub(crate) fn is_orphan<M: Projected>(log: &Log, stream: &OpenStream<M>) -> store::Result<bool> {
    Ok(!log.is_leased(Leased::Stream(&StreamName::of(&stream.id)))?)
}

/// Ends an orphan, if that can be done now.
pub(crate) fn adopt<M: Projected>(log: &Log, id: Id<M>) {
    // A damaged stream or a full disk must stop nothing else, and the next look tries again.
    Journal::adopt(log.clone(), id).or_trace("adopt an orphaned stream");
}
