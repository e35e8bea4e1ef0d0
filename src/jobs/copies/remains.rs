//! What a copy holds besides the changes that an apply carries, and that somebody would miss.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use machine::files::ObjectId;
use store::{Job, Log};

use crate::Error;
use crate::files::copy::{is_replaceable, only_in_copy, place};
use crate::files::unprotected::Search;
use crate::files::{Contents, Node, Snapshotter, Tree, TreePath};
use crate::jobs::measure::{begun, written_by_tools};
use crate::jobs::record::Record;
use crate::system::Environment;

/// Each in a few words. The `jobs` are those in one copy, oldest first.
pub(super) fn find(
    log: &Log,
    jobs: &[Job],
    environment: &Environment,
) -> Result<Vec<String>, Error> {
    let mut contents = Contents::open(log.dir())?;
    let jobs = Vec::from_iter(jobs.iter().filter(|job| job.has_snapshots()));
    let Some(job) = jobs.first().filter(|job| place::is_whole(job.root())) else {
        return Ok(Vec::new());
    };
    let records = jobs.iter().map(|job| Record::read(log, job, &mut contents));
    let records = records.collect::<Result<Vec<_>, _>>()?;
    let mut snapshotter = Snapshotter::new(log.dir(), job.root(), &job.id(), environment)?;
    let newest = &records[records.len() - 1];
    snapshotter.follow(&newest.history().start().first.id)?;
    let now = snapshotter.take()?;
    let last = snapshotter.tree(&now)?;
    let recorded = snapshotter.tree(newest.versions.latest_id())?;

    let landings = || jobs.iter().filter_map(|job| job.landing.as_ref());
    let mut remains =
        BTreeSet::from_iter(landings().flat_map(|landing| landing.left_behind.clone()));
    // These were saved since the last snapshot, which an apply has only just taken.
    let is_missed = |path: &&TreePath| {
        let entry = last
            .entry(path)
            .filter(|entry| entry.node.content().is_some());
        entry.is_some_and(|entry| !is_replaceable(job.root(), path, entry.is_ignored))
    };
    remains.extend(
        recorded
            .differences(&last)
            .into_iter()
            .filter(is_missed)
            .map(TreePath::to_string),
    );
    remains.extend(unheld(&records, &last, job.root()));
    let mut remains = Vec::from_iter(remains);

    let replayed: Vec<&ObjectId> = landings().flat_map(|landing| &landing.replayed).collect();
    for entry in last
        .entries
        .iter()
        .filter(|entry| entry.node == Node::Repository)
    {
        let folder = entry.path.parent();
        let [original, copy] = [job.target(), job.root()].map(|root| folder.under(root));
        let found = only_in_copy(&original, &copy, &replayed, environment)?.into_iter();
        remains.extend(found.map(|what| match folder.is_root() {
            true => what,
            false => format!("{what}, in {folder}"),
        }));
    }
    Ok(remains)
}

/// The ignored folders and large files that have changed, unless a tool can make them again.
fn unheld(records: &[Record], last: &Tree, root: &Path) -> Vec<String> {
    let written = BTreeSet::from_iter(records.iter().flat_map(written_by_tools));
    let search = Search {
        root,
        first: &records[0].versions.first,
        last,
        since: begun(&records[0]),
        written: &written,
        patience: Some(Duration::MAX),
    };
    let is_precious = |path: &TreePath| match last.entry(path) {
        Some(entry) if entry.node != Node::Repository => {
            written
                .iter()
                .any(|file| file.is_inside(path) && file.under(root).exists())
                || !is_replaceable(root, path, entry.is_ignored)
        }
        _ => false,
    };
    let changed = search.among(is_precious).into_iter();
    changed.map(|entry| entry.path.to_string()).collect()
}
