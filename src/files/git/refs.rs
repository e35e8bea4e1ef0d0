//! Notes what a job may change in the Target's repositories, and what git can't tell afterwards.
//!
//! This runs just before the paste. So a nested repository costs no process, and no index is read
//! unless an attribute names a filter.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use bstr::ByteSlice;
use machine::files::{Filtered, Head, Nested, ObjectId, Refs};

use super::filtered::{self, FilteredFiles};
use super::{Folders, Git, failure, is_repository, repositories_around, users_file};
use crate::files::error::{GitError, GitFault};
use crate::files::snapshot::{Stamp, StampCache};
use crate::files::{Tree, TreePath, TreePathBuf};
use crate::system::Environment;
use crate::trace::OrTrace;

/// The state of the repositories in `root`, whose latest snapshot is `latest`. There is none if it
/// has no repository, or git can't read its own.
pub(in crate::files) fn read_refs(
    root: &Path,
    environment: &Environment,
    latest: Option<&StampCache>,
) -> Option<Refs> {
    let read_own = || {
        if !is_repository(root) {
            return Some(Refs::default());
        }
        let git = Git::in_folder(root, environment)?;
        git.refs().or_trace("read the repository's refs")
    };
    let (refs, survey) = rayon::join(read_own, || Some(Survey::new(root, environment, latest?)));
    let mut refs = refs?;
    if let Some(survey) = survey {
        refs.filtered = survey.filtered(TreePath::ROOT, &refs.head);
        refs.nested = survey.all_nested();
    }
    (refs.has_own_repository() || !refs.nested.is_empty()).then_some(refs)
}

/// The repositories that a snapshot shows.
struct Survey<'a> {
    root: &'a Path,
    environment: &'a Environment,
    latest: &'a StampCache,
    /// The repositories in which a `.gitattributes` names a filter.
    with_filters: BTreeSet<&'a TreePath>,
    /// Whether the user's own attributes do, which hold in all repositories.
    user_has_filters: bool,
}

impl<'a> Survey<'a> {
    fn new(root: &'a Path, environment: &'a Environment, latest: &'a StampCache) -> Self {
        let with_filters = paths_named(&latest.tree, ".gitattributes")
            .filter(|file| filtered::names_a_filter(&file.under(root)))
            .map(|file| repositories_around(&latest.tree, file).next())
            .map(|nested| nested.unwrap_or(TreePath::ROOT));
        let users = users_file(root, environment, "core.attributesFile", "attributes");
        let users = users.or_trace("find the user's attributes").flatten();
        Self {
            root,
            environment,
            latest,
            with_filters: with_filters.collect(),
            user_has_filters: users.is_some_and(|file| filtered::names_a_filter(&file)),
        }
    }

    fn all_nested(&self) -> BTreeMap<String, Nested> {
        paths_named(&self.latest.tree, ".git")
            .filter_map(|path| path.parents().next())
            .filter_map(|folder| Some((folder.to_string(), self.nested(folder)?)))
            .collect()
    }

    fn nested(&self, folder: &TreePath) -> Option<Nested> {
        let dir = folder.under(self.root);
        let folders = Folders::of(&dir).or_trace("find a nested repository's folders")?;
        let ask = || {
            Git::at(&dir, self.environment)?
                .head()
                .or_trace("read HEAD")
        };
        let head = folders.head().or_else(ask)?;
        let git_dir = TreePathBuf::relative(self.root, &folders.common);
        let outer_git_dir = git_dir.filter(|git_dir| !git_dir.is_inside(folder));
        Some(Nested {
            filtered: self.filtered(folder, &head),
            outer_git_dir: outer_git_dir.map(|git_dir| git_dir.to_string()),
            head,
        })
    }

    fn filtered(&self, folder: &TreePath, head: &Head) -> Option<Filtered> {
        let commit = head.commit.as_deref()?;
        let dir = folder.under(self.root);
        let folders = Folders::of(&dir).or_trace("find a repository's folders")?;
        let has_filters = self.user_has_filters
            || self.with_filters.contains(folder)
            || filtered::names_a_filter(&folders.common.join("info").join("attributes"));
        if !has_filters {
            return None;
        }
        let git = Git::at(&dir, self.environment)?;
        let files = FilteredFiles::read(&git, commit).or_trace("list the filtered files")?;
        files.note(|path| self.is_as_in_snapshot(&folder.join(path.as_bytes())))
    }

    /// The index speaks of a file as it is now, and it may have been saved since the snapshot.
    fn is_as_in_snapshot(&self, path: &TreePath) -> bool {
        let Some(content) = self.latest.tree.content(path) else {
            return false;
        };
        let file = path.under(self.root);
        let stamp = fs::symlink_metadata(&file).map(|file| Stamp::of(&file));
        stamp.is_ok_and(|stamp| self.latest.unchanged(path, stamp).is_some())
            || filtered::holds(&file, content) == Some(true)
    }
}

pub(in crate::files) fn paths_named<'a>(
    tree: &'a Tree,
    name: &str,
) -> impl Iterator<Item = &'a TreePath> {
    let paths = tree.entries.iter().map(|entry| &*entry.path);
    // The first test is the quicker one.
    paths.filter(move |path| path.as_bytes().ends_with_str(name) && path.name() == name.as_bytes())
}

impl Git {
    pub(super) fn refs(&self) -> Result<Refs, GitError> {
        const LIST: &str = "for-each-ref";
        let format = "--format=%(HEAD)%(objectname) %(refname)";
        let listed = self.run(LIST, &[format, "refs/heads", "refs/stash"])?;

        let mut refs = Refs::default();
        for line in listed.to_str_lossy().lines() {
            // A star or a space comes first.
            let (commit, name) = line
                .get(1..)
                .and_then(|rest| rest.split_once(' '))
                .ok_or_else(|| failure(LIST, GitFault::Output))?;
            let Some(branch) = name.strip_prefix("refs/heads/") else {
                let stash = self.stash(ObjectId(commit.to_owned()))?.into_iter().rev();
                refs.stashes = stash.map(|stash| stash.commit.0).collect();
                continue;
            };
            refs.branches.insert(branch.to_owned(), commit.to_owned());
            if line.starts_with('*') {
                refs.head = Head {
                    branch: Some(branch.to_owned()),
                    commit: Some(commit.to_owned()),
                };
            }
        }
        // HEAD is detached, or on a branch that has no commit yet.
        if refs.head.branch.is_none() {
            refs.head = self.head()?;
        }
        Ok(refs)
    }

    pub(crate) fn head(&self) -> Result<Head, GitError> {
        let name = self.query("symbolic-ref", &["--quiet", "HEAD"])?;
        Ok(Head {
            branch: name.map(|name| name.strip_prefix("refs/heads/").unwrap_or(&name).to_owned()),
            commit: self.head_commit()?,
        })
    }
}
