//! Where a walk goes, and what it looks for in a folder that it skips.

use std::fs::DirEntry;
use std::sync::Arc;

use bstr::ByteSlice;

use super::{Entries, Folder, Walk};
use crate::files::snapshot::budget::{has_tools_name, is_made_by_tool};
use crate::files::snapshot::ignore::Rules;
use crate::files::{Node, Tree, TreePath, TreePathBuf};
use crate::system::platform;

impl Walk<'_> {
    /// Counts the entries of a folder in a chosen one, and fails if there is no room for them. Once
    /// that has outgrown its room, the folder is skipped if it has anything new.
    pub(super) fn keep_to_budget(
        &self,
        folder: &mut Folder,
        entries: &Entries,
        rules: &Rules,
    ) -> Option<()> {
        let (Some(choice), Some(chosen), Node::Folder { .. }) =
            (self.choice, &folder.chosen, folder.node)
        else {
            return Some(());
        };
        let chosen = choice.get(chosen)?;
        if !chosen.has_outgrown {
            return choice.count(chosen, entries.len() as u64).then_some(());
        }
        let mut paths = (entries.iter()).map(|(name, _)| folder.path.join(name.as_encoded_bytes()));
        if !paths.all(|path| self.wants(&path, rules)) {
            folder.node = Node::SkippedFolder;
        }
        Some(())
    }

    pub(super) fn if_chosen(&self, folder: &TreePathBuf) -> Option<TreePathBuf> {
        self.choice?.get(folder).map(|_| folder.clone())
    }

    /// A folder in which nothing is wanted is not even opened.
    pub(super) fn opens(&self, folder: &Folder) -> bool {
        match (folder.node, &folder.outer_rules) {
            (Node::UnreadableFolder, _) => false,
            (Node::SkippedFolder, Some(rules)) => self.wants_inside(&folder.path, rules),
            _ => true,
        }
    }

    /// Decides whether the walk goes into a folder.
    pub(super) fn folder_node(
        &self,
        path: &TreePath,
        entry: &DirEntry,
        is_ignored: bool,
        around: &Folder,
    ) -> Node {
        let earlier = || self.earlier.iter().filter_map(|tree| tree.get(path));
        let is_entered = match earlier().next() {
            // Going in now would make all that was there look new.
            Some(left_out @ (Node::SkippedFolder | Node::UnreadableFolder)) => return left_out,
            _ if earlier().any(|node| matches!(node, Node::Folder { .. })) => true,
            _ if !self.enters_new_folders => false,
            _ => !is_ignored || self.enters_new_ignored(path, around),
        };
        // On Windows, a name that is not Unicode can't be made into a path again.
        let is_nameable = || entry.file_name().as_encoded_bytes().to_os_str().is_ok();
        match entry.metadata() {
            Ok(folder) if is_entered && is_nameable() => Node::Folder {
                mode: platform::mode(&folder),
            },
            _ => Node::SkippedFolder,
        }
    }

    /// Decides that for an ignored folder that no earlier snapshot had.
    fn enters_new_ignored(&self, path: &TreePath, around: &Folder) -> bool {
        match self.choice {
            _ if around.node == Node::SkippedFolder => false,
            // It is left waiting.
            None => !has_tools_name(path),
            Some(_) if around.chosen.is_none() => false,
            Some(choice) => {
                let is_left_out = choice.leaves_out(path);
                !is_left_out.unwrap_or_else(|| is_made_by_tool(self.root, path))
            }
        }
    }

    /// Whether a path is covered although it is in a skipped folder.
    pub(super) fn wants(&self, path: &TreePath, rules: &Rules) -> bool {
        self.earlier.iter().any(|tree| tree.get(path).is_some())
            || rules.tracks(path)
            || self.wants_inside(path, rules)
    }

    fn wants_inside(&self, folder: &TreePath, rules: &Rules) -> bool {
        let had_entries = |tree: &Arc<Tree>| !tree.inside(folder).is_empty();
        self.earlier.iter().any(had_entries) || rules.tracks_inside(folder)
    }
}
