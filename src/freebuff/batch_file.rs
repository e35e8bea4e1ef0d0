//! Batch files, such as the shim that npm installs on Windows.
//!
//! `cmd.exe` runs them. It breaks on `&`, `(` or `^` in a path, and can't run on a network share.

use std::path::{Component, Path, PathBuf, Prefix};

use crate::system::Environment;

/// What `cmd.exe` acts on, even inside a quoted argument.
const SPECIAL: [char; 8] = ['"', '%', '&', '|', '<', '>', '^', '\n'];

/// What `cmd.exe` would get wrong.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it all")]
pub enum BatchFileError {
    #[error("cmd.exe would read the argument {argument:?} of {program} as a command")]
    Argument { program: PathBuf, argument: String },
    #[error("cmd.exe can't run {program} in {cwd}, and would use the Windows directory")]
    Share { program: PathBuf, cwd: PathBuf },
}

/// Fails if `program` is a batch file that can't be run with these arguments in `cwd`.
pub(super) fn check(program: &Path, args: &[String], cwd: &Path) -> Result<(), BatchFileError> {
    let extension = program.extension().unwrap_or_default();
    if !extension.eq_ignore_ascii_case("cmd") && !extension.eq_ignore_ascii_case("bat") {
        return Ok(());
    }
    if let Some(argument) = args.iter().find(|argument| argument.contains(SPECIAL)) {
        return Err(BatchFileError::Argument {
            program: program.to_owned(),
            argument: argument.clone(),
        });
    }
    if let Some(Component::Prefix(prefix)) = cwd.components().next()
        && !matches!(prefix.kind(), Prefix::Disk(_))
    {
        return Err(BatchFileError::Share {
            program: program.to_owned(),
            cwd: cwd.to_owned(),
        });
    }
    Ok(())
}

/// Node and the launcher's script, if `program` is npm's batch file for them. Any other program
/// comes back as it is, with no script.
pub(super) fn behind_npms_shim(
    program: PathBuf,
    environment: &Environment,
) -> (PathBuf, Option<PathBuf>) {
    let name = program.file_name().unwrap_or_default();
    let script = program
        .with_file_name("node_modules")
        .join("freebuff")
        .join("index.js");
    if !name.eq_ignore_ascii_case("freebuff.cmd") || !script.exists() {
        return (program, None);
    }

    // The batch file looks for Node in these two places, in this order.
    let beside = program.with_file_name("node.exe");
    if beside.exists() {
        return (beside, Some(script));
    }
    match environment.find("node.exe") {
        Some(on_path) => (on_path, Some(script)),
        None => (program, None),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn only_a_shim_with_npms_files_beside_it_is_passed_over() {
        let dir = tempfile::tempdir().unwrap();
        let [shim, node, script] = ["Freebuff.CMD", "node.exe", "node_modules/freebuff/index.js"]
            .map(|name| dir.path().join(name));
        let behind = |program: &PathBuf| behind_npms_shim(program.clone(), &Environment::default());

        fs::write(&node, "").unwrap();
        assert_eq!(behind(&shim), (shim.clone(), None));
        fs::create_dir_all(script.parent().unwrap()).unwrap();
        fs::write(&script, "").unwrap();
        assert_eq!(behind(&shim), (node, Some(script)));
        assert_eq!(behind(&shim.with_file_name("mine.cmd")).1, None);
    }
}
