//! Offers the edits to the repositories to the files machine, and undoes those that it chooses.

use std::collections::BTreeSet;

use machine::files::{
    Author, Candidate, Condition, GitEdit, GitRun, History, Reason, Remains, Staging,
};

use super::settings_sides;
use crate::files::{Error, Outcome, Snapshotter, Transaction, TreePath, TreePathBuf, Undo};
use crate::jobs::paths::Filter;

/// Each path at which an undo may have something to put back, with what results call it.
fn replaced(history: &History) -> impl Iterator<Item = (&str, String)> {
    history.repositories().paths().filter_map(|path| {
        let (_, run) = history
            .git_runs(path)
            .find(|(_, run)| run.edit.has_replaced())?;
        Some((path, run.name()))
    })
}

/// All by which a caller can name one of those.
pub(in crate::jobs) fn known_paths(history: &History) -> Vec<TreePathBuf> {
    let both =
        |(path, name): (&str, String)| [path, &name].map(|path| TreePath::new(path).to_owned());
    replaced(history).flat_map(both).collect()
}

/// Those that `filter` covers. A person has `confirmed` some, and `files` are the other candidates.
pub(in crate::jobs) fn candidates(
    transaction: &Transaction<'_>,
    history: &History,
    filter: &Filter,
    confirmed: &BTreeSet<String>,
    files: &[Candidate],
) -> Result<Vec<Candidate>, Error> {
    let is_doubtful = |remains: &Remains| matches!(remains, Remains::NewText | Remains::Unheld);
    let doubtful = files
        .iter()
        .filter(|file| file.remains.iter().any(is_doubtful));
    let doubtful = BTreeSet::from_iter(doubtful.map(|file| file.path.as_str()));

    let mut candidates = Vec::new();
    for (path, name) in replaced(history) {
        let spellings = [path, &name].map(TreePath::new);
        if !spellings.iter().any(|path| filter.covers(path)) {
            continue;
        }
        let mut remains = Vec::new();
        for (_, run) in history
            .git_runs(path)
            .filter(|(run, _)| run.by == Author::Command)
        {
            let has_new_text = has_new_text(transaction, history, &run, doubtful.contains(&*name))?;
            remains.push(if has_new_text {
                Remains::NewText
            } else {
                Remains::Nothing
            });
        }
        candidates.push(Candidate {
            path: path.to_owned(),
            is_named: spellings.iter().any(|path| filter.names(path)) || confirmed.contains(&name),
            remains,
            ..Candidate::default()
        });
    }
    Ok(candidates)
}

/// Whether an undo of `run` would remove what may be the user's. That of a ref never does, since
/// the commits that it takes a name from get another.
fn has_new_text(
    transaction: &Transaction<'_>,
    history: &History,
    run: &GitRun<'_>,
    is_file_doubtful: bool,
) -> Result<bool, Error> {
    Ok(match &run.edit {
        edit if !edit.has_replaced() => false,
        GitEdit::Index { before, after, .. } => match after.staging {
            Staging::Committed => false,
            // It goes where its file goes, unless it has taken the place of something staged.
            Staging::AsInFile => is_file_doubtful && !before.is_staged(),
            Staging::OnlyInIndex => true,
        },
        GitEdit::Settings { .. } => {
            // Then the text is that of `git init`, or is what has broken the repository.
            let condition = history.repositories().condition(run.index);
            let is_ruined = condition.is_some_and(|now| now < Condition::Sound);
            let after = settings_sides(transaction, run)?.and_then(|[_, after]| after?.size());
            !is_ruined && after.is_some_and(|size| size > 0)
        }
        GitEdit::Whole { .. } | GitEdit::Ref { .. } | GitEdit::Stash { .. } => false,
    })
}

/// The paths that the machine has spared as unsure, each with its latest run of commands' edits.
pub(in crate::jobs) fn unsure(history: &History) -> impl Iterator<Item = (&str, GitRun<'_>)> {
    history
        .choice()
        .spared_as(Reason::Unsure)
        .filter_map(|path| {
            let runs = history
                .git_runs(path)
                .filter(|(run, _)| run.by == Author::Command);
            Some((path.as_str(), runs.last()?.1))
        })
}

/// A dry run checks that all which it needs is there and intact, and so must come first.
pub(in crate::jobs) fn undo(
    history: &History,
    snapshotter: &mut Snapshotter,
    is_dry_run: bool,
) -> Result<Outcome, Error> {
    let taken = &history.choice().taken;
    let by_repository = history.git_runs_by_repository(|path, run, joined| {
        let is_taken = |snapshots: &BTreeSet<u32>| snapshots.contains(run.snapshots().start());
        taken.get(path).is_some_and(is_taken) && joined.edit.has_replaced()
    });

    let mut outcome = Outcome::default();
    for (index, mut runs) in by_repository {
        // The sort is stable, so each path's newest stays first.
        runs.reverse();
        runs.sort_by_cached_key(|run| run.edit.path(run.repository));
        let undo = Undo {
            git_dirs: &mut snapshotter.git_dirs,
            contents: &mut snapshotter.contents,
            history: history.repositories(),
            index,
            runs: &runs,
            is_dry_run,
        };
        undo.run(&mut outcome)?;
    }
    Ok(outcome)
}
