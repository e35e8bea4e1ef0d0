//! `config.json`, overridden key by key from the environment.

mod projects;
mod salvage;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use machine::screen::Signatures;
use machine::{Code, Millis, Policy, Refusal, RunIn, Timings, Watchdog};
use serde::Deserialize;
use serde_json::Value;
use store::PluginDir;

use self::projects::Projects;
use crate::system::Environment;
use crate::text;

/// The variable whose JSON overrides `config.json`.
pub const RUNNER_JSON: &str = "PI_FREEBUFF_RUNNER_JSON";

const CHECK_LIMIT: Millis = Millis::secs(1200);

/// The settings of one Task.
#[derive(Clone, Debug)]
pub struct Config {
    /// Where the product keeps everything.
    pub plugin_dir: PluginDir,
    /// Where freebuff keeps its login, its chats and its records of the hour.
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
    /// The names or paths of the large ignored folders and files that a copy needs.
    pub copy_ignored: Vec<String>,
    /// Whether an Instance is confined, where that can be done.
    pub confine: bool,
    /// Where else a confined Instance may write.
    pub writable: Vec<PathBuf>,
    /// The project's check and the folder that it is set for, once the project is known.
    pub check: Option<(String, PathBuf)>,
    /// The same for what is run in a new copy.
    pub setup: Option<(String, PathBuf)>,
    /// How long a check or a setup may run.
    pub check_ms: Millis,
    projects: Projects,
    /// How long snapshots stay whole.
    pub keep: Keeping,
    /// What the machines go by.
    pub policy: Policy,
    /// What is wrong with the user's settings, if these are only [salvaged](Self::load_or_salvage).
    pub fault: Option<Refusal>,
}

/// A job's snapshots stay whole until it passes either of these, and are then thinned.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Keeping {
    /// The days since it was last at work, undone or applied.
    pub whole_days: u32,
    /// What thinning it and all later jobs would free.
    pub bytes: u64,
}

impl Default for Keeping {
    fn default() -> Self {
        Self {
            whole_days: 7,
            bytes: 5 << 30,
        }
    }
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

/// The keys of `config.json`, as they are written.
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
    confine: Option<bool>,
    writable: Vec<PathBuf>,
    check_ms: Option<Millis>,
    projects: Projects,
    keep: Keeping,
    timings: Timings,
    watchdog: Watchdog,
}

/// A relative path would mean another place in each repository.
#[derive(Deserialize)]
#[serde(try_from = "PathBuf")]
struct Absolute(PathBuf);

#[derive(Debug, thiserror::Error)]
enum BadPath {
    /// JSON has read the `\t` of `C:\temp` as a tab.
    #[error("{0:?} needs its backslashes doubled")]
    Unescaped(String),
    #[error("{0:?} is not an absolute path")]
    Relative(PathBuf),
}

impl TryFrom<PathBuf> for Absolute {
    type Error = BadPath;

    fn try_from(path: PathBuf) -> Result<Self, BadPath> {
        match path.to_str() {
            Some(text) if text.contains(char::is_control) => {
                Err(BadPath::Unescaped(text.to_owned()))
            }
            _ if path.is_absolute() => Ok(Self(path)),
            _ => Err(BadPath::Relative(path)),
        }
    }
}

impl Config {
    /// Reads the configuration as it is now.
    pub fn load(environment: &Environment) -> Result<Self, Refusal> {
        Self::with_overrides(environment, overrides(environment)?)
    }

    /// The same, for a caller whose `pi-freebuff` binary is `cli`.
    pub fn with_cli(self, cli: &Path) -> Self {
        Self {
            cli: Some(cli.to_owned()),
            ..self
        }
    }

    /// The caller's variables, with those that the settings add for freebuff.
    pub(crate) fn for_freebuff(&self) -> Environment {
        let inherited = self.environment.clone().with("TERM", "xterm-256color");
        let add = |environment: Environment, (name, value)| environment.with(name, value);
        self.added.iter().fold(inherited, add)
    }

