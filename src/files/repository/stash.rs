//! Puts dropped stashes back in their old places.
//!
//! git can only add an entry on top. So those above the place are added again, and then their lower
//! twins are taken out. No commit is ever off the list, and a list that a kill has left with twins
//! comes to the same end. Every list here begins with the oldest entry.

use std::collections::BTreeSet;

use machine::files::{ObjectId, Stash, dropped};

use crate::files::GitError;
use crate::files::git::Git;

/// `list`, with only the lowest of any twins.
pub(super) fn without_twins(list: &[Stash]) -> Vec<Stash> {
    let mut seen = BTreeSet::new();
    let first = list.iter().filter(|stash| seen.insert(&stash.commit));
    first.cloned().collect()
}

/// The list `now`, with the `available` entries that an edit from `before` to `after` has dropped.
/// Those that are newer than that edit stay on top.
pub(super) fn with_dropped(
    now: &[Stash],
    before: &[Stash],
    after: &[Stash],
    available: &BTreeSet<ObjectId>,
) -> Vec<Stash> {
    let back = dropped(before, after).filter(|stash| available.contains(&stash.commit));
    let wanted = BTreeSet::from_iter(back.chain(now).map(|stash| &stash.commit));
    let old = before.iter().filter(|stash| wanted.contains(&stash.commit));
    without_twins(&Vec::from_iter(old.chain(now).cloned()))
}

/// Turns the list `now` into `wanted`, which has every commit of it.
pub(super) fn write(git: &Git, now: &[Stash], wanted: &[Stash]) -> Result<(), GitError> {
    if now == wanted {
        return Ok(());
    }
    let is_same = |(a, b): &(&Stash, &Stash)| a.commit == b.commit && a.message.is_some();
    let in_place = now.iter().zip(wanted).take_while(is_same).count();
    // git lists no entry for a commit that the ref is at already.
    if let ([unlisted @ Stash { message: None, .. }], [lowest, ..]) = (now, wanted)
        && unlisted.commit == lowest.commit
    {
        git.clear_stash(&unlisted.commit)?;
    }
    for stash in &wanted[in_place..] {
        git.push_stash(stash)?;
    }
    // An entry goes by its place, so the list is read again each time, in case the user stashes too.
    while let Some(above) = next_twin(&git.stash_list()?, in_place) {
        git.drop_stash(above)?;
    }
    Ok(())
}

/// How many entries are above the twin that goes next. The lowest entries are `in_place`, and stay.
fn next_twin(list: &[Stash], in_place: usize) -> Option<usize> {
    let (settled, rest) = list.split_at_checked(in_place)?;
    let mut seen = BTreeSet::from_iter(settled.iter().map(|stash| &stash.commit));
    rest.iter()
        .rev()
        .position(|stash| !seen.insert(&stash.commit))
}
