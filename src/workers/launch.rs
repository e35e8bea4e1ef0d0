//! From the arguments of `worker_start` to a Worker that is ready.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, Instant};

use machine::text::one_line;
use machine::worker::{LONGEST_TEXT, Lifecycle, Model, Role, Start, Topic, Worker, WorkerId};
use machine::{Code, Refusal};
use schemars::JsonSchema;
use serde::Deserialize;
use store::{Note, WorkerView};

use super::host::{Opener, ROLE_VAR, Ticket};
use super::{Controller, ID_PREFIX, REREAD, until};
use crate::Error;
use crate::config::Config;
use crate::files::git_root;
use crate::jobs::{self, copies};
use crate::system::recorder::new_id;
use crate::system::{Environment, processes};

const THINKING_LEVELS: [&str; 7] = ["off", "minimal", "low", "medium", "high", "xhigh", "max"];
const LONGEST_TITLE: usize = 80;
/// How long a window may take to start its host.
const WINDOW: Duration = Duration::from_secs(30);

/// The arguments of `worker_start`. The model reads the fields' comments.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
// A missing task is refused as a blank one.
#[schemars(extend("required" = ["task"]))]
pub(crate) struct NewWorker {
    /// The whole task, with how to check the result.
    task: String,
    /// A short name for its window.
    title: String,
    /// Where it works. Default: this directory.
    cwd: String,
    /// A lead may start workers of its own. Default: worker.
    role: Role,
    /// Files, folders or globs that it is asked to keep to. Other changes are flagged, not prevented.
    allowed_paths: Vec<String>,
    /// Work in a private copy, which only an accept puts into these files. Use it for parallel Workers.
    isolate: Option<bool>,
    /// Narrows the search for model.
    provider: String,
    /// A model's id or a pattern. Default: the user's.
    model: String,
    /// Default: the user's.
    #[schemars(extend("enum" = THINKING_LEVELS))]
    thinking_level: String,
}

/// What a Worker takes from its controller's process.
pub(crate) struct Launcher<'a> {
    pub(crate) cwd: &'a Path,
    pub(crate) env: &'a BTreeMap<String, String>,
    /// The `pi-freebuff` binary.
    pub(crate) cli: &'a Path,
    /// The program and arguments that start an agent with this extension.
    pub(crate) agent: &'a [String],
}

