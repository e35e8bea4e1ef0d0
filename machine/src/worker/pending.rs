//! What is on its way between a controller and its agent.

use super::letter::Sending;
use super::report::Report;
use crate::evidence::Interruption;

const MOST_QUEUED: usize = 128;
const MOST_QUEUED_BYTES: usize = 8 << 20;

#[derive(Debug, Default)]
pub(super) struct Pending {
    /// The messages that wait for the agent.
    pub(super) queue: Vec<(Sending, String)>,
    pub(super) handover: Handover,
    /// A report whose turn has not settled.
    pub(super) candidate: Option<Report>,
    /// That report's check, while it runs.
    pub(super) checking: Option<Checking>,
    /// The error with which the model's provider ended this turn.
    pub(super) provider_error: Option<String>,
    /// Whether a person voided a report in this turn.
    pub(super) voided: bool,
    /// What stands against the last committed report.
    pub(super) obstacles: Vec<String>,
}

/// A check that a report waits for.
#[derive(Debug)]
pub(super) struct Checking {
    /// The files that had changed before it began.
    pub(super) changed_files: Option<Vec<String>>,
    pub(super) interruption: Option<Interruption>,
}

/// How far the latest order is. Until it is done, a turn that settles is an earlier one.
#[derive(Debug, Default, PartialEq)]
pub(super) enum Handover {
    #[default]
    Done,
    Ordered,
    Taken,
}

impl Pending {
    /// Queues a message, or says why there is no room for it.
    pub(super) fn enqueue(&mut self, kind: Sending, message: &str) -> Result<(), String> {
        let bytes = self.queue.iter().map(|(_, text)| text.len()).sum::<usize>() + message.len();
        if self.queue.len() >= MOST_QUEUED || bytes > MOST_QUEUED_BYTES {
            return Err(format!(
                "A message was refused, since at most {MOST_QUEUED} or 8 MiB can wait for a Worker."
            ));
        }
        self.queue.push((kind, message.to_owned()));
        Ok(())
    }
}
