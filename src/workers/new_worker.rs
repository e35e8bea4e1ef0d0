//! The arguments of `worker_start`, and how they become a Worker's start.

use std::path::{Component, Path, PathBuf};

use machine::text::{inert, one_line};
use machine::worker::{LONGEST_TEXT, Model, Role, Start, Window, WorkerId};
use machine::{Code, Refusal};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::files::git_root;
use crate::system::{Environment, platform, processes};
use crate::text::given;

const THINKING_LEVELS: [&str; 7] = ["off", "minimal", "low", "medium", "high", "xhigh", "max"];
/// The most characters of a title that was given, and of one that is taken from the task.
const LONGEST_TITLE: usize = 80;
const LONGEST_DEFAULT_TITLE: usize = 40;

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
    pub(super) role: Role,
    /// Files, folders or globs that it is asked to keep to. Other changes are flagged, not
    /// prevented.
    allowed_paths: Vec<String>,
    /// Work in a private copy, which only an accept puts into these files. Use it for parallel
    /// Workers.
    pub(super) isolate: Option<bool>,
    /// A bash command that prepares that copy. Seldom needed.
    pub(super) setup: String,
    /// A bash command that verifies the work, such as the tests. It is run after each completed
    /// report, and must pass for an accept.
    pub(super) check: String,
    /// Narrows the search for model.
    provider: String,
    /// A model's id, or provider/id. Default: the user's.
    model: String,
    /// Default: the user's.
    #[schemars(extend("enum" = THINKING_LEVELS))]
    thinking_level: String,
}

impl NewWorker {
    /// The start that these arguments ask for, with no window and no snapshot yet. `directory` is
    /// the controller's.
    pub(super) fn start(
        &self,
        id: WorkerId,
        directory: &Path,
        environment: &Environment,
    ) -> Result<Start, Refusal> {
        let task = checked_text("task", &self.task)?;
        let cwd = checked_directory(&directory.join(&self.cwd))?;
        let allowed_paths = self.allowed_paths.iter();
        let allowed_paths: Vec<_> = allowed_paths.filter_map(|path| given(path)).collect();
        let title = given(&one_line(&self.title, LONGEST_TITLE));
        Ok(Start {
            id,
            files: None,
            check: None,
            controller: Some(processes::this()),
            role: self.role,
            title: title.unwrap_or_else(|| one_line(&task, LONGEST_DEFAULT_TITLE)),
            scope: (allowed_paths.iter().map(|path| from_root(&cwd, path))).collect(),
            spelling: platform::SPELLING,
            model: model(self, environment)?,
            window: Window::None,
            lead: None,
            cwd,
            task,
            allowed_paths,
        })
    }
}

/// A task or a message.
pub(super) fn checked_text(name: &str, text: &str) -> Result<String, Refusal> {
    match given(text) {
        None => Err(invalid(format!("{name} is blank."))),
        Some(text) if text.len() > LONGEST_TEXT => Err(invalid(format!(
            "{name} is over the limit of 1 MiB. Put the bulk in a file, and name the file."
        ))),
        Some(text) => Ok(inert(&text)),
    }
}

fn invalid(why: String) -> Refusal {
    Code::InvalidArgument.because(why)
}

fn checked_directory(path: &Path) -> Result<PathBuf, Refusal> {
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
        let value = environment.get(&format!("PI_TERMINAL_WORKER_DEFAULT_{name}"))?;
        given(value.to_str()?)
    };
    let mut model = Model {
        provider: given(&new.provider),
        model_id: given(&new.model),
        thinking_level: given(&new.thinking_level),
    };
    let own_level = model.model_id.as_ref().and_then(|id| id.rsplit_once(':'));
    if !own_level.is_some_and(|(_, level)| THINKING_LEVELS.contains(&level)) {
        model.thinking_level = model.thinking_level.or_else(|| default("THINKING"));
    }
    if model.model_id.is_none() {
        model.model_id = default("MODEL");
        model.provider = model.provider.or_else(|| default("PROVIDER"));
    }
    check_model(&model).map(|()| model)
}

fn check_model(model: &Model) -> Result<(), Refusal> {
    // The agent's command line would take these for an option or a file.
    let is_odd = |name: &&String| name.starts_with(['-', '@']) || name.contains(char::is_control);
    let why = if let Some(name) = model.provider.iter().chain(&model.model_id).find(is_odd) {
        format!("{name:?} is not the name of a provider or a model.")
    } else if let Some(level) = model.thinking_level.as_deref()
        && !THINKING_LEVELS.contains(&level)
    {
        let levels = THINKING_LEVELS.join(", ");
        format!("The thinking level {level:?} is not one of {levels}.")
    } else if model.provider.is_some() && model.model_id.is_none() {
        "A provider needs a model.".to_owned()
    } else {
        return Ok(());
    };
    Err(invalid(why))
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
            .map(|path| from_root(&root.join("app"), path));
        assert_eq!(scope, ["app/src", "docs/*.md", "lib", "", ""]);
    }
}
