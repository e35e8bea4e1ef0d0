//! jj, which also takes snapshots of a project, as the peer to measure against.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::snapshots::shell;
use crate::support::Scratch;

/// It comes from conda-forge, and is installed under `target/` the first time that it is needed.
static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("jj");
    let program = dir.join("bin/jj");
    if !program.exists() {
        let install = r#"micromamba create -qy -p "$0" -c conda-forge jujutsu=0.40"#;
        shell(install, Path::new("."), &dir);
    }
    program
});

/// Runs it in `folder`, with its own settings in `scratch`, and returns its output.
pub(crate) fn jj(scratch: &Scratch, folder: &Path, arguments: &[&str]) -> String {
    let mut jj = Command::new(&*PROGRAM);
    jj.args(["--config", "snapshot.max-new-file-size=1GiB"])
        .args(arguments)
        .env("JJ_CONFIG", scratch.path("jj.toml"))
        .env("XDG_CONFIG_HOME", scratch.path("jj-config"));
    let output = jj.current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}
