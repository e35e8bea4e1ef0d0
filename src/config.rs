//! `config.json`, overridden key by key from the environment.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use machine::screen::Signatures;
use machine::{Code, Policy, Refusal, RunIn, Timings, Watchdog};
use serde::Deserialize;
use serde_json::Value;
use store::PluginDir;

use crate::system::Environment;
use crate::text;

/// The variable whose JSON overrides `config.json`.
pub const RUNNER_JSON: &str = "PI_FREEBUFF_RUNNER_JSON";

/// The settings of one Task.
#[derive(Clone, Debug)]
pub struct Config {
    /// Where the product keeps everything.
    pub plugin_dir: PluginDir,
    /// Where freebuff does.
    pub freebuff_dir: PathBuf,
    /// How to start freebuff.
    pub command: Command,
    /// Variables that the configuration adds for it.
    pub added: BTreeMap<String, String>,
    /// The caller's own variables.
    pub environment: Environment,
    /// The `pi-freebuff` binary, if the caller has named one.
    pub cli: Option<PathBuf>,
    /// Whether a Task or a Worker runs in a copy, unless its caller says.
    pub isolate: bool,
    /// The names or paths of the ignored folders that a copy needs.
    pub copy_ignored: Vec<String>,
    /// What the machines go by.
    pub policy: Policy,
}

/// A program and its arguments.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Command {
    /// A name on PATH, or a path.
    pub application: String,
    /// What comes before the product's own arguments.
    pub args: Vec<String>,
}