impl Controller<'_> {
    /// Starts a Worker's host, and returns once that has opened its stream, with any warning about its copy.
    pub(crate) async fn launch(
        &self,
        new: &NewWorker,
        launcher: &Launcher<'_>,
    ) -> Result<(WorkerId, Option<String>), Error> {
        let environment: Environment = launcher.env.iter().collect();
        let is_lead = match (environment.get(ROLE_VAR), new.role) {
            (None, _) => false,
            (Some(own), Role::Worker) if own == "lead" => true,
            _ => {
                let why =
                    "Only a top-level agent starts leads, and only it or a lead starts Workers.";
                return Err(Code::Forbidden.because(why).into());
            }
        };
        let (task, cwd) = (
            checked_text("task", &new.task)?,
            directory(&launcher.cwd.join(&new.cwd))?,
        );
        let allowed_paths: Vec<_> = new
            .allowed_paths
            .iter()
            .filter_map(|path| given(path))
            .collect();
        let opener = Opener::find(&environment, launcher.cli)
            .map_err(|why| Code::LaunchFailed.because(why))?;
        let (id, model) = (
            new_id::<Worker>(&self.log, ID_PREFIX)?,
            model(new, &environment)?,
        );
        let begin = {
            let (log, config, id, cwd, isolate) = (
                self.log.clone(),
                Config::load(&environment)?,
                id.clone(),
                cwd.clone(),
                new.isolate,
            );
            tokio::task::spawn_blocking(move || {
                jobs::prepare_worker(&log, &config, &id, &cwd, isolate)
            })
        };
        let (files, warning) = begin
            .await
            .map_err(|panic| Error::Setup(panic.to_string()))??;
        let start = Start {
            id,
            files,
            controller: Some(processes::this()),
            role: new.role,
            title: given(&one_line(&new.title, LONGEST_TITLE))
                .unwrap_or_else(|| one_line(&task, 40)),
            scope: allowed_paths
                .iter()
                .map(|path| from_root(&cwd, path))
                .collect(),
            model,
            window: opener.window,
            lead: is_lead.then(processes::this),
            cwd,
            task,
            allowed_paths,
        };

        let (id, title) = (start.id.clone(), start.title.clone());
        self.log
            .note(&Note::WorkerStarted(id.clone(), self.session.to_owned()))?;
        let plugin_dir = self.log.dir().0.clone();
        let ticket = Ticket {
            start,
            plugin_dir,
            agent: launcher.agent.to_vec(),
            env: launcher.env.clone(),
        }
        .issue()?;
        let (handed, started) = (ticket.clone(), Instant::now());
        // With some settings Windows Terminal's opener is the window itself, so its end is not waited for.
        let mut opening =
            tokio::task::spawn_blocking(move || opener.open(&environment, &title, &handed));
        let mut is_opening = true;
        let cause = loop {
            if self.log.view(&id)?.is_some() {
                return Ok((id, warning));
            } else if started.elapsed() > WINDOW {
                break "The Worker's host did not start within 30 s.".to_owned();
            }
            tokio::select! {
                opened = &mut opening, if is_opening => match opened {
                    Ok(Err(cause)) => break cause,
                    _ => is_opening = false,
                },
                () = tokio::time::sleep(REREAD) => {}
            }
        };
        if !ticket.withdraw() {
            return Err(Code::DeliveryUnknown
                .because(format!("{cause} It may yet appear as Worker {id}."))
                .into());
        }
        copies::close(&self.log, &id.clone().into())?;
        self.log.note(&Note::WorkerReleased(id))?;
        Err(Code::LaunchFailed
            .because(format!("{cause} Nothing is running."))
            .into())
    }

    /// Waits until a new Worker is ready. The host limits how long that takes.
    pub(crate) async fn ready(&self, id: &WorkerId) -> Result<WorkerView, Error> {
        let is_up = |worker: &WorkerView| worker.state.lifecycle_state != Lifecycle::Launching;
        let worker = until(&self.log, id, Duration::from_secs(600), is_up).await?;
        if worker.has_ended() && worker.state.run_id == 0 {
            let ends = [Topic::LaunchFailed, Topic::ChildExit];
            let cause = self
                .log
                .inbox(id)?
                .into_iter()
                .find(|it| ends.contains(&it.topic))
                .map(|it| it.summary);
            copies::close(&self.log, &id.clone().into())?;
            self.release(&worker)?;
            let why = format!(
                "Worker {id} was never given its task. {}",
                cause.unwrap_or_default()
            );
            return Err(Code::LaunchFailed.because(why).into());
        }
        Ok(worker)
    }
}

/// A task or a message.
pub(super) fn checked_text(name: &str, text: &str) -> Result<String, Refusal> {
    match given(text) {
        None => Err(invalid(format!("{name} is blank."))),
        Some(text) if text.len() > LONGEST_TEXT => Err(invalid(format!(
            "{name} is over the limit of 1 MiB. Put the bulk in a file, and name the file."
        ))),
        Some(text) => Ok(crate::text::inert(&text)),
    }
}

/// Models fill an optional argument with an empty string.
fn given(text: &str) -> Option<String> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

fn invalid(why: String) -> Refusal {
    Code::InvalidArgument.because(why)
}

fn directory(path: &Path) -> Result<PathBuf, Refusal> {
    let problem = match dunce::canonicalize(path) {
        Ok(path) if path.is_dir() && path.to_str().is_some() => return Ok(path),
        Ok(_) => "it is not a directory with a Unicode name".to_owned(),
        Err(error) => error.to_string(),
    };
    Err(invalid(format!(
        "cwd {} can't be used: {problem}.",
        path.display()
    )))
}

