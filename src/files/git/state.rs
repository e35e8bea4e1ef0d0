//! What a repository's names lead to, what is stashed and what is staged, all as git reads them.

use std::collections::{BTreeMap, BTreeSet};

use bstr::ByteSlice;
use bytes::Bytes;
use machine::files::{Condition, IndexEntry, ObjectId, Staging, Stash};

use super::{Git, failure, records, unless_broken};
use crate::files::error::{GitError, GitFault};
use crate::files::{TreePath, TreePathBuf, inside};

pub(in crate::files) const STASH: &str = "refs/stash";

/// One repository at one moment. A name that is not Unicode is left out.
pub(crate) struct State {
    pub(in crate::files) condition: Condition,
    /// By their full names, with `HEAD` if it is detached. Symbolic refs and the stash are left out.
    pub(crate) refs: BTreeMap<String, ObjectId>,
    /// The branches that any worktree has checked out.
    pub(in crate::files) checked_out: BTreeSet<String>,
    /// The oldest first.
    pub(in crate::files) stash: Vec<Stash>,
    pub(in crate::files) index: Index,
}

/// One worktree's index.
#[derive(Default)]
pub(in crate::files) struct Index {
    /// Each path in order, with its mode, its blob and its stage as git prints them.
    entries: Vec<(TreePathBuf, Bytes)>,
    /// The paths at which HEAD has something else.
    pub(in crate::files) staged: BTreeSet<String>,
}

impl State {
    /// That of a repository in which nothing can be read.
    pub(in crate::files) fn empty(condition: Condition) -> Self {
        Self {
            condition,
            refs: BTreeMap::new(),
            checked_out: BTreeSet::new(),
            stash: Vec::new(),
            index: Index::default(),
        }
    }

    /// All that keeps a commit from a gc, apart from the reflogs.
    pub(crate) fn tips(&self) -> impl Iterator<Item = &ObjectId> {
        let stashes = self.stash.iter().map(|stash| &stash.commit);
        self.refs.values().chain(stashes)
    }
}

impl Index {
    /// There is none while the path has a conflict. The working file is not looked at.
    pub(in crate::files) fn entry(&self, path: &str) -> Option<IndexEntry> {
        let wanted = TreePath::new(path);
        let found = self
            .entries
            .binary_search_by(|(other, _)| (**other).cmp(wanted));
        let mut file = None;
        if let Ok(place) = found {
            let fields = self.entries[place].1.to_str_lossy();
            let (mode, blob) = fields.strip_suffix(" 0")?.split_once(' ')?;
            file = Some((mode.to_owned(), ObjectId(blob.to_owned())));
        }
        let staging = if self.staged.contains(path) {
            Staging::AsInFile
        } else {
            Staging::Committed
        };
        Some(IndexEntry { file, staging })
    }

    /// The entries that git would drop to make room for a file at `path`.
    pub(in crate::files) fn in_the_way_of(&self, path: &str) -> Vec<String> {
        let path = TreePath::new(path);
        let below = inside(&self.entries, path, |(path, _)| path).iter();
        let above = path.parents().map(TreePath::to_string);
        let above =
            above.filter(|folder| self.entry(folder).is_none_or(|entry| entry.file.is_some()));
        above
            .chain(below.map(|(path, _)| path.to_string()))
            .collect()
    }

    pub(in crate::files) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }
}

impl Git {
    /// A repository that git refuses is broken. An error says nothing of the repository.
    pub(crate) fn state(&self) -> Result<State, GitError> {
        match self.read_state() {
            Err(error) if error.is_refusal() => Ok(State::empty(Condition::Broken)),
            state => state,
        }
    }

    fn read_state(&self) -> Result<State, GitError> {
        let (refs, entries) = rayon::join(|| self.all_refs(), || self.index_entries());
        let mut state = refs?;
        state.index.entries = entries?;

        let head = self.head()?;
        state.index.staged = match &head.commit {
            Some(commit) => self.staged_since(commit)?,
            None => (state.index.entries.iter())
                .filter_map(|(path, _)| unicode(path.as_bytes()))
                .collect(),
        };
        match (head.branch, head.commit) {
            (Some(branch), _) => drop(state.checked_out.insert(format!("refs/heads/{branch}"))),
            (None, Some(commit)) => drop(state.refs.insert("HEAD".to_owned(), ObjectId(commit))),
            (None, None) => {}
        }
        if state.tips().next().is_some() {
            state.condition = Condition::Sound;
        }
        Ok(state)
    }

