//! Works out what a branch gets.
//!
//! The job began on a commit with the user's uncommitted work on top, and its files and its commits
//! may have that work in them. One merge takes it out of either: the change from the user's file to
//! the job's is laid on the committed file.

use std::collections::BTreeSet;

use machine::files::{Author, ObjectId, Refs};

use crate::Error;
use crate::files::{
    self, Authored, Files, Git, Merged, Node, Range, Transaction, TreePath, TreePathBuf, Workbench,
    as_in_git, merge_nodes, repositories_around,
};
use crate::jobs::Paths;
use crate::jobs::piece::{Member, Piece};
use crate::jobs::sides::Sides;
use crate::system::Environment;

/// All that one branch is made of.
pub(super) struct Plan {
    /// The repository that has the agent's commits.
    pub(super) source: Git,
    pub(super) base: Option<ObjectId>,
    /// Those commits, each after its parents, with the files that it changes.
    pub(super) commits: Vec<(Authored, Files)>,
    /// The files as they are to be in the end.
    pub(super) files: Files,
    /// Those that then differ from the base.
    pub(super) changed: Vec<TreePathBuf>,
    pub(super) left_behind: Vec<String>,
    /// Whether the caller's paths cover all of the work.
    pub(super) is_whole: bool,
}

/// Takes the user's work out of files.
struct Stripper<'a> {
    piece: &'a Piece,
    transaction: &'a Transaction<'a>,
    /// The files of the base.
    committed: Files,
    conflicts: BTreeSet<String>,
}

impl Plan {
    pub(super) fn new(
        piece: &Piece,
        target: &Git,
        paths: &Paths,
        transaction: &Transaction<'_>,
        environment: &Environment,
    ) -> Result<Self, Error> {
        let Member { job, record, .. } = &piece.members[0];
        let refs = record
            .history()
            .start()
            .first
            .refs
            .clone()
            .unwrap_or_default();
        let base = refs.head.commit.clone().map(ObjectId);
        let copy = job.copy().filter(|_| piece.newest().job.has_open_copy);
        let copy = copy.and_then(|copy| Git::at(copy, environment));
        let mut commits =
            own_commits(piece, &refs, target, copy.as_ref()).map_err(files::Error::from)?;
        let source = copy.unwrap_or_else(|| target.clone());
        let spelling = source.spelling().map_err(files::Error::from)?;
        for path in commits.iter_mut().flat_map(|commit| &mut commit.paths) {
            let lasts = piece.members.iter().map(|member| &member.last);
            let mut trees = std::iter::once(&*record.versions.first).chain(lasts);
            if let Some(listed) = trees.find_map(|tree| tree.path_for_git(path, spelling)) {
                *path = listed.to_owned();
            }
        }

        let mut work = piece.edited();
        work.retain(|path| piece.author(path) != Author::Other);
        let known = Vec::from_iter(work.iter().copied());
        let filter = paths.resolve(
            job.target(),
            &known,
            &format!("the files that {job} changed"),
        )?;
        let is_whole = known.iter().all(|path| filter.covers(path));
        work.retain(|path| filter.covers(path));
        let left_behind = work.extract_if(.., |path| is_beyond_git(piece, path));
        let left_behind = left_behind.map(TreePath::to_string).collect();

        let is_taken = |path: &&TreePath| filter.covers(path) && may_be_agents(piece, path);
        let paths_of = |commit| taken_paths(commit, &is_taken);
        let all: BTreeSet<_> = commits
            .iter()
            .flat_map(paths_of)
            .chain(work.iter().copied())
            .collect();
        let bench = Workbench::new(&source, transaction)?;
        let mut stripper = Stripper {
            piece,
            transaction,
            committed: bench.read(transaction, base.as_ref(), all.iter().copied())?,
            conflicts: BTreeSet::new(),
        };
        let mut replayed = Vec::new();
        for commit in &commits {
            let files = bench.read(transaction, Some(&commit.id), paths_of(commit))?;
            replayed.push(stripper.strip_commit(files)?);
        }
        let files = stripper.strip_work(&work)?;
        if !stripper.conflicts.is_empty() {
            let paths = stripper.conflicts.into_iter().collect();
            return Err(files::Error::Uncommitted { paths }.into());
        }

        let differs = |path: &&TreePathBuf| files[*path] != stripper.committed[*path];
        Ok(Self {
            changed: files.keys().filter(differs).cloned().collect(),
            commits: commits.into_iter().zip(replayed).collect(),
            source,
            base,
            files,
            left_behind,
            is_whole,
        })
    }
}

