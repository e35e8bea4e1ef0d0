//! Which of a job's edited files hold a secret of the project's, in any of their versions.

use std::collections::BTreeSet;

use bstr::ByteSlice;
use machine::secrets::{LARGEST_FILE, may_hold_secrets};

use crate::files::{
    CommittedValues, Content, ContentSearch, SecretFiles, SecretsByFile, Snapshotter, TreePath,
    TreePathBuf, repositories_around, secrets_of,
};
use crate::jobs::record::Record;
use crate::{Error, jobs};

/// The paths, in order. Those whose text is never shown anyway are left out.
///
/// `searched` is what the job's host has found on the disk. If that is gone, the disk is searched now.
pub(super) fn files_with_secrets(
    record: &Record,
    snapshotter: &mut Snapshotter,
    searched: Option<&SecretsByFile>,
) -> Result<Vec<String>, Error> {
    let versions = &record.versions;
    let mut shown = versions
        .paths()
        .filter(|path| !versions.is_private(path))
        .peekable();
    if shown.peek().is_none() {
        return Ok(Vec::new());
    }
    let mut by_file = match searched {
        Some(found) => found.clone(),
        None => {
            let job = jobs::read(record.log(), &record.history().start().job)?;
            SecretFiles::of(job.target(), job.copy(), &snapshotter.environment).by_file()
        }
    };
    add_from_snapshots(record, snapshotter, &mut by_file)?;
    let source = |(path, values): (TreePathBuf, BTreeSet<String>)| {
        let (folder, commit) = first_commit(record, &path);
        let root = folder.under(&snapshotter.root);
        let values = values.into_iter().collect();
        CommittedValues::at(&root, commit, &snapshotter.environment, values)
    };
    let sources = Vec::from_iter(by_file.into_iter().map(source));
    let secrets = sources
        .iter()
        .flat_map(|source| source.values().map(move |value| (value, source)));
    let secrets = Vec::from_iter(secrets);
    if secrets.is_empty() {
        return Ok(Vec::new());
    }

    let search = ContentSearch::new(secrets.iter().map(|&(value, _)| value));
    let counts = |number: usize| {
        let (value, committed) = secrets[number];
        !committed.has(value)
    };
    let mut paths = Vec::new();
    for path in shown {
        // Each file has a transaction of its own, so that no snapshot waits for them all.
        let transaction = snapshotter.contents.reading()?;
        for content in contents_of(record, path) {
            if search.finds(&transaction, content, counts)? {
                paths.push(path.to_string());
                break;
            }
        }
    }
    Ok(paths)
}

/// Adds those that the edited settings and key files have had at any time.
fn add_from_snapshots(
    record: &Record,
    snapshotter: &mut Snapshotter,
    by_file: &mut SecretsByFile,
) -> Result<(), Error> {
    for path in record.versions.paths() {
        let name = path.name().to_str_lossy();
        if !may_hold_secrets(&name, path.parent().is_root()) {
            continue;
        }
        let transaction = snapshotter.contents.reading()?;
        let contents = contents_of(record, path).into_iter();
        for content in contents.filter(|content| content.size <= LARGEST_FILE) {
            for secret in secrets_of(&name, &transaction.read(content)?) {
                by_file.entry(path.to_owned()).or_default().insert(secret);
            }
        }
    }
    Ok(())
}

/// The repository that a file is in, and what that had checked out when the job began.
fn first_commit<'a>(record: &Record, path: &'a TreePath) -> (&'a TreePath, Option<String>) {
    let refs = record.history().start().first.refs.as_ref();
    let nested = repositories_around(&record.versions.first, path).next();
    let head = refs.and_then(|refs| match nested {
        Some(folder) => Some(&refs.nested.get(&*folder.to_str_lossy())?.head),
        None => Some(&refs.head),
    });
    let commit = head.and_then(|head| head.commit.clone());
    (nested.unwrap_or(TreePath::ROOT), commit)
}

/// All that a file has had.
fn contents_of(record: &Record, path: &TreePath) -> BTreeSet<Content> {
    let later = record.versions.of(path).iter();
    let later = later.filter_map(|version| version.content_after());
    later.chain(record.versions.first.content(path)).collect()
}
