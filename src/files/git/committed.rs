//! What is committed of the Target's files, in the repository that each was in when a job began.

use std::path::{Path, PathBuf};

use machine::files::{Filtered, Head, Refs};

use super::filtered::infer;
use super::reader::{Comparison, Fault, Reader};
use super::{Git, is_repository, repositories_around};
use crate::files::{Content, Node, Result, Transaction, Tree, TreePath, TreePathBuf};
use crate::system::Environment;
use crate::trace::OrTrace;

/// How many repositories are read at once, each by a few processes. Paths are asked about in their
/// order, so a repository is seldom needed again once the next has been opened.
const MOST_READERS: usize = 3;

/// Asks git about the commits that a job began on, and about those since.
pub(crate) struct Committed<'a> {
    root: &'a Path,
    environment: &'a Environment,
    first: &'a Tree,
    refs: Option<&'a Refs>,
    /// By their repositories' folders. The one that was used last is last.
    readers: Vec<(TreePathBuf, Reader)>,
}

/// One repository, as it was when the job began.
#[derive(Clone, Copy)]
struct Repository<'a> {
    folder: &'a TreePath,
    /// There is none if it could not be read, or was no repository yet.
    head: Option<&'a Head>,
    filtered: Option<&'a Filtered>,
    outer_git_dir: Option<&'a str>,
}

impl<'a> Committed<'a> {
    /// `first` is the job's first snapshot, and `refs` were noted with it.
    pub(crate) fn new(
        root: &'a Path,
        environment: &'a Environment,
        first: &'a Tree,
        refs: Option<&'a Refs>,
    ) -> Self {
        Self {
            root,
            environment,
            first,
            refs,
            readers: Vec::new(),
        }
    }

    /// Whether `content` is what the file has in the commit that the job began on, as a checkout
    /// would write it. There is no answer if git can't say. A file that was in no repository or in
    /// no commit, or whose repository is gone by now, is not committed.
    pub(crate) fn is_committed(
        &mut self,
        transaction: &Transaction<'_>,
        path: &TreePath,
        content: Content,
    ) -> Result<Option<bool>> {
        let repository = self.repository_of(path);
        if !self.existed(repository) || self.is_gone(repository) {
            return Ok(Some(false));
        }
        match repository.head.map(|head| head.commit.as_deref()) {
            Some(Some(commit)) => self.compare(repository, commit, transaction, path, content),
            Some(None) => Ok(Some(false)),
            None => Ok(None),
        }
    }