impl Default for Command {
    fn default() -> Self {
        Self {
            application: "freebuff".to_owned(),
            args: Vec::new(),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct Keys {
    plugin_dir: Option<Absolute>,
    freebuff_config_dir: Option<Absolute>,
    command: Command,
    env: BTreeMap<String, String>,
    run_in: RunIn,
    confirm_cost: bool,
    trust_agents: bool,
    snapshots: Option<bool>,
    isolate: bool,
    copy_ignored: Vec<String>,
    timings: Timings,
    watchdog: Watchdog,
}

/// A relative path would mean another place in each repository.
#[derive(Deserialize)]
#[serde(try_from = "PathBuf")]
struct Absolute(PathBuf);

impl TryFrom<PathBuf> for Absolute {
    type Error = String;

    fn try_from(path: PathBuf) -> Result<Self, String> {
        match path.to_str() {
            Some(text) if text.contains(char::is_control) => {
                Err(format!("{text:?} needs its backslashes doubled"))
            }
            _ if path.is_absolute() => Ok(Self(path)),
            _ => Err(format!("{path:?} is not an absolute path")),
        }
    }
}

impl Config {
    /// Reads the configuration as it is now.
    pub fn load(environment: &Environment) -> Result<Self, Refusal> {
        Self::with_overrides(
            environment,
            parse(RUNNER_JSON, variable(environment, RUNNER_JSON)?)?,
        )
    }

    /// The same, for a caller whose `pi-freebuff` binary is `cli`.
    pub fn with_cli(self, cli: &Path) -> Self {
        Self {
            cli: Some(cli.to_owned()),
            ..self
        }
    }

    /// Whether a job is isolated, given what its caller `asked`.
    pub fn isolates(&self, asked: Option<bool>) -> Result<bool, Refusal> {
        match asked.unwrap_or(self.isolate) {
            true if !self.policy.snapshots => {
                Err(bad("snapshots", "it is false, and isolation needs them"))
            }
            is_isolated => Ok(is_isolated),
        }
    }

    /// Reads `config.json`, and lays `overrides` over it.
    pub fn with_overrides(environment: &Environment, overrides: Value) -> Result<Self, Refusal> {
        let unset = |key| {
            Code::BadConfig.because(format!(
                "There is no home directory. Set {key} in {RUNNER_JSON}."
            ))
        };
        let plugin_dir = |given: Option<Absolute>| {
            let default = || {
                environment
                    .local_data()
                    .map(|data| data.join("freebuff-plugin"))
            };
            given
                .map(|path| path.0)
                .or_else(default)
                .map(PluginDir)
                .ok_or_else(|| unset("pluginDir"))
        };

        let file = plugin_dir(typed(RUNNER_JSON, &overrides)?.plugin_dir)?.config();
        let mut merged = parse(
            &file.display().to_string(),
            &read(&file)?.unwrap_or_default(),
        )?;
        merge(&mut merged, overrides);
        let keys = typed(&file.display().to_string(), &merged)?;

        let plugin_dir = plugin_dir(keys.plugin_dir)?;
        let inherited = environment
            .get("FREEBUFF_CONFIG_DIR")
            .map(|dir| Absolute::try_from(PathBuf::from(dir)));
        let freebuff_dir = match keys.freebuff_config_dir.map(Ok).or(inherited) {
            Some(given) => given.map_err(|cause| bad("FREEBUFF_CONFIG_DIR", cause))?.0,
            None => environment
                .home()
                .ok_or_else(|| unset("freebuffConfigDir"))?
                .join(".config")
                .join("manicode"),
        };
        for (key, path) in [
            ("pluginDir", &plugin_dir.0),
            ("freebuffConfigDir", &freebuff_dir),
        ] {
            if path.to_str().is_none() {
                return Err(bad(
                    key,
                    format!("{path:?} is not UTF-8. Set it to another folder in {RUNNER_JSON}."),
                ));
            }
        }
        let signatures = match read(&plugin_dir.signatures())? {
            Some(file) => Signatures::overridden_by(&file)
                .map_err(|cause| bad(plugin_dir.signatures().display(), cause))?,
            None => Signatures::default(),
        };

        let Keys {
            command,
            env,
            run_in,
            confirm_cost,
            trust_agents,
            snapshots,
            isolate,
            copy_ignored,
            timings,
            watchdog,
            ..
        } = keys;
        Ok(Self {
            plugin_dir,
            freebuff_dir,
            command,
            added: env,
            isolate,
            copy_ignored,
            environment: environment.clone(),
            cli: None,
            policy: Policy {
                own_key: false,
                run_in,
                confirm_cost,
                trust_agents,
                timings,
                watchdog,
                signatures: Arc::new(signatures),
                snapshots: snapshots.unwrap_or(true),
                conpty: cfg!(windows),
            },
        })
    }
}

fn bad(source: impl std::fmt::Display, cause: impl std::fmt::Display) -> Refusal {
    Code::BadConfig.because(format!("{source}: {cause}"))
}

/// The text of a variable, which is empty if it is unset.
pub(crate) fn variable<'a>(environment: &'a Environment, name: &str) -> Result<&'a str, Refusal> {
    environment
        .get(name)
        .unwrap_or_default()
        .to_str()
        .ok_or_else(|| bad(name, "it is not UTF-8"))
}

fn read(path: &Path) -> Result<Option<String>, Refusal> {
    text::read_optional(path).map_err(|cause| bad(path.display(), cause))
}

/// A blank text counts as an empty object.
pub(crate) fn parse_object(source: &str, json: &str) -> Result<Value, Refusal> {
    match serde_json::from_str(json) {
        Ok(object @ Value::Object(_)) => Ok(object),
        Ok(_) => Err(bad(source, "it must be a JSON object")),
        Err(_) if json.trim().is_empty() => Ok(serde_json::json!({})),
        Err(cause) if cause.to_string().contains("escape") => Err(bad(
            source,
            format!("{cause}. A path needs its backslashes doubled"),
        )),
        Err(cause) => Err(bad(source, format!("it is not JSON: {cause}"))),
    }
}

/// Checks one source by itself, so that an error names the source, the key and the line.
pub(crate) fn parse(source: &str, json: &str) -> Result<Value, Refusal> {
    let json = if json.trim().is_empty() { "{}" } else { json };
    let value = parse_object(source, json)?;
    if let Some(key) = ["command", "timings", "watchdog"]
        .into_iter()
        .find(|key| value.get(key).is_some_and(|it| !it.is_object()))
    {
        return Err(bad(source, format!("{key}: it must be a JSON object")));
    }
    serde_path_to_error::deserialize::<_, Keys>(&mut serde_json::Deserializer::from_str(json))
        .map_err(|cause| {
            bad(
                source,
                cause
                    .to_string()
                    .replace("u64", "a whole number of milliseconds"),
            )
        })?;
    Ok(value)
}

fn typed(source: &str, value: &Value) -> Result<Keys, Refusal> {
    serde_path_to_error::deserialize(value).map_err(|cause| bad(source, cause))
}

/// Lays `over` on `base`, key by key at every depth.
pub(crate) fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, over) => *base = over,
    }
}
