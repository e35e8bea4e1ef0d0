//! What a job's earlier undos and applies mean for the next.

use std::collections::BTreeMap;

use machine::files::{Direction, Undertaking, Writing};

use super::part::Part;
use crate::files::{self, EarlierAttempts, Fingerprint, Node, Snapshotter, TreePath};

impl Part {
    /// What each file was before an apply merged into it, if no other apply has written that since.
    pub(super) fn before_merges(
        &self,
        snapshotter: &mut Snapshotter,
    ) -> BTreeMap<Fingerprint, Node> {
        let mut standing = BTreeMap::<&str, Vec<&Writing>>::new();
        for undertaking in self.record.history().undertakings() {
            let Undertaking::Writing(writing) = &undertaking.value else {
                continue;
            };
            for path in &writing.paths {
                match writing.direction {
                    Direction::Apply => standing.entry(path).or_default().push(writing),
                    Direction::Undo => drop(standing.remove(&**path)),
                }
            }
        }
        let mut trees = BTreeMap::new();
        let mut before = BTreeMap::new();
        for (path, writings) in standing {
            if let [writing] = writings[..]
                && let Some(merged) = writing.merged.iter().find(|(merged, _)| merged == path)
            {
                // A later job of the chain may have held that snapshot, and be pruned by now.
                let load = || snapshotter.tree(&writing.before).unwrap_or_default();
                let tree = trees.entry(&writing.before).or_insert_with(load);
                before.extend(
                    tree.held(TreePath::new(path))
                        .map(|node| (merged.clone(), node)),
                );
            }
        }
        before
    }

    /// The merges that still stand, and the conflicts that its agent was shown.
    pub(super) fn earlier_attempts(
        &self,
        snapshotter: &mut Snapshotter,
    ) -> Result<EarlierAttempts, files::Error> {
        let history = self.record.history();
        let mut earlier = EarlierAttempts::default();
        for undertaking in history.undertakings() {
            match &undertaking.value {
                Undertaking::Writing(writing)
                    if writing.direction == history.choice().direction =>
                {
                    let merged = writing.merged.iter().cloned();
                    earlier
                        .merged
                        .extend(merged.filter(|(path, _)| history.is_repeat(path, undertaking.at)));
                }
                // A write in the other direction has taken those merges back.
                Undertaking::Writing(writing) => {
                    earlier
                        .merged
                        .retain(|(path, _)| !writing.paths.contains(path));
                }
                Undertaking::Conflicted(before, paths) => {
                    let target = snapshotter.tree(before)?;
                    for path in paths.iter().map(|path| TreePath::new(path)) {
                        if let Some(node) = target.held(path) {
                            earlier.shown_conflicts.insert(path.to_owned(), node);
                        }
                    }
                }
            }
        }
        Ok(earlier)
    }
}
