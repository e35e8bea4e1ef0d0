//! What the redaction of a Task and that of a Worker each have to supply.

use machine::mask::{Mask, Stage};
use machine::{Machine, Millis, Process};
use store::Projected;

use super::screen::MaskedScreen;
use crate::{Error, Narrated, Recording, Standing};

/// Masks what one kind of machine is told.
pub(super) trait Redactor: Sized {
    type Machine: Narrated;

    /// Reads a stream without its frames for what must be hidden, and returns its masked start.
    fn survey(recording: Recording) -> Result<(Self, <Self::Machine as Machine>::Start), Error>;

    /// The mask for the screen at this time, and how far the stream is by then.
    fn screen_at(&mut self, at: Millis) -> (&mut Mask, &mut Stage);

    /// The masked input. `screen` is the masked terminal after it.
    fn input(
        &mut self,
        input: <Self::Machine as Machine>::Input,
        screen: &MaskedScreen,
    ) -> <Self::Machine as Machine>::Input;

    /// What a redacted export must have in common with its original.
    fn standing(view: &<Self::Machine as Projected>::View) -> Standing;
}

/// The process without its boot, which would link one report to another.
pub(super) fn anonymous(process: Process) -> Process {
    Process {
        boot: None,
        ..process
    }
}
