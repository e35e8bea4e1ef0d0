//! Gives a copy a git repository of its own, with the history of the original.
//!
//! It borrows the original's objects, which git never writes to. Its branches, index and stash are
//! its own. It has no remote and no hook.

use std::fs;
use std::io;
use std::path::Path;

use bstr::ByteSlice;

use super::Git;
use crate::system::Environment;

/// The settings of a repository that say how its files are to be read, and who commits.
const SETTINGS: &str =
    r"^(user\.(name|email)|core\.(autocrlf|eol|filemode|symlinks|excludesfile))$";

/// If `original` is no repository, `copy` gets an empty one, so that git finds none further out.
pub(super) fn imitate(original: &Path, copy: &Path, environment: &Environment) -> io::Result<()> {
    let environment = environment.clone().with("GIT_DEFAULT_REF_FORMAT", "files");
    let Some(new) = Git::in_folder(copy, &environment) else {
        return Ok(());
    };
    let run = |args: &[&str]| {
        new.run(args)
            .ok_or_else(|| io::Error::other(format!("`git {}` failed", args[0])))
    };

    let old = Git::at(original, &environment);
    let about = old.as_ref().and_then(|git| {
        git.line(&[
            "rev-parse",
            "--git-dir",
            "--git-common-dir",
            "--show-object-format",
        ])
    });
    let about: Vec<_> = about.iter().flat_map(|lines| lines.lines()).collect();
    let (Some(old), [own, common, format]) = (&old, about.as_slice()) else {
        return run(&["init", "--quiet", "--template="]).map(drop);
    };
    run(&[
        "init",
        "--quiet",
        "--template=",
        &format!("--object-format={format}"),
    ])?;

    // The copy's paths are longer than the original's.
    if cfg!(windows) {
        run(&["config", "core.longpaths", "true"])?;
    }

    let (own, common, git_dir) = (
        old.root.join(own),
        dunce::canonicalize(old.root.join(common))?,
        copy.join(".git"),
    );
    fs::write(
        git_dir.join("objects/info/alternates"),
        [common.join("objects").as_os_str().as_encoded_bytes(), b"\n"].concat(),
    )?;
    let refs = old.run(&[
        "for-each-ref",
        "--format=%(objectname) %(refname)",
        "refs/heads",
        "refs/tags",
        "refs/remotes",
    ]);
    fs::write(git_dir.join("packed-refs"), refs.unwrap_or_default())?;
    if let Some(head) = old
        .line(&["symbolic-ref", "--quiet", "HEAD"])
        .map(|name| format!("ref: {name}"))
        .or_else(|| old.commit())
    {
        fs::write(git_dir.join("HEAD"), head + "\n")?;
    }

    fs::create_dir_all(git_dir.join("info"))?;
    let indexes = fs::read_dir(&own)?
        .flatten()
        .map(|entry| entry.file_name().to_string_lossy().into_owned());
    let indexes = indexes
        .filter(|name| name == "index" || name.starts_with("sharedindex."))
        .map(|name| (&own, name));
    for (folder, name) in indexes.chain(
        ["shallow", "info/exclude", "info/attributes"].map(|name| (&common, name.to_owned())),
    ) {
        if folder.join(&name).is_file() {
            fs::copy(folder.join(&name), git_dir.join(&name))?;
        }
    }
    for setting in old
        .names(&[
            "config",
            "--local",
            "--includes",
            "-z",
            "--get-regexp",
            SETTINGS,
        ])
        .unwrap_or_default()
    {
        if let Some((key, value)) = setting.to_str_lossy().split_once('\n') {
            run(&["config", "--", key, value])?;
        }
    }
    Ok(())
}
