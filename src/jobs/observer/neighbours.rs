//! The other jobs that work in the same folder. An edit that one of their tools has made is not this
//! job's, even if one of its commands was running.

use std::collections::BTreeSet;

use machine::JobId;
use machine::files::{Expectation, History, Source};
use store::Journal;

use super::calls::Texts;
use crate::Error;
use crate::files::Contents;
use crate::jobs::record::Record;
use crate::jobs::running_in;
use crate::trace::OrTrace;

/// Those that were running when a snapshot showed a change.
#[derive(Default)]
pub(super) struct Neighbours(BTreeSet<JobId>);

impl Neighbours {
    pub(super) fn look(&mut self, record: &Record) {
        let start = record.history().start();
        let running = running_in(record.log(), &start.root).or_trace("find a job's neighbours");
        let running = running.into_iter().flatten();
        self.0.extend(running.filter(|job| *job != start.job));
    }

    /// For the edits that have no author yet. Without these, such an edit is at worst unsure.
    pub(super) fn expectations(
        &self,
        record: &Record,
        contents: &mut Contents,
    ) -> Vec<Expectation> {
        let mut of = |job: &JobId| match Journal::resume(record.log(), &job.files())? {
            Some(theirs) => explained(record, theirs.machine().history(), contents),
            None => Ok(Vec::new()),
        };
        let found = self
            .0
            .iter()
            .filter_map(|job| of(job).or_trace("read a neighbour's edits"));
        found.flatten().collect()
    }
}

/// Our edits that are the very ones which `theirs` has from its tools.
fn explained(
    record: &Record,
    theirs: &History,
    contents: &mut Contents,
) -> Result<Vec<Expectation>, Error> {
    let mut expected = Vec::new();
    for path in record.versions.paths() {
        let name = path.to_str_lossy();
        let explanations = theirs
            .edits(&name)
            .iter()
            .filter_map(|edit| edit.explained_by.as_ref());
        let by_tools = explanations.filter(|(source, _)| *source != Source::OtherJob);
        let digests: Vec<_> = by_tools.map(|(_, digest)| digest).collect();
        if digests.is_empty() {
            continue;
        }
        for &version in record.versions.of(path) {
            let edit = record.history().edit(&name, version.snapshot);
            if edit.is_none_or(|edit| edit.by.is_none() && edit.explained_by.is_none())
                && let Some(texts) = Texts::of(&contents.reading()?, record, path, version)?
                && let found = texts.digest()
                && let Some(&theirs) = digests.iter().find(|&&digest| *digest == found)
            {
                expected.push(Expectation {
                    path: path.to_string(),
                    snapshot: version.snapshot,
                    source: Source::OtherJob,
                    expected: theirs.clone(),
                    found,
                });
            }
        }
    }
    Ok(expected)
}
