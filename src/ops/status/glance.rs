//! As much of the machine's state as a status bar shows. It is read every second.

use machine::Millis;
use machine::text::one_line;

use crate::Error;
use crate::ops::Ops;
use crate::tasks::{Queue, running_instance};
use crate::text::count;
use crate::view::TaskResult;

/// The most characters of one part of the bar, such as a command.
const LONGEST_PART: usize = 50;

pub(crate) struct Glance {
    is_halted: bool,
    /// The Task that is running, whoever's it is.
    pub(crate) active: Option<TaskResult>,
    waiting: usize,
    has_instance: bool,
    hour_minutes_left: Option<u64>,
}

impl Ops {
    pub(crate) fn glance(&self) -> Result<Glance, Error> {
        let queue = Queue::read(&self.log)?;
        let instance = running_instance::find(&self.log)?.map(|open| open.view);
        Ok(Glance {
            is_halted: self.log.facts()?.halt.is_some(),
            active: queue.active.map(|task| TaskResult::new(&task.view, None)),
            waiting: queue.waiting.len(),
            has_instance: instance.is_some(),
            hour_minutes_left: self.hours(instance.as_ref()).0,
        })
    }
}

impl Glance {
    /// Whether any process has a Task in flight.
    pub(crate) fn is_busy(&self) -> bool {
        self.active.is_some() || self.waiting > 0
    }

    /// Nothing while there is nothing to say. The end is the least missed if a window cuts it off.
    pub(crate) fn bar(&self) -> Option<String> {
        let mut parts = match &self.active {
            _ if self.is_halted => vec!["halted".to_owned()],
            Some(task) => {
                let mut parts = task.doing();
                parts.insert(1, Millis::secs(task.working_time().0 / 1000).to_string());
                parts
            }
            None if self.waiting > 0 => Vec::new(),
            None if self.has_instance => vec!["idle".to_owned()],
            None => return None,
        };
        if self.waiting > 0 {
            parts.push(format!("{} queued", count(self.waiting, "Task")));
        }
        parts.extend((self.hour_minutes_left).map(|minutes| format!("{minutes} min left")));
        let parts = Vec::from_iter(parts.iter().map(|part| one_line(part, LONGEST_PART)));
        Some(format!("freebuff: {}", parts.join(" · ")))
    }
}