    /// Whether a job is isolated, given what its caller `asked`. A caller who gives a setup means that.
    pub fn isolates(&self, asked: Option<bool>, has_setup: bool) -> Result<bool, Refusal> {
        let is_isolated = asked.unwrap_or(self.isolate || has_setup);
        if has_setup && !is_isolated {
            let why = "A setup is run in a private copy, so it needs isolate. Nothing was started.";
            return Err(Code::BadCheck.because(why));
        }
        if is_isolated && !self.policy.snapshots {
            return Err(bad(
                "snapshots",
                "it is false, and a private copy needs them",
            ));
        }
        Ok(is_isolated)
    }

    /// Reads `config.json`, and lays `overrides` over it.
    pub fn with_overrides(environment: &Environment, overrides: Value) -> Result<Self, Refusal> {
        let file = file(environment, &overrides)?;
        let source = file.display().to_string();
        let mut merged = parse(&source, &read_settings(&file)?)?;
        merge(&mut merged, overrides);
        let mut config = Self::from_keys(typed(&source, &merged)?, environment)?;
        if let Some(repaired) = signatures(&config.plugin_dir)? {
            config.policy.signatures = Arc::new(repaired);
        }
        Ok(config)
    }

    /// It has the built-in signatures.
    fn from_keys(keys: Keys, environment: &Environment) -> Result<Self, Refusal> {
        let plugin_dir = plugin_dir(keys.plugin_dir, environment)?;
        let freebuff_dir = freebuff_dir(keys.freebuff_config_dir, environment)?;
        check_utf8("pluginDir", &plugin_dir.0)?;
        check_utf8("freebuffConfigDir", &freebuff_dir)?;
        let policy = Policy {
            own_key: false,
            run_in: keys.run_in,
            confirm_cost: keys.confirm_cost,
            trust_agents: keys.trust_agents,
            timings: keys.timings,
            watchdog: keys.watchdog,
            signatures: Arc::default(),
            snapshots: keys.snapshots.unwrap_or(true),
            conpty: cfg!(windows),
        };
        let writable = keys.writable.into_iter();
        let writable = writable.map(|path| user_path("writable", path, environment));
        Ok(Self {
            plugin_dir,
            freebuff_dir,
            command: keys.command,
            added: keys.env,
            environment: environment.clone(),
            cli: None,
            isolate: keys.isolate,
            copy_ignored: keys.copy_ignored,
            confine: keys.confine.unwrap_or(true),
            writable: writable.collect::<Result<_, _>>()?,
            check: None,
            setup: None,
            check_ms: keys.check_ms.unwrap_or(CHECK_LIMIT),
            projects: projects::checked(keys.projects, environment)?,
            keep: keys.keep,
            policy,
            fault: None,
        })
    }
}

fn overrides(environment: &Environment) -> Result<Value, Refusal> {
    parse(RUNNER_JSON, variable(environment, RUNNER_JSON)?)
}

/// The overrides say which `config.json` is read, and that can name another directory still.
fn file(environment: &Environment, overrides: &Value) -> Result<PathBuf, Refusal> {
    Ok(plugin_dir(typed(RUNNER_JSON, overrides)?.plugin_dir, environment)?.config())
}

fn plugin_dir(given: Option<Absolute>, environment: &Environment) -> Result<PluginDir, Refusal> {
    if let Some(Absolute(path)) = given {
        return Ok(PluginDir(path));
    }
    let usual = environment.data_folder("freebuff-plugin");
    usual.map(PluginDir).ok_or_else(|| no_home("pluginDir"))
}

fn freebuff_dir(given: Option<Absolute>, environment: &Environment) -> Result<PathBuf, Refusal> {
    const VARIABLE: &str = "FREEBUFF_CONFIG_DIR";

    if let Some(Absolute(path)) = given {
        return Ok(path);
    }
    if let Some(inherited) = environment.get(VARIABLE) {
        let checked = Absolute::try_from(PathBuf::from(inherited));
        return Ok(checked.map_err(|cause| bad(VARIABLE, cause))?.0);
    }
    let home = environment
        .home()
        .ok_or_else(|| no_home("freebuffConfigDir"))?;
    Ok(default_freebuff_dir(&home))
}