    /// Whether `content` is known to be what the file has in a commit that was made or checked out
    /// since: the one at HEAD now, or the tip of the branch that the job began on.
    pub(crate) fn is_committed_since(
        &mut self,
        transaction: &Transaction<'_>,
        path: &TreePath,
        content: Content,
    ) -> Result<bool> {
        let repository = self.repository_of(path);
        for commit in self.later_commits(repository) {
            if self.compare(repository, &commit, transaction, path, content)? == Some(true) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The file's text in the commit that the job began on, in the working tree's form apart from
    /// line endings. There is none if it has over 8 MiB, or can't be had without running a filter.
    pub(crate) fn text(&mut self, path: &TreePath) -> Option<Vec<u8>> {
        let repository = self.repository_of(path);
        self.text_in(repository, repository.first_commit()?, path)
    }

    /// The same for the commits that were made or checked out since.
    pub(crate) fn later_texts(&mut self, path: &TreePath) -> Vec<Vec<u8>> {
        let repository = self.repository_of(path);
        let commits = self.later_commits(repository).into_iter();
        commits
            .filter_map(|commit| self.text_in(repository, &commit, path))
            .collect()
    }

    fn compare(
        &mut self,
        repository: Repository<'_>,
        commit: &str,
        transaction: &Transaction<'_>,
        path: &TreePath,
        content: Content,
    ) -> Result<Option<bool>> {
        let first_content = self.first.content(path);
        let Some(reader) = self.reader(repository) else {
            return Ok(None);
        };
        let path = match reader.compare(commit, repository.own_part(path), transaction, content) {
            Ok(Comparison::Same) => return Ok(Some(true)),
            Ok(Comparison::Different) => return Ok(Some(false)),
            Ok(Comparison::Filtered(path)) => path,
            Err(Fault::Git(_)) => return Ok(None),
            Err(Fault::Contents(error)) => return Err(error),
        };

        // A filtered file is known by what the index said when the job began, and says now.
        let mut then = None;
        if repository.first_commit() == Some(commit)
            && let Some(first_content) = first_content
            && let Some(noted) = repository.filtered
            && let Some(was_clean) = noted.was_clean(&path.to_str_lossy())
        {
            then = infer(content == first_content, was_clean);
        }
        if then == Some(true) {
            return Ok(then);
        }
        let now = reader.compare_by_index(commit, &path, content);
        Ok(now.or_trace("list the filtered files").flatten().or(then))
    }

    fn text_in(
        &mut self,
        repository: Repository<'_>,
        commit: &str,
        path: &TreePath,
    ) -> Option<Vec<u8>> {
        let text = self
            .reader(repository)?
            .text(commit, repository.own_part(path));
        text.or_trace("read a committed file")?
    }

    fn later_commits(&mut self, repository: Repository<'_>) -> Vec<String> {
        let Some(reader) = self.reader(repository) else {
            return Vec::new();
        };
        let branch = repository.head.and_then(|head| head.branch.as_ref());
        let tip = branch.map(|branch| format!("refs/heads/{branch}"));
        let mut commits: Vec<_> = std::iter::once("HEAD")
            .chain(tip.as_deref())
            .filter_map(|name| reader.commit(name).or_trace("find a commit")?)
            .filter(|commit| Some(commit.as_str()) != repository.first_commit())
            .collect();
        commits.dedup();
        commits
    }

    fn repository_of<'b>(&self, path: &'b TreePath) -> Repository<'b>
    where
        'a: 'b,
    {
        for folder in repositories_around(self.first, path) {
            let noted = self
                .refs
                .and_then(|refs| refs.nested.get(&*folder.to_str_lossy()));
            if noted.is_some() || is_repository(&folder.under(self.root)) {
                return Repository {
                    folder,
                    head: noted.map(|noted| &noted.head),
                    filtered: noted.and_then(|noted| noted.filtered.as_ref()),
                    outer_git_dir: noted.and_then(|noted| noted.outer_git_dir.as_deref()),
                };
            }
        }
        Repository {
            folder: TreePath::ROOT,
            head: self.refs.map(|refs| &refs.head),
            filtered: self.refs.and_then(|refs| refs.filtered.as_ref()),
            outer_git_dir: None,
        }
    }

    fn existed(&self, repository: Repository<'_>) -> bool {
        self.first.get(&repository.folder.join(b".git")) == Some(Node::Repository)
    }

    fn is_gone(&self, repository: Repository<'_>) -> bool {
        !is_repository(&repository.folder.under(self.root))
            && self.outer_git_dir(repository).is_none()
    }

    /// The commits of a submodule or a linked worktree outlive its folder.
    fn outer_git_dir(&self, repository: Repository<'_>) -> Option<PathBuf> {
        let git_dir = TreePath::new(repository.outer_git_dir?).under(self.root);
        git_dir.is_dir().then_some(git_dir)
    }

    /// There is none if the repository is gone, or git can't be started.
    fn reader(&mut self, repository: Repository<'_>) -> Option<&mut Reader> {
        let mut open = self.readers.iter();
        let reader = match open.position(|(folder, _)| **folder == *repository.folder) {
            Some(index) => self.readers.remove(index).1,
            None => {
                if self.readers.len() == MOST_READERS {
                    self.readers.remove(0);
                }
                let git = Git::at(&repository.folder.under(self.root), self.environment)
                    .or_else(|| Git::bare(&self.outer_git_dir(repository)?, self.environment))?;
                Reader::open(git).or_trace("start reading committed files")?
            }
        };
        self.readers.push((repository.folder.to_owned(), reader));
        self.readers.last_mut().map(|(_, reader)| reader)
    }
}

impl<'a> Repository<'a> {
    fn first_commit(self) -> Option<&'a str> {
        self.head?.commit.as_deref()
    }

    fn own_part(self, path: &TreePath) -> &TreePath {
        path.strip_folder(self.folder)
            .expect("the repository was found by this path")
    }
}
