//! Shows on standard error how a Task gets on.

use std::convert::Infallible;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use machine::Phase;
use machine::text::inert;

use super::{Front, say};
use crate::tasks::{Handle, Place};
use crate::view::TaskResult;

const REDRAW: Duration = Duration::from_millis(250);

/// One line that is kept up to date, and cleared when this is dropped. Where standard error is no
/// terminal, only each new place in the queue is told.
pub(super) struct Progress {
    line: ProgressBar,
    may_print: bool,
    told_place: Option<Place>,
}

impl Progress {
    pub(super) fn new(front: &Front) -> Self {
        let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}");
        let style = style.expect("the template is valid");
        Self {
            line: front.progress(ProgressBar::new_spinner().with_style(style)),
            may_print: front.owns_terminal,
            told_place: None,
        }
    }

    pub(super) fn hidden() -> Self {
        Self {
            line: ProgressBar::hidden(),
            may_print: false,
            told_place: None,
        }
    }

    /// Keeps showing a Task of this process.
    pub(super) async fn follow(mut self, task: &Handle) -> Infallible {
        loop {
            tokio::time::sleep(REDRAW).await;
            self.show(&task.result());
        }
    }

    pub(super) fn show(&mut self, result: &TaskResult) {
        if !self.line.is_hidden() {
            if result.phase == Phase::Queued {
                self.line.reset_elapsed();
            }
            self.line.set_message(inert(&result.doing().join(" · ")));
            self.line.tick();
        } else if let Some(place) = &result.place
            && self.may_print
            && self.told_place != result.place
        {
            say(&format!("The Task is {place}."));
            self.told_place = Some(place.clone());
        }
    }
}