/// The call's model, else the environment's. The default provider and thinking level go with the
/// default model, so they are not forced on a model that names its own.
fn model(new: &NewWorker, environment: &Environment) -> Result<Model, Refusal> {
    let default = |name: &str| {
        given(
            environment
                .get(&format!("PI_TERMINAL_WORKER_DEFAULT_{name}"))?
                .to_str()?,
        )
    };
    let named = given(&new.model);
    let has_level = |model: &String| {
        model
            .rsplit_once(':')
            .is_some_and(|(_, it)| THINKING_LEVELS.contains(&it))
    };
    let model = Model {
        provider: given(&new.provider).or_else(|| default("PROVIDER").filter(|_| named.is_none())),
        thinking_level: given(&new.thinking_level)
            .or_else(|| default("THINKING").filter(|_| !named.as_ref().is_some_and(has_level))),
        model_id: named.or_else(|| default("MODEL")),
    };

    let is_odd = |name: &&String| name.starts_with(['-', '@']) || name.contains(char::is_control);
    if let Some(name) = model.provider.iter().chain(&model.model_id).find(is_odd) {
        Err(invalid(format!(
            "{name:?} is not the name of a provider or a model."
        )))
    } else if let Some(level) = model
        .thinking_level
        .as_deref()
        .filter(|it| !THINKING_LEVELS.contains(it))
    {
        Err(invalid(format!(
            "The thinking level {level:?} is not one of {}.",
            THINKING_LEVELS.join(", ")
        )))
    } else if model.provider.is_some() && model.model_id.is_none() {
        Err(invalid("A provider needs a model.".to_owned()))
    } else {
        Ok(model)
    }
}

/// An allowed path as git would name it. One that holds the whole repository is empty.
fn from_root(cwd: &Path, allowed: &str) -> String {
    let mut path = PathBuf::new();
    for part in cwd.join(allowed).components() {
        match part {
            Component::ParentDir => {
                path.pop();
            }
            _ => path.push(part),
        }
    }
    let root = git_root(cwd);
    // An absolute path may reach the repository through a link.
    let inside = path
        .ancestors()
        .find(|dir| dunce::canonicalize(dir).is_ok_and(|dir| dir == root));
    match inside.and_then(|dir| path.strip_prefix(dir).ok()) {
        Some(rest) => rest
            .iter()
            .map(|part| part.to_string_lossy())
            .collect::<Vec<_>>()
            .join("/"),
        None if root.starts_with(&path) => String::new(),
        None => path.to_string_lossy().into_owned(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn chosen(call: Value, variables: &[(&str, &str)]) -> String {
        let named = variables
            .iter()
            .map(|(name, value)| (format!("PI_TERMINAL_WORKER_DEFAULT_{name}"), value));
        let model = model(&serde_json::from_value(call).unwrap(), &named.collect());
        model.map_or_else(
            |refusal| refusal.code.to_string(),
            |model| model.to_string(),
        )
    }

    #[test]
    fn the_call_comes_before_the_environment_and_that_before_the_users_default() {
        let defaults = [("PROVIDER", "p"), ("MODEL", "m"), ("THINKING", "high")];
        assert_eq!(chosen(json!({"model": " "}), &[]), "the default model");
        assert_eq!(chosen(json!({}), &defaults), "p/m, thinking high");
        assert_eq!(chosen(json!({"model": "q/n:low"}), &defaults), "q/n:low");
        assert_eq!(
            chosen(json!({"provider": "q", "model": "n"}), &defaults),
            "q/n, thinking high"
        );
        for bad in [
            json!({"provider": "q"}),
            json!({"model": "--yolo"}),
            json!({"thinkingLevel": "most"}),
        ] {
            assert_eq!(chosen(bad, &[]), "INVALID_ARGUMENT");
        }
    }

    #[test]
    fn allowed_paths_count_from_the_repositorys_root() {
        let scratch = tempfile::tempdir().unwrap();
        let root = dunce::canonicalize(scratch.path()).unwrap().join("repo");
        for dir in ["app", ".git"] {
            std::fs::create_dir_all(root.join(dir)).unwrap();
        }
        let absolute = root.join("lib").display().to_string();
        let scope = ["./src/", "../docs/*.md", &absolute, "..", "../.."]
            .map(|it| from_root(&root.join("app"), it));
        assert_eq!(scope, ["app/src", "docs/*.md", "lib", "", ""]);
    }
}
