//! The name of a job, which is a Task or a Worker.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::files::FilesId;
use crate::{BadId, TaskId, WorkerId};

/// A Task's or a Worker's id. As text it is the id alone, since only a Worker's starts with `w`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
#[expect(missing_docs, reason = "the names say it")]
pub enum JobId {
    Task(TaskId),
    Worker(WorkerId),
}

impl JobId {
    /// Every Worker's id starts with this, and no Task's does.
    pub const WORKER_PREFIX: &str = "w";

    /// The id as text.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Task(id) => id.as_str(),
            Self::Worker(id) => id.as_str(),
        }
    }

    /// The id of its files stream.
    pub fn files(&self) -> FilesId {
        self.as_str().parse().expect("it is an id")
    }

    /// The id of the second one that it has if it works in a copy, and can reach the original.
    pub fn original_files(&self) -> FilesId {
        format!("{self}.original").parse().expect("it is an id")
    }

    /// `Task` or `Worker`.
    pub fn noun(&self) -> &'static str {
        match self {
            Self::Task(_) => "Task",
            Self::Worker(_) => "Worker",
        }
    }

    /// The job in a sentence, such as `Task 20261018T010000000-ab12`.
    pub fn with_noun(&self) -> String {
        format!("{} {self}", self.noun())
    }
}

/// By their text, which for jobs of one kind is by their start.
impl Ord for JobId {
    fn cmp(&self, other: &Self) -> Ordering {
        self.as_str().cmp(other.as_str())
    }
}

impl PartialOrd for JobId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl From<TaskId> for JobId {
    fn from(id: TaskId) -> Self {
        Self::Task(id)
    }
}

impl From<WorkerId> for JobId {
    fn from(id: WorkerId) -> Self {
        Self::Worker(id)
    }
}

impl TryFrom<String> for JobId {
    type Error = BadId;

    fn try_from(text: String) -> Result<Self, BadId> {
        if text.starts_with(Self::WORKER_PREFIX) {
            text.try_into().map(Self::Worker)
        } else {
            text.try_into().map(Self::Task)
        }
    }
}

impl FromStr for JobId {
    type Err = BadId;

    fn from_str(text: &str) -> Result<Self, BadId> {
        text.to_owned().try_into()
    }
}

impl From<JobId> for String {
    fn from(id: JobId) -> Self {
        id.as_str().to_owned()
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_text_of_an_id_says_what_it_names() {
        for (text, noun) in [("20261018-ab12", "Task"), ("w20261018-ab12", "Worker")] {
            let id: JobId = serde_json::from_value(text.into()).unwrap();
            assert_eq!(id.noun(), noun);
            assert_eq!(serde_json::json!(id), text);
        }
        assert!("w/..".parse::<JobId>().is_err());
    }
}