/// freebuff's folder, unless a variable or a setting names another.
pub(crate) fn default_freebuff_dir(home: &Path) -> PathBuf {
    home.join(".config").join("manicode")
}

/// A path in the setting `key`, which may start with `~`.
fn user_path(key: &str, path: PathBuf, environment: &Environment) -> Result<PathBuf, Refusal> {
    let path = environment.expand_home(path);
    let checked = Absolute::try_from(path).map_err(|cause| bad(key, cause))?;
    Ok(checked.0)
}

fn no_home(key: &str) -> Refusal {
    Code::BadConfig.because(format!(
        "There is no home directory. Set {key} in {RUNNER_JSON}."
    ))
}

/// These paths go into JSON.
fn check_utf8(key: &str, path: &Path) -> Result<(), Refusal> {
    if path.to_str().is_none() {
        let cause = format!("{path:?} is not UTF-8. Set it to another folder in {RUNNER_JSON}.");
        return Err(bad(key, cause));
    }
    Ok(())
}

/// The built-in signatures with the user's repairs, if there are any.
fn signatures(plugin_dir: &PluginDir) -> Result<Option<Signatures>, Refusal> {
    let path = plugin_dir.signatures();
    let repaired = read(&path)?.map(|file| Signatures::overridden_by(&file));
    (repaired.transpose()).map_err(|cause| bad(path.display(), cause))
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

/// The text of `config.json` with blanks for its comments and trailing commas, so that an error still
/// names the right line.
fn read_settings(path: &Path) -> Result<String, Refusal> {
    let text = read(path)?.unwrap_or_default();
    let mut json = text.clone();
    // It stops at a `/` that starts no comment, where the parser then finds the fault, with its line.
    let _ = json_strip_comments::strip(&mut json);
    let mut rest = json.as_str();
    let lines = text.split_inclusive('\n').map(|line| {
        let (blanked, after) = rest.split_at(line.len());
        rest = after;
        // A block comment loses its line breaks.
        blanked.trim_end()
    });
    Ok(Vec::from_iter(lines).join("\n"))
}

/// A blank text counts as an empty object.
pub(crate) fn parse_object(source: &str, json: &str) -> Result<Value, Refusal> {
    match serde_json::from_str(json) {
        Ok(object @ Value::Object(_)) => Ok(object),
        Ok(_) => Err(bad(source, "it must be a JSON object")),
        Err(_) if json.trim().is_empty() => Ok(serde_json::json!({})),
        // serde_json tells one syntax error from another only in its message.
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
    // serde would also fill these from an array, by position.
    let sections = ["command", "keep", "timings", "watchdog"].into_iter();
    let sections = sections.filter_map(|key| Some((key.to_owned(), value.get(key)?)));
    let projects = value["projects"].as_object().into_iter().flatten();
    let projects = projects.map(|(folder, keys)| (format!("projects.{folder}"), keys));
    if let Some((key, _)) = sections.chain(projects).find(|(_, keys)| !keys.is_object()) {
        return Err(bad(source, format!("{key}: it must be a JSON object")));
    }
    let mut text = serde_json::Deserializer::from_str(json);
    if let Err(cause) = serde_path_to_error::deserialize::<_, Keys>(&mut text) {
        // serde names the Rust type that it expected.
        let unit = match cause.path().to_string().as_str() {
            "keep.wholeDays" => "days",
            "keep.bytes" => "bytes",
            _ => "milliseconds",
        };
        let wanted = format!("a whole number of {unit}");
        let cause = cause.to_string();
        return Err(bad(
            source,
            cause.replace("u64", &wanted).replace("u32", &wanted),
        ));
    }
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
