//! Finds the relative paths by which a project names its neighbours. They lead nowhere from a copy
//! that is not beside its Target.

use std::fs;
use std::path::Path;

use bstr::ByteSlice;
use machine::files::COPY_NAMES;

use super::relocation::leaves;
use crate::files::Tree;

/// Each such path in a manifest, with that file. It must lead to something from the Target.
pub(super) fn find(tree: &Tree, root: &Path) -> Vec<String> {
    let mut found = Vec::new();
    for entry in &tree.entries {
        if entry.is_ignored || !COPY_NAMES.manifests.has(entry.path.name()) {
            continue;
        }
        let folder = entry.path.parent().under(dunce::simplified(root));
        let text = fs::read(entry.path.under(root)).unwrap_or_default();
        let text = text.to_str_lossy().replace('\\', "/");
        let words = text.split(|c: char| c.is_whitespace() || "\"'<>=:,;()".contains(c));
        for word in words.filter(|word| word.starts_with("../")) {
            let is_out = leaves(dunce::simplified(root), &folder, Path::new(word));
            if is_out && folder.join(word).exists() {
                found.push(format!("{word}, in {}", &*entry.path));
            }
        }
    }
    found.dedup();
    found
}
