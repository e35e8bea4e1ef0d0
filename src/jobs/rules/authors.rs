//! Who changed a file.

use machine::JobId;
use machine::files::Author;

use super::ChangedFile;

/// In the Target the user works too, so a change is the agent's only if there is a sign of that.
pub(in crate::jobs) fn in_target(job: &JobId, file: &ChangedFile<'_>) -> Author {
    if file.is_written_after_end {
        Author::Other
    } else if file.is_named_by_tool {
        agent_of(job)
    } else if file.in_between.changed_during_command {
        Author::Command
    } else {
        Author::Other
    }
}

/// In a copy, every change is the agent's. Only of a Task is it known that commands were run.
pub(in crate::jobs) fn in_copy(job: &JobId, file: &ChangedFile<'_>) -> Author {
    match job {
        JobId::Task(_) if !file.is_named_by_tool => Author::Command,
        _ => agent_of(job),
    }
}

fn agent_of(job: &JobId) -> Author {
    match job {
        JobId::Task(_) => Author::Freebuff,
        JobId::Worker(_) => Author::Worker,
    }
}
