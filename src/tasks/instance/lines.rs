//! Reduces an Instance's chat-log lines to what may be recorded.

use std::sync::Arc;

use machine::chat::ChatLine;
use machine::screen::Signatures;

use crate::jobs::Censorship;

/// What tells a turn's prompt and its answer from the texts that secrets are starred out of.
pub(super) struct Lines {
    pub(super) signatures: Arc<Signatures>,
    /// What was pasted last. It is empty if a person types.
    pub(super) pasted: String,
}

impl Lines {
    pub(super) fn reduce(&self, raw: &[u8], censorship: &mut Censorship) -> Option<ChatLine> {
        let secrets = censorship.secrets();
        let mut line = ChatLine::reduce(raw, secrets)?;
        line.hide_outside_answer(secrets, &self.signatures, &self.pasted);
        Some(line)
    }
}
