//! Looks some paths up in many snapshots, and loads none of them whole.

use std::collections::HashMap;
use std::collections::hash_map::Entry as Slot;

use machine::files::SnapshotId;

use super::runs::runs;
use super::tree::Tree;
use crate::files::contents::Hash;
use crate::files::{Content, Error, Result, Transaction, TreePath};

/// It finds the runs with its paths by halving, and reads each only once. Snapshots share most.
pub(crate) struct Probe<'a> {
    /// In order.
    paths: Vec<&'a TreePath>,
    runs: HashMap<Hash, Run<'a>>,
}

/// What one run says of the paths.
struct Run<'a> {
    /// The places, among the paths, of the first that is not before it and the first that is after.
    start: usize,
    end: usize,
    files: Vec<(&'a TreePath, Content)>,
}

impl<'a> Probe<'a> {
    pub(crate) fn new(paths: impl IntoIterator<Item = &'a TreePath>) -> Self {
        let mut paths = Vec::from_iter(paths);
        paths.sort();
        paths.dedup();
        Self {
            paths,
            runs: HashMap::new(),
        }
    }

    /// The files and links that a snapshot has at the paths.
    pub(crate) fn files_in(
        &mut self,
        transaction: &Transaction<'_>,
        snapshot: &SnapshotId,
    ) -> Result<Vec<(&'a TreePath, Content)>> {
        let hashes = runs(transaction, snapshot)?;
        let mut files = Vec::new();
        let mut pending = vec![(&hashes[..], 0..self.paths.len())];
        while let Some((hashes, paths)) = pending.pop() {
            if hashes.is_empty() || paths.is_empty() {
                continue;
            }
            let middle = hashes.len() / 2;
            let run = self.run(transaction, hashes[middle])?;
            files.extend(&run.files);
            pending.push((&hashes[..middle], paths.start..run.start));
            pending.push((&hashes[middle + 1..], run.end..paths.end));
        }
        Ok(files)
    }

    fn run(&mut self, transaction: &Transaction<'_>, hash: Hash) -> Result<&Run<'a>> {
        let slot = match self.runs.entry(hash) {
            Slot::Occupied(known) => return Ok(known.into_mut()),
            Slot::Vacant(slot) => slot,
        };
        let tree = Tree::from_runs(transaction, [&hash])?;
        let ends = tree.entries.first().zip(tree.entries.last());
        let (first, last) = ends.ok_or(Error::ContentsGone)?;
        let start = self.paths.partition_point(|&path| path < &*first.path);
        let end = self.paths.partition_point(|&path| path <= &*last.path);
        let file = |&path| Some((path, tree.content(path)?));
        let files = self.paths[start..end].iter().filter_map(file).collect();
        Ok(slot.insert(Run { start, end, files }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::tests::Scene;

    #[test]
    fn a_probe_finds_what_the_whole_tree_has_and_reads_few_runs() {
        let mut scene = Scene::new();
        scene.fill("many", 3000, "text");
        let id = scene.snapshotter.take().unwrap();
        let tree = scene.snapshotter.tree(&id).unwrap();
        let transaction = scene.snapshotter.contents.reading().unwrap();

        let mut all = Probe::new(tree.entries.iter().map(|entry| &*entry.path));
        assert_eq!(all.files_in(&transaction, &id).unwrap().len(), 3000);

        let [file, missing] = ["many/1500", "many/1500 too"].map(TreePath::new);
        let mut few = Probe::new([missing, file]);
        let found = few.files_in(&transaction, &id).unwrap();
        assert_eq!(found, [(file, Content::of(b"text"))]);
        assert!(few.runs.len() * 2 < all.runs.len());
    }
}
