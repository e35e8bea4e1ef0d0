//! Works out, from the arguments of the agent's file tools, what edits to expect of them.
//!
//! A snapshot can fall between two calls of one step, or after several steps. So each edit is tried
//! against each run of calls that may have been made in its time.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::LazyLock;

use bstr::ByteSlice;
use machine::file_call::{Effect, squeeze};
use machine::files::{Digest, Expectation, Source};

use crate::files::{Contents, Error, Node, Transaction, TreePath, TreePathBuf, lines};
use crate::jobs::record::{Record, Version};
use crate::trace::OrTrace;

/// A file that is caught half written has a multiple of this many bytes.
const BLOCK: u64 = 4096;

/// The recent calls of the agent's file tools.
#[derive(Default)]
pub(super) struct Calls {
    /// For each file, all of its calls. Those that are no longer needed have lost their text.
    by_path: BTreeMap<TreePathBuf, Vec<Effect>>,
    /// The files that were named since the latest snapshot.
    new: BTreeSet<TreePathBuf>,
}

impl Calls {
    pub(super) fn add(&mut self, effects: Vec<(TreePathBuf, Effect)>) {
        for (path, effect) in effects {
            self.by_path.entry(path.clone()).or_default().push(effect);
            self.new.insert(path);
        }
    }

    /// In order.
    pub(super) fn new_paths(&self) -> Vec<TreePathBuf> {
        self.new.iter().cloned().collect()
    }

    /// For the snapshot that the versions have just got, and that the machine is about to hear of.
    pub(super) fn expectations(
        &mut self,
        record: &Record,
        contents: &mut Contents,
    ) -> Vec<Expectation> {
        let new = std::mem::take(&mut self.new);
        let mut expected = Vec::new();
        for (path, effects) in &mut self.by_path {
            if new.contains(path) {
                let file = File {
                    record,
                    path,
                    effects,
                };
                // Without them, the file's edits can't be told apart, and count as a command's.
                let found = contents
                    .reading()
                    .and_then(|reading| file.expectations(&reading));
                expected.extend(found.or_trace("work out a tool's edit").unwrap_or_default());
            } else if !new.is_empty() {
                effects.fill(Effect::Unknown);
            }
        }
        expected
    }
}

/// One file that tools have named.
struct File<'a> {
    record: &'a Record,
    path: &'a TreePath,
    effects: &'a [Effect],
}

impl File<'_> {
    fn expectations(&self, transaction: &Transaction<'_>) -> Result<Vec<Expectation>, Error> {
        let versions = self.record.versions.of(self.path);
        let mut expected = Vec::new();
        for (index, version) in versions.iter().enumerate() {
            if self.calls_for(version).is_empty() {
                continue;
            }
            let with_previous = &versions[index.saturating_sub(1)..=index];
            let mut found = Vec::new();
            if let [previous, _] = with_previous
                && !self.calls_for(previous).is_empty()
                && is_half_written(transaction, *previous, *version)?
            {
                found = self.expect(transaction, with_previous)?;
                found.retain(|expectation| expectation.expected == expectation.found);
            }
            if found.is_empty() {
                found = self.expect(transaction, &versions[index..=index])?;
            }
            expected.extend(found);
        }
        Ok(expected)
    }

    /// The calls that may have made an edit which nothing explains yet.
    fn calls_for(&self, version: &Version) -> Range<usize> {
        let history = self.record.history();
        let name = self.path.to_str_lossy();
        match history.edit(&name, version.snapshot) {
            Some(edit) if edit.explained_by.is_some() || edit.by.is_some() => 0..0,
            Some(edit) => history.calls_in(&name, &edit.time),
            None => history.calls_in(&name, &history.time_since_snapshot(self.record.now())),
        }
    }

    /// What the calls that fit these edits would have made, or else what all of them would have.
    fn expect(
        &self,
        transaction: &Transaction<'_>,
        edits: &[Version],
    ) -> Result<Vec<Expectation>, Error> {
        let Some(edit) = Version::joined(edits) else {
            return Ok(Vec::new());
        };
        let Some(texts) = Texts::of(transaction, self.record, self.path, edit)? else {
            return Ok(Vec::new());
        };
        let found = texts.digest();
        let calls = self.calls_for(&edit);

        let mut best: Option<((bool, usize), Range<usize>, Digest)> = None;
        for first in calls.clone() {
            let mut text = texts.before.clone();
            for last in first..calls.end {
                let Some(Ok(next)) = self.effects.get(last).map(|effect| effect.apply(text)) else {
                    break;
                };
                let expected = texts.digest_with(next.as_deref());
                let rank = (expected == found, last - first);
                if best.as_ref().is_none_or(|(best, ..)| rank > *best) {
                    best = Some((rank, first..last + 1, expected));
                }
                text = next;
            }
        }

        let Some((_, calls, expected)) = best else {
            return Ok(Vec::new());
        };
        let expectation = |edit: &Version| Expectation {
            path: self.path.to_string(),
            snapshot: edit.snapshot,
            source: Source::Calls(calls.clone()),
            expected: expected.clone(),
            found: found.clone(),
        };
        Ok(edits.iter().map(expectation).collect())
    }
}

/// Whether `edit` left only the start of what `next` left, as when a snapshot falls into a write.
fn is_half_written(
    transaction: &Transaction<'_>,
    edit: Version,
    next: Version,
) -> Result<bool, Error> {
    match edit.content_after().zip(next.content_after()) {
        Some((part, whole)) if part.size < whole.size && part.size.is_multiple_of(BLOCK) => {
            let texts = lines::texts(transaction, Some(part), Some(whole))?;
            Ok(texts.is_some_and(|(part, whole)| whole.starts_with(&part)))
        }
        _ => Ok(false),
    }
}

/// A file's text before an edit and after it. No text means no file.
pub(super) struct Texts {
    before: Option<String>,
    after: Option<String>,
    is_private: bool,
}

impl Texts {
    /// There are none unless a tool could have made the edit: it writes no link and no binary file.
    pub(super) fn of(
        transaction: &Transaction<'_>,
        record: &Record,
        path: &TreePath,
        edit: Version,
    ) -> Result<Option<Self>, Error> {
        if edit.before.into_iter().chain(edit.after).any(Node::is_link) {
            return Ok(None);
        }
        let texts = lines::texts(transaction, edit.content_before(), edit.content_after())?;
        let text =
            |node: Option<Node>, bytes: Vec<u8>| node.map(|_| bytes.to_str_lossy().into_owned());
        Ok(texts.map(|(before, after)| Self {
            before: text(edit.before, before),
            after: text(edit.after, after),
            is_private: record.versions.is_private(path),
        }))
    }

    pub(super) fn digest(&self) -> Digest {
        self.digest_with(self.after.as_deref())
    }

    /// The digest of the edit that would have left `after` instead.
    fn digest_with(&self, after: Option<&str>) -> Digest {
        // An export has the digest, which must not confirm a guess at a private file's text.
        static SALT: LazyLock<u64> =
            LazyLock::new(|| getrandom::u64().expect("every system has random numbers"));

        let mut hasher = blake3::Hasher::new();
        if self.is_private {
            hasher.update(&SALT.to_le_bytes());
        }
        // No squeezed text has a space or a newline, so those can stand for no file and for the end.
        for text in [self.before.as_deref(), after] {
            hasher.update(text.map_or(" ".to_owned(), squeeze).as_bytes());
            hasher.update(b"\n");
        }
        Digest(hex::encode(&hasher.finalize().as_bytes()[..8]))
    }
}
