//! Records a Task again as today's rules and signatures would have run it. This is for the corpus.

use std::sync::Arc;

use machine::Machine;
use machine::task::Task;

use crate::rerun::rerun;
use crate::rewrite::Rewrite;
use crate::{Comparison, Error, Recording};

/// The new export, and how its run compares with the old. An inconclusive run has no export.
pub fn update(mut recording: Recording) -> Result<(Option<Vec<u8>>, Comparison<Task>), Error> {
    let (origin, mut start) = recording.start::<Task>()?;
    start.policy.signatures = Arc::default();
    let name = recording.name().clone();
    let machine = Task::new(&start);
    let comparison = Comparison::at_start(&recording.id()?, &origin, &start);

    let mut rewrite = Rewrite::new(origin, start);
    let comparison = rerun(recording, machine, comparison, |event, _| {
        rewrite.push(event)
    })?;
    let export = if comparison.inconclusive.is_some() {
        None
    } else {
        Some(rewrite.export(&name)?)
    };
    Ok((export, comparison))
}