    fn all_refs(&self) -> Result<State, GitError> {
        const FORMAT: &str = "--format=%(objectname) %(refname) \
            %(if)%(symref)%(then)symbolic%(else)%(if)%(worktreepath)%(then)used%(end)%(end)";

        let mut state = State::empty(Condition::Blank);
        let listed = self.run("for-each-ref", &[FORMAT])?;
        for line in listed.lines().filter_map(unicode) {
            let [id, name, mark] = Vec::from_iter(line.split(' '))[..] else {
                return Err(failure("for-each-ref", GitFault::Output));
            };
            let id = ObjectId(id.to_owned());
            if name == STASH {
                state.stash = self.stash(id)?;
            } else if mark != "symbolic" {
                state.refs.insert(name.to_owned(), id);
                state
                    .checked_out
                    .extend((mark == "used").then(|| name.to_owned()));
            }
        }
        Ok(state)
    }

    /// The list is the reflog of one ref. If that is missing or broken, only `newest` is known.
    pub(super) fn stash(&self, newest: ObjectId) -> Result<Vec<Stash>, GitError> {
        let mut stash = unless_broken(self.stash_list())?.unwrap_or_default();
        if stash.is_empty() {
            stash.push(Stash {
                commit: newest,
                message: None,
            });
        }
        Ok(stash)
    }

    /// The oldest first.
    pub(in crate::files) fn stash_list(&self) -> Result<Vec<Stash>, GitError> {
        let args = [
            "-g",
            "-z",
            "--no-show-signature",
            "--format=%H %gs",
            STASH,
            "--",
        ];
        let listed = self.run("log", &args)?;
        let entry = |record: &[u8]| {
            let (commit, message) = record.split_once_str(" ")?;
            Some(Stash {
                commit: ObjectId(unicode(commit)?),
                message: Some(message.to_str_lossy().into_owned()),
            })
        };
        let mut stash = Vec::from_iter(records(&listed).filter_map(entry));
        stash.reverse();
        Ok(stash)
    }

    fn index_entries(&self) -> Result<Vec<(TreePathBuf, Bytes)>, GitError> {
        let listed = Bytes::from(self.run("ls-files", &["--stage", "-z"])?);
        let entry = |record: &[u8]| {
            let (fields, path) = record.split_once_str("\t")?;
            Some((listed.slice_ref(path).into(), listed.slice_ref(fields)))
        };
        let entries = records(&listed).map(entry).collect::<Option<_>>();
        entries.ok_or_else(|| failure("ls-files", GitFault::Output))
    }

    fn staged_since(&self, commit: &str) -> Result<BTreeSet<String>, GitError> {
        let args = [
            "--cached",
            "--name-only",
            "-z",
            "--ita-invisible-in-index",
            "--ignore-submodules=none",
            commit,
            "--",
        ];
        let listed = self.run("diff-index", &args)?;
        Ok(records(&listed).filter_map(unicode).collect())
    }

    /// Whether every object is there that a ref or the index leads to.
    pub(in crate::files) fn is_complete(&self) -> Result<bool, GitError> {
        let args = [
            "--quiet",
            "--objects",
            "--exclude-promisor-objects",
            "--all",
            "--indexed-objects",
        ];
        self.succeeds("rev-list", &args, "")
    }

    /// The settings in a file of git's, each with its values. There are none if git refuses it.
    pub(in crate::files) fn settings_in(
        &self,
        text: &[u8],
    ) -> Result<Option<BTreeMap<String, Vec<String>>>, GitError> {
        let args = ["--file", "-", "--no-includes", "--list", "-z"];
        let listed = match self.feed("config", &args, text) {
            Err(error) if error.is_refusal() => return Ok(None),
            listed => listed?,
        };
        let mut settings = BTreeMap::<_, Vec<_>>::new();
        for setting in records(&listed).map(ByteSlice::to_str_lossy) {
            let (key, value) = setting.split_once('\n').unwrap_or((&setting, ""));
            let values = settings.entry(key.to_owned()).or_default();
            values.push(value.to_owned());
        }
        Ok(Some(settings))
    }
}

fn unicode(name: &[u8]) -> Option<String> {
    name.to_str().ok().map(str::to_owned)
}
