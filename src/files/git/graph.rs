//! Questions about commits: which are reachable from where, and what they changed.

use std::collections::{BTreeMap, BTreeSet};

use bstr::ByteSlice;
use machine::files::ObjectId;

use super::{Git, failure, records};
use crate::files::error::{GitError, GitFault};
use crate::files::{TreePath, TreePathBuf};

/// Enough of a commit to know it again after a rebase.
pub(crate) struct Commit {
    pub(crate) parents: Vec<ObjectId>,
    pub(crate) tree: ObjectId,
    /// In seconds since the Unix epoch.
    pub(crate) authored_at: u64,
    pub(crate) author: String,
    pub(crate) subject: String,
}

/// One file that differs from a commit's first parent. A side on which it is missing has no blob.
pub(crate) struct ChangedBlob {
    pub(crate) path: TreePathBuf,
    pub(crate) old: Option<ObjectId>,
    pub(crate) new: Option<ObjectId>,
}

/// Some objects, and all that they lead to, less what others lead to.
#[derive(Default)]
pub(crate) struct Range<'a> {
    pub(crate) from: Vec<&'a ObjectId>,
    pub(crate) not: Vec<&'a ObjectId>,
}

impl Range<'_> {
    /// As git reads it from its input.
    pub(super) fn lines(&self) -> String {
        let from = self.from.iter().map(|id| format!("{id}\n"));
        let not = self.not.iter().map(|id| format!("^{id}\n"));
        from.chain(not).collect()
    }
}

impl Git {
    /// It is not, if either is missing or is no commit.
    pub(in crate::files) fn is_ancestor(
        &self,
        older: &ObjectId,
        newer: &ObjectId,
    ) -> Result<bool, GitError> {
        self.succeeds("merge-base", &["--is-ancestor", &older.0, &newer.0], "")
    }

    /// Whether the range has no object at all. A tag counts as one.
    pub(in crate::files) fn is_empty(&self, range: &Range<'_>) -> Result<bool, GitError> {
        let args = ["--objects", "--filter=tree:0", "--max-count=1", "--stdin"];
        Ok(self.feed("rev-list", &args, range.lines())?.is_empty())
    }

    /// Those of `ids` that the repository has.
    pub(crate) fn present<'a>(
        &self,
        ids: impl IntoIterator<Item = &'a ObjectId>,
    ) -> Result<BTreeSet<ObjectId>, GitError> {
        let asked: String = ids.into_iter().map(|id| format!("{id}\n")).collect();
        let listed = self.feed("cat-file", &["--batch-check=%(objectname)"], asked)?;
        let found = listed.lines().filter(|line| !line.ends_with(b" missing"));
        Ok(found.map(object_id).collect())
    }

    pub(crate) fn count(&self, range: &Range<'_>) -> Result<usize, GitError> {
        let count = self.feed("rev-list", &["--count", "--stdin"], range.lines())?;
        let count = count.to_str_lossy().trim().parse();
        count.map_err(|_| failure("rev-list", GitFault::Output))
    }

    /// The commits in a range that were made at the time `since` or later.
    pub(crate) fn commits(
        &self,
        range: &Range<'_>,
        since: u64,
    ) -> Result<BTreeMap<ObjectId, Commit>, GitError> {
        let since = format!("--max-age={since}");
        let args = [
            "--parents",
            "--format=%T%x00%at%x00%ae%x00%s",
            &since,
            "--stdin",
        ];
        let listed = self.feed("rev-list", &args, range.lines())?;
        let lines = Vec::from_iter(listed.lines());
        let commits = lines.chunks(2).map(parse_commit);
        let commits = commits.collect::<Option<_>>();
        commits.ok_or_else(|| failure("rev-list", GitFault::Output))
    }

    /// What each of these commits has changed. One that has changed nothing is left out.
    pub(crate) fn changes<'a>(
        &self,
        commits: impl IntoIterator<Item = (&'a ObjectId, &'a Commit)>,
    ) -> Result<BTreeMap<ObjectId, Vec<ChangedBlob>>, GitError> {
        let line = |(id, commit): (&ObjectId, &Commit)| match commit.parents.first() {
            Some(parent) => format!("{id} {parent}\n"),
            None => format!("{id}\n"),
        };
        let asked: String = commits.into_iter().map(line).collect();
        let args = ["--stdin", "-r", "--root", "--raw", "--no-abbrev", "-z"];
        let listed = self.feed("diff-tree", &args, asked)?;
        parse_changes(&listed).ok_or_else(|| failure("diff-tree", GitFault::Output))
    }
}

fn object_id(hex: &[u8]) -> ObjectId {
    ObjectId(hex.to_str_lossy().into_owned())
}

/// The first line is `commit`, its id and those of its parents. The second has our format.
fn parse_commit(lines: &[&[u8]]) -> Option<(ObjectId, Commit)> {
    let mut ids = lines[0].strip_prefix(b"commit ")?.fields_with(|c| c == ' ');
    let fields = lines.get(1)?.to_str_lossy();
    let [tree, authored_at, author, subject] = Vec::from_iter(fields.splitn(4, '\0'))[..] else {
        return None;
    };
    let id = object_id(ids.next()?);
    let commit = Commit {
        parents: ids.map(object_id).collect(),
        tree: ObjectId(tree.to_owned()),
        // git takes a commit whose date it can't read.
        authored_at: authored_at.parse().unwrap_or(0),
        author: author.to_owned(),
        subject: subject.to_owned(),
    };
    Some((id, commit))
}

/// A commit's id is followed by two records for each file: `:MODE MODE OLD NEW STATUS`, and its path.
fn parse_changes(listed: &[u8]) -> Option<BTreeMap<ObjectId, Vec<ChangedBlob>>> {
    let blob = |mode: &[u8], id| (mode != b"000000" && mode != b"160000").then(|| object_id(id));
    let mut commits = Vec::<(ObjectId, Vec<_>)>::new();
    let mut records = records(listed);
    while let Some(record) = records.next() {
        let Some(fields) = record.strip_prefix(b":") else {
            commits.push((object_id(record), Vec::new()));
            continue;
        };
        let [old_mode, new_mode, old, new, _] = Vec::from_iter(fields.split_str(" "))[..] else {
            return None;
        };
        commits.last_mut()?.1.push(ChangedBlob {
            path: TreePath::from_bytes(records.next()?).to_owned(),
            old: blob(old_mode, old),
            new: blob(new_mode, new),
        });
    }
    Some(commits.into_iter().collect())
}
