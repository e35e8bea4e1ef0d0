//! What a result says of the Target of a job that has worked in a copy.

use machine::JobId;
use machine::files::Original;

use super::advice::{self, Reader};
use super::fact::{Fact, Rank};
use super::files::lost_in_short;

const IN_COPY: &str = "It worked in a private copy";
const CHANGED: &str = "These changed outside its copy while a command of its may have been running. \
                       That may have been the user, or a program of theirs";
const LOST: &str = "These had content outside its copy that was not committed, and it went while a \
                    command of its may have been running";

/// That it was isolated. It is only said to have changed nothing if that is known.
pub(super) fn isolated(original: Option<&Original>) -> Fact {
    let text = match original {
        Some(original) if original.changed.is_empty() => {
            format!("{IN_COPY}, and changed none of your files.")
        }
        Some(_) => format!("{IN_COPY}."),
        None => format!("{IN_COPY}. It is not known whether it also reached your own files."),
    };
    Fact::new(Rank::Outcome, "Isolated", text)
}

/// What it may have done there.
pub(super) fn facts(job: &JobId, original: Option<&Original>, reader: Reader) -> Vec<Fact> {
    let Some(Original { changed, lost_work }) = original else {
        return Vec::new();
    };
    let lost = Fact::new(Rank::Alarm, "Lost work", LOST).listing(lost_work);
    let advice = advice::bring_back_original(job, lost_work, reader);
    let lost = lost.map(|fact| fact.advising(advice).in_short(lost_in_short(lost_work)));
    let others = Vec::from_iter(changed.iter().filter(|path| !lost_work.contains(path)));
    let changed = Fact::new(Rank::Outcome, "Original", CHANGED).listing(&others);
    lost.into_iter().chain(changed).collect()
}
