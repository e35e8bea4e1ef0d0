//! Shows a long text in the user's pager.
//!
//! git runs it, so it is the one that `git diff` has, and on Windows git's own `less` is found. git is
//! kept from the project's settings, since a Task may have written those.

use std::io::{self, BufWriter, Write};
use std::process::{Child, Command, Stdio};

use super::runtime;
use crate::Error;
use crate::system::{Environment, platform};
use crate::trace::OrTrace;

/// The exit status of a git that could not start the pager.
const FATAL: i32 = 128;

/// Has `write` write to the pager, or else to standard output. That must be a terminal.
pub(super) fn page(
    environment: &Environment,
    mut write: impl FnMut(&mut dyn Write) -> Result<(), Error>,
) -> Result<(), Error> {
    if let Some(mut git) = start(environment) {
        // Ctrl-C is for the pager. If it ended this process, the shell and the pager would both read keys.
        let runtime = runtime()?;
        let _inside = runtime.enter();
        let _interrupts = platform::interrupts().or_trace("leave Ctrl-C to the pager");

        let input = git.stdin.take().expect("it is piped");
        let written = write(&mut BufWriter::new(input));
        if git.wait().map_err(Error::Output)?.code() != Some(FATAL) {
            return written;
        }
    }
    write(&mut BufWriter::new(io::stdout().lock()))
}

fn start(environment: &Environment) -> Option<Child> {
    let program = environment.find("git")?;
    let git = || {
        let mut git = Command::new(&program);
        // No repository can be inside a file.
        git.envs(environment.iter())
            .env("GIT_DIR", program.join("none"));
        git
    };
    let setting = git().args(["config", "pager.diff"]).output();
    let setting = setting.or_trace("ask git for its pager")?.stdout;
    let pager = match String::from_utf8_lossy(&setting).trim() {
        "" => "pager.page=true".to_owned(),
        chosen => format!("pager.page={chosen}"),
    };
    let arguments = ["-c", &pager, "-c", "alias.page=!cat", "page"];
    let started = git().args(arguments).stdin(Stdio::piped()).spawn();
    started.or_trace("start the pager")
}
