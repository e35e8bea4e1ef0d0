//! Finds the edits between two snapshots of a repository.

use std::collections::BTreeSet;

use bstr::ByteSlice;
use machine::files::{
    Condition, GitEdit, Kept, Repository, RepositoryChange, RepositoryHistory, SnapshotId, Staging,
};

use super::replica::is_read;
use super::{GitDirs, own_part};
use crate::files::git::{Git, Objects, State};
use crate::files::{Contents, Node, Result, Transaction, Tree, TreePath};
use crate::trace::OrTrace;

/// The refs that git or jj makes again, or only needs during a command.
const PASSING_REFS: [&str; 5] = [
    "refs/remotes/",
    "refs/prefetch/",
    "refs/bisect/",
    "refs/rewritten/",
    "refs/jj/",
];

/// One repository in two snapshots.
struct Pair<'a> {
    index: usize,
    repository: &'a Repository,
    /// Whether its refs and its settings are its own to report, which a second worktree's are not.
    is_first_worktree: bool,
    before: &'a Kept,
    after: &'a Kept,
    /// The snapshots, less what they share.
    old: Tree,
    new: Tree,
    /// The snapshots of the Target at the same two moments.
    files: [&'a SnapshotId; 2],
}

impl GitDirs {
    /// Keeps the job's repositories, and says how they differ from the latest that `history` has.
    /// `files` are the snapshots of the Target then and now.
    pub(crate) fn changes(
        &mut self,
        contents: &mut Contents,
        history: &RepositoryHistory,
        files: [&SnapshotId; 2],
    ) -> Result<Vec<RepositoryChange>> {
        let all = history.all();
        let now = self.keep(contents, all)?;
        let transaction = contents.reading()?;
        let mut changes = Vec::new();
        for (index, (repository, after)) in all.iter().zip(now).enumerate() {
            let before = history.latest(index);
            if after == *before {
                continue;
            }
            let (old, new) = Tree::load_unshared(&transaction, &before.snapshot, &after.snapshot)?;
            let mut earlier = all[..index].iter();
            let pair = Pair {
                index,
                repository,
                is_first_worktree: earlier.all(|other| other.git_dir != repository.git_dir),
                before,
                after: &after,
                old,
                new,
                files,
            };
            let mut edits = self.state_edits(&transaction, &pair, history)?;
            edits.extend(self.settings_edits(&transaction, &pair)?);
            changes.push(RepositoryChange {
                repository: index,
                kept: after,
                edits,
            });
        }
        Ok(changes)
    }

    fn state_edits(
        &mut self,
        transaction: &Transaction<'_>,
        pair: &Pair<'_>,
        history: &RepositoryHistory,
    ) -> Result<Vec<GitEdit>> {
        let logged = history.condition(pair.index);
        let differing = pair.old.differences(&pair.new);
        let had_object = |path: &&TreePath| pair.old.get(path).is_some_and(is_object_file);
        let has_lost_objects = differing.iter().any(had_object);
        let may_lack_objects = has_lost_objects || logged == Some(Condition::Broken);
        let cached = self.states.remove(&pair.index);
        let cached = cached.filter(|(kept, _)| kept == pair.before);
        if !may_lack_objects
            && pair.before.is_linked == pair.after.is_linked
            && !differing.iter().any(|path| is_read(pair.repository, path))
        {
            let same = cached.map(|(_, state)| (pair.index, (pair.after.clone(), state)));
            self.states.extend(same);
            return Ok(Vec::new());
        }

        let read_before = || match cached {
            Some((_, state)) => Ok(state),
            None => self
                .replica(transaction, pair.repository, pair.before)?
                .state(),
        };
        let replica = self.replica(transaction, pair.repository, pair.after)?;
        let (before, after) = rayon::join(read_before, || replica.state());
        let (mut before, mut after) = (before?, after?);
        before.condition = logged.unwrap_or(before.condition);

        // The replica also has the pool's objects, so only the repository can tell if it lacks any.
        let live = Git::bare(&self.own_dir(pair.repository), &self.environment);
        if let Some(live) = live.filter(|_| may_lack_objects && after.condition > Condition::Gone)
            && !live.is_complete()?
        {
            after.condition = Condition::Broken;
            // A file that was written over in place is damaged in the first snapshot too.
            if logged.is_none() && before.condition == Condition::Broken {
                before.condition = Condition::Sound;
            }
        }

        let mut edits = Vec::new();
        if before.condition != after.condition {
            edits.push(GitEdit::Whole {
                before: before.condition,
                after: after.condition,
            });
        }
        edits.extend(ref_edits(pair, &before, &after, replica.git())?);
        if pair.is_first_worktree && before.stash != after.stash {
            edits.push(GitEdit::Stash {
                before: before.stash.clone(),
                after: after.stash.clone(),
            });
        }
        let mut staged = index_edits(&before, &after, history.index_paths(pair.index));
        if !staged.is_empty() {
            let earlier;
            let mut git = replica
                .git()
                .filter(|_| after.condition > Condition::Broken);
            if git.is_none() {
                earlier = self.replica(transaction, pair.repository, pair.before)?;
                git = earlier.git();
            }
            if let Some(git) = git {
                find_only_staged(transaction, pair, git, &mut staged)?;
            }
        }
        edits.extend(staged);
        self.states.insert(pair.index, (pair.after.clone(), after));
        Ok(edits)
    }

