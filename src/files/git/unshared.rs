//! What the repository of a private copy has, and the original doesn't.

use std::collections::BTreeSet;
use std::path::Path;

use bstr::ByteSlice;
use machine::files::{Condition, ObjectId, describe_ref};

use super::{Git, Range, records};
use crate::files::Result;
use crate::system::Environment;

/// The commits, stashes and staged texts that would go with `copy`, in words. The commits that lead
/// up to those `replayed` are on a branch of the original's, under other ids.
pub(crate) fn only_in_copy(
    original: &Path,
    copy: &Path,
    replayed: &[&ObjectId],
    environment: &Environment,
) -> Result<Vec<String>> {
    let Some(git) = Git::at(copy, environment) else {
        return Ok(Vec::new());
    };
    let state = git.state()?;
    if state.condition == Condition::Broken {
        return Ok(vec!["a repository that git can't read".to_owned()]);
    }
    let original = Git::at(original, environment);
    let in_original = |ids: Vec<&ObjectId>| match &original {
        Some(original) => original.present(ids),
        None => Ok(BTreeSet::new()),
    };

    let kept = in_original(state.tips().collect())?;
    let replayed = git.present(replayed.iter().copied())?;
    let is_remote = |name: &str| name.starts_with("refs/remotes/");
    let fetched = state.refs.iter().filter(|(name, _)| is_remote(name));
    let elsewhere = Vec::from_iter(fetched.map(|(_, id)| id).chain(&replayed));
    let mut found = Vec::new();
    for (name, id) in &state.refs {
        let range = Range {
            from: vec![id],
            not: elsewhere.clone(),
        };
        if !is_remote(name) && !kept.contains(id) && !git.is_empty(&range)? {
            found.push(format!(
                "commits of {}, up to {}",
                describe_ref(name),
                id.short()
            ));
        }
    }
    let stashes = state
        .stash
        .iter()
        .filter(|stash| !kept.contains(&stash.commit));
    found.extend(stashes.map(|stash| format!("the stash {}", stash.commit.short())));

    // A staged text that is also in its file goes along with that.
    if !state.index.staged.is_empty() {
        let differing = git.run("diff", &["--name-only", "-z"])?;
        for path in records(&differing).map(ByteSlice::to_str_lossy) {
            if state.index.staged.contains(&*path)
                && let Some((_, blob)) = state.index.entry(&path).and_then(|entry| entry.file)
                && in_original(vec![&blob])?.is_empty()
            {
                found.push(format!("what is staged of {path}"));
            }
        }
    }
    Ok(found)
}
