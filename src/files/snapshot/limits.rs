//! How much a snapshot may hold.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::budget::{Budget, Choice, Size};
use super::tree::Tree;

#[derive(Clone, Copy)]
pub(in crate::files) struct Limits {
    pub(in crate::files) file_bytes: u64,
    /// These two are for all that is outside the ignored folders.
    pub(in crate::files) entries: u64,
    pub(in crate::files) bytes: u64,
    pub(in crate::files) ignored: Budget,
}

impl Limits {
    pub(in crate::files) const DEFAULT: Self = Self {
        file_bytes: 256 << 20,
        entries: 600_000,
        bytes: 16 << 30,
        ignored: Budget::DEFAULT,
    };

    /// Whether a walk of all that is in `tree` stays within them.
    pub(super) fn allow(&self, tree: &Tree, choice: Option<&Choice>) -> bool {
        let all = Size::of(&tree.entries);
        let budgeted = Size::of(choice.iter().flat_map(|choice| choice.entries_in(tree)));
        all.entries - budgeted.entries <= self.entries
            && all.bytes - budgeted.bytes <= self.bytes
            && choice.is_none_or(|choice| choice.allows(tree))
    }
}

/// What one walk has found so far.
#[derive(Default)]
pub(super) struct Totals {
    entries: AtomicU64,
    bytes: AtomicU64,
}

impl Totals {
    /// Counts an entry with so many `bytes` to read, and says whether the `limits` allow for it.
    pub(super) fn count(&self, bytes: u64, limits: &Limits) -> bool {
        self.entries.fetch_add(1, Relaxed) < limits.entries
            && self.bytes.fetch_add(bytes, Relaxed) + bytes <= limits.bytes
    }
}