    fn settings_edits(
        &self,
        transaction: &Transaction<'_>,
        pair: &Pair<'_>,
    ) -> Result<Vec<GitEdit>> {
        let own_config = own_part(pair.repository).join(b"config.worktree");
        let mut edits = Vec::new();
        for path in pair.old.differences(&pair.new) {
            let sides = [&pair.old, &pair.new].map(|tree| tree.held(path));
            let is_shared = pair.is_first_worktree && is_shared_setting(path);
            if sides == [None, None] || !(is_shared || *path == *own_config) {
                continue;
            }
            let mut keys = None;
            if path.name().starts_with(b"config") && !path.is_inside(TreePath::new("hooks")) {
                keys = self.changed_keys(transaction, sides)?;
            }
            if keys.as_ref().is_none_or(|keys| !keys.is_empty()) {
                edits.push(GitEdit::Settings {
                    file: path.to_string(),
                    keys: keys.unwrap_or_default(),
                });
            }
        }
        Ok(edits)
    }

    /// The settings that differ between two files, apart from those of a branch, such as its
    /// upstream. There is no answer if git can't read both.
    fn changed_keys(
        &self,
        transaction: &Transaction<'_>,
        sides: [Option<Node>; 2],
    ) -> Result<Option<Vec<String>>> {
        let Some(git) = Git::in_folder(&self.dir.0, &self.environment) else {
            return Ok(None);
        };
        let [before, after] = sides.map(|node| -> Result<_> {
            let text = node
                .and_then(Node::content)
                .map(|text| transaction.read(text));
            Ok(git.settings_in(&text.transpose()?.unwrap_or_default())?)
        });
        let Some((before, after)) = before?.zip(after?) else {
            return Ok(None);
        };
        let keys = before.keys().chain(after.keys());
        let changed = keys.filter(|key| before.get(*key) != after.get(*key));
        let shown = changed.filter(|key| !key.starts_with("branch."));
        let shown = BTreeSet::from_iter(shown.map(|key| without_address(key)));
        Ok(Some(shown.into_iter().collect()))
    }
}

/// One that is past the budget counts too.
fn is_object_file(node: Node) -> bool {
    node.is_object() || node.is_unread_file()
}

fn ref_edits(
    pair: &Pair<'_>,
    before: &State,
    after: &State,
    git: Option<&Git>,
) -> Result<Vec<GitEdit>> {
    let is_reported = |name: &&String| {
        let is_passing = PASSING_REFS.iter().any(|start| name.starts_with(start));
        *name == "HEAD" || (pair.is_first_worktree && !is_passing)
    };
    let names = before.refs.keys().chain(after.refs.keys());
    let mut edits = Vec::new();
    for name in BTreeSet::from_iter(names.filter(is_reported)) {
        let (old, new) = (before.refs.get(name), after.refs.get(name));
        let is_forward = match (old, new, git) {
            _ if old == new => continue,
            // A tag is not meant to move at all.
            (Some(old), Some(new), Some(git)) if !name.starts_with("refs/tags/") => {
                git.is_ancestor(old, new)?
            }
            _ => false,
        };
        edits.push(GitEdit::Ref {
            name: name.clone(),
            before: old.cloned(),
            after: new.cloned(),
            is_forward,
        });
    }
    Ok(edits)
}

/// A path that is staged on neither side has only followed HEAD. But one that was `edited` earlier is
/// followed on, since a commit that has taken what was staged may be thrown away later.
fn index_edits<'a>(
    before: &'a State,
    after: &'a State,
    edited: impl Iterator<Item = &'a String>,
) -> Vec<GitEdit> {
    let staged = before.index.staged.union(&after.index.staged);
    let edit = |path: &String| {
        let old = before.index.entry(path)?;
        // Only an undo of the merge could take a conflict back.
        let new = (after.index.entry(path)).or_else(|| old.is_staged().then(Default::default))?;
        let is_committed = old.is_staged() && !new.is_staged();
        (old.file != new.file || is_committed).then(|| GitEdit::Index {
            path: path.clone(),
            before: old,
            after: new,
        })
    };
    let mut paths = BTreeSet::from_iter(staged);
    if after.condition == Condition::Sound {
        paths.extend(edited);
    }
    paths.into_iter().filter_map(edit).collect()
}

/// Marks the sides of `edits` whose blobs were not what the working files had at the time.
fn find_only_staged(
    transaction: &Transaction<'_>,
    pair: &Pair<'_>,
    git: &Git,
    edits: &mut [GitEdit],
) -> Result<()> {
    let [before, after] = pair.files.map(|id| Tree::load(transaction, id));
    let files = [before?, after?];
    let mut objects = Objects::open(git)?;
    for edit in edits {
        let GitEdit::Index {
            path,
            before,
            after,
        } = edit
        else {
            continue;
        };
        let path = pair.repository.path_of(path);
        for (entry, files) in [before, after].into_iter().zip(&files) {
            let Some(id) = entry.staged_blob() else {
                continue;
            };
            let blob = objects.blob(&id.0).or_trace("read a staged file");
            let is_as_in_file = match blob.zip(files.content(TreePath::new(&path))) {
                Some((blob, content)) => blob.stands_for(transaction, content)?,
                None => false,
            };
            if !is_as_in_file {
                entry.staging = Staging::OnlyInIndex;
            }
        }
    }
    Ok(())
}

/// Whether it is a hook or a file of settings that all worktrees share.
fn is_shared_setting(path: &TreePath) -> bool {
    let name = path.as_bytes();
    let is_hook = name.starts_with(b"hooks/") && !name.ends_with_str(".sample");
    is_hook
        || matches!(
            name,
            b"config" | b"hooks" | b"info/exclude" | b"info/attributes"
        )
}

/// The middle of a key can be an address with a token in it.
fn without_address(key: &str) -> String {
    match (key.split_once('.'), key.rsplit_once('.')) {
        (Some((section, _)), Some((_, name))) if key.contains([':', '@']) => {
            format!("{section}.*.{name}")
        }
        _ => key.to_owned(),
    }
}
