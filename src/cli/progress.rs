//! Shows on standard error how a Task gets on.

use indicatif::{ProgressBar, ProgressStyle};
use machine::Phase;

use super::{Context, say};
use crate::tasks::{Place, Report};

/// One line that is kept up to date, and cleared when this is dropped. Where standard error is no
/// terminal, only each new place in the queue is told.
pub(super) struct Progress {
    line: ProgressBar,
    may_print: bool,
    place: Option<Place>,
}

impl Progress {
    pub(super) fn new(context: &Context) -> Self {
        let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}")
            .expect("the template is valid");
        let line = context.progress(ProgressBar::new_spinner().with_style(style));
        Self {
            line,
            may_print: context.owns_terminal,
            place: None,
        }
    }

    pub(super) fn show(&mut self, report: &Report) {
        if !self.line.is_hidden() {
            let parts = [
                Some(report.phase.to_string()),
                report.place.as_ref().map(Place::to_string),
                (report.phase == Phase::Working).then(|| format!("step {}", report.steps + 1)),
                report
                    .last_tool_call
                    .as_ref()
                    .map(|tools| machine::text::one_line(tools, 60)),
            ];
            self.line.set_message(crate::text::inert(
                &parts.into_iter().flatten().collect::<Vec<_>>().join(" · "),
            ));
            self.line.tick();
        } else if let Some(place) = report
            .place
            .as_ref()
            .filter(|&place| self.may_print && self.place.as_ref() != Some(place))
        {
            say(&format!("The Task is {place}."));
            self.place = Some(place.clone());
        }
    }
}