fn taken_paths<'a>(
    commit: &'a Authored,
    is_taken: &impl Fn(&&'a TreePath) -> bool,
) -> Vec<&'a TreePath> {
    let paths = commit.paths.iter().map(|path| &**path);
    paths.filter(is_taken).collect()
}

/// The commits that lead to where the job has left HEAD, and that were not there at its `start`.
fn own_commits(
    piece: &Piece,
    start: &Refs,
    target: &Git,
    copy: Option<&Git>,
) -> Result<Vec<Authored>, files::GitError> {
    let mut known = Vec::from_iter(
        start
            .branches
            .values()
            .chain(&start.head.commit)
            .cloned()
            .map(ObjectId),
    );
    let tip = match copy {
        Some(copy) => {
            known.extend(target.state()?.tips().cloned());
            copy.head()?.commit
        }
        None => {
            let mut works = piece
                .members
                .iter()
                .rev()
                .filter_map(|member| member.record.history().work());
            works.find_map(|work| work.head.as_ref()?.after.commit.clone())
        }
    };
    let source = copy.unwrap_or(target);
    let tip = source.present(&tip.map(ObjectId))?;
    if tip.is_empty() {
        return Ok(Vec::new());
    }
    let known = source.present(&known)?;
    source.unpushed(&Range {
        from: tip.iter().collect(),
        not: known.iter().collect(),
    })
}

/// Whether git ignores it, or it is another repository's.
fn is_beyond_git(piece: &Piece, path: &TreePath) -> bool {
    piece.members.iter().any(|Member { record, last, .. }| {
        let is_nested = |tree| repositories_around(tree, path).next().is_some();
        record.versions.is_ignored(path) || is_nested(&record.versions.first) || is_nested(last)
    })
}

/// Whether what a commit has at `path` may be the agent's. In place, the user commits too.
fn may_be_agents(piece: &Piece, path: &TreePath) -> bool {
    let Member { job, record, .. } = &piece.members[0];
    let was_edited =
        |member: &Member| member.record.history().author(&path.to_str_lossy()) != Author::Other;
    match record.versions.first.get(path) {
        // The user's version of a large file or of a submodule is not known.
        Some(Node::UnreadFile { .. }) => false,
        Some(_) if record.versions.first.get(&path.join(b".git")).is_some() => false,
        _ => job.copy().is_some() || piece.members.iter().any(was_edited),
    }
}

impl Stripper<'_> {
    fn strip_commit(&mut self, mut files: Files) -> Result<Files, files::Error> {
        let Member { job, record, .. } = &self.piece.members[0];
        for (path, node) in &mut files {
            let sides = Sides {
                without: record.versions.first.held(path),
                with: *node,
            };
            let mut sides = sides.for_target(self.transaction, job)?;
            // In place, the user may have gone on editing.
            if self.piece.author(path) != Author::Other
                && let [edit] = self.piece.edits(self.transaction, path)?[..]
            {
                sides.without = edit.without;
            }
            *node = self.strip(path, sides)?;
        }
        Ok(files)
    }

    /// All files that it knows, with the edits of the `work`. The others are as committed.
    fn strip_work(&mut self, work: &BTreeSet<&TreePath>) -> Result<Files, files::Error> {
        let mut files = self.committed.clone();
        let mut untracked = Vec::new();
        for &path in work {
            match self.piece.edits(self.transaction, path)?[..] {
                [] => {}
                [sides] => {
                    files.insert(path.to_owned(), self.strip(path, sides)?);
                    if self.committed[path].is_none() && sides.with.is_none() {
                        untracked.extend(sides.without.and_then(Node::content));
                    }
                }
                _ => drop(self.conflicts.insert(path.to_string())),
            }
        }
        // A file that was never committed is still the user's work once it has been moved.
        untracked.retain(|content| content.size > 0);
        for (path, node) in &files {
            if node
                .and_then(Node::content)
                .is_some_and(|content| untracked.contains(&content))
            {
                self.conflicts.insert(path.to_string());
            }
        }
        Ok(files)
    }

    fn strip(&mut self, path: &TreePath, sides: Sides) -> Result<Option<Node>, files::Error> {
        let [users, agents] = [sides.without, sides.with].map(as_in_git);
        match merge_nodes(self.transaction, users, agents, self.committed[path])? {
            Merged::Clean(node) => Ok(node),
            Merged::Conflict { .. } => {
                self.conflicts.insert(path.to_string());
                Ok(None)
            }
        }
    }
}
