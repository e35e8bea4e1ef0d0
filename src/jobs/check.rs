//! A job's check: which one it has, and the running of it. Its machine says when that begins and ends.
//! A copy's setup is planned and run alike.

use std::io;
use std::path::{Path, PathBuf};

use machine::evidence::{CheckExit, CheckPlan, OUTPUT_READ, kept_output};
use machine::secrets::Secrets;
use machine::text::relocate;
use machine::{Code, JobId, Refusal};

use super::target::folder_in;
use crate::config::Config;
use crate::system::Environment;
use crate::system::processes::Mark;
use crate::system::shell::{self, Script, Shell};
use crate::text;

/// A command, and the folder to run it in.
pub(crate) type Wanted<'a> = (&'a str, &'a Path);

/// The check or the setup of a job in `target`: the one that is `wanted`, or else the project's. A blank
/// one is none. It is refused now if it could not be run later.
pub(crate) fn plan(
    config: &Config,
    target: &Path,
    wanted: Option<Wanted<'_>>,
    projects: Option<&(String, PathBuf)>,
) -> Result<Option<CheckPlan>, Refusal> {
    let projects = projects.map(|(command, folder)| (command.as_str(), &**folder));
    let Some((command, folder)) = wanted.or(projects) else {
        return Ok(None);
    };
    if command.trim().is_empty() {
        return Ok(None);
    }
    shell::find(&config.for_freebuff())
        .map_err(|cause| Code::BadCheck.because(format!("The command can't be run: {cause}")))?;
    CheckPlan::new(command.trim(), folder_in(target, folder), config.check_ms).map(Some)
}

/// Where, and with what rights, a job's agent has worked.
pub(crate) struct Workplace<'a> {
    pub(crate) job: JobId,
    pub(crate) target: &'a Path,
    /// The Target, or its copy.
    pub(crate) root: &'a Path,
    pub(crate) environment: Environment,
    pub(crate) writable: Option<&'a [PathBuf]>,
}

/// A check that has been started, or the reason why it could not be. Dropping it kills it.
pub(crate) struct RunningCheck(io::Result<Shell>);

impl RunningCheck {
    pub(crate) fn start(plan: &CheckPlan, place: &Workplace<'_>) -> Self {
        let cwd = PathBuf::from_iter(place.root.join(&plan.folder).components());
        if !cwd.is_dir() {
            let cause = format!("{} is no folder any more.", cwd.display());
            return Self(Err(io::Error::other(cause)));
        }
        let script = Script {
            // A path into the Target would test the original, and not the copy.
            line: &relocate(&plan.command, place.target, place.root),
            cwd: &cwd,
            environment: &place.environment,
            writable: place.writable,
            mark: Mark {
                name: "PI_FREEBUFF_CHECK",
                value: place.job.to_string(),
            },
            // With more than is read, a first line that is not whole gets dropped.
            kept: 2 * OUTPUT_READ,
        };
        Self(script.start())
    }

    /// Waits until it has come to its end by itself. Nothing is lost if this is cancelled.
    pub(crate) async fn exited(&mut self) {
        if let Ok(shell) = &mut self.0 {
            shell.exited().await;
        }
    }

    /// Kills what is left of it.
    pub(crate) fn end(self, secrets: &Secrets) -> CheckExit {
        let (status, output) = match self.0 {
            Ok(shell) => shell.end(),
            Err(cause) => (None, cause.to_string().into_bytes()),
        };
        CheckExit {
            exit_code: status.map(u32::cast_signed),
            output: kept_output(&text::decode(&output), "", secrets),
        }
    }
}
