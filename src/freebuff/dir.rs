//! What is where in freebuff's config directory. Apart from screen dumps, it is only ever read.

use std::fs;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use machine::ChatId;
use machine::chat::Question;
use machine::screen::{FreezeKey, Reading, Signatures};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use crate::config::Config;
use crate::text;
use crate::trace::OrTrace;

/// The file with the model's memory of a chat.
const RUN_STATE: &str = "run-state.json";
/// It is saved last, after the model's memory.
const MESSAGES: &str = "chat-messages.json";

/// freebuff's config directory.
#[derive(Clone, Debug, PartialEq)]
pub struct Freebuff(pub PathBuf);

/// One chat's folder.
#[derive(Clone, Debug)]
pub(crate) struct ChatDir(pub(crate) PathBuf);

impl Freebuff {
    /// The one that `config` names.
    pub fn of(config: &Config) -> Self {
        Self(config.freebuff_dir.clone())
    }

    /// The installed version, which only the npm launcher writes down.
    pub fn version(&self) -> Option<String> {
        #[derive(Deserialize)]
        struct Metadata {
            version: String,
        }

        let Metadata { version } = read_json(&self.0.join("freebuff-metadata.json"))?;
        // It becomes a folder's name, so it must be as harmless as an id.
        let is_harmless = version.replace('+', "-").parse::<ChatId>().is_ok();
        is_harmless.then_some(version)
    }

    /// The id of the model that the user last chose.
    pub(crate) fn saved_model(&self) -> Option<String> {
        let settings = self.settings();
        // A choice by a model's key, or of `/byok`, leaves a stale id behind.
        if settings["freebuffModelKey"].is_string() || self.uses_own_key() {
            return None;
        }
        settings["freebuffModel"].as_str().map(str::to_owned)
    }

    /// Whether the user has selected a connection with `/byok`.
    pub(crate) fn uses_own_key(&self) -> bool {
        self.settings()["byokConnection"].is_object()
    }

    /// Settings that are missing or torn count as empty.
    fn settings(&self) -> Value {
        match text::read_optional(&self.0.join("settings.json")) {
            Ok(Some(text)) => text.parse().unwrap_or_default(),
            Ok(None) | Err(_) => Value::Null,
        }
    }

    /// The folder with the chats of every project.
    pub(crate) fn projects(&self) -> PathBuf {
        self.0.join("projects")
    }

    /// The folder of the chats that were run in `cwd`. Directories with one name share it.
    pub(crate) fn chats(&self, cwd: &Path) -> PathBuf {
        self.projects()
            .join(cwd.file_name().unwrap_or_default())
            .join("chats")
    }

    /// Every chat log, of every project, that was written at `time` or later.
    pub(crate) fn logs_since(&self, time: SystemTime) -> impl Iterator<Item = PathBuf> {
        let chats = list(&self.projects())
            .into_iter()
            .flat_map(|project| list(&project.join("chats")));
        chats
            .map(|chat| ChatDir(chat).log())
            .filter(move |log| modified(log) >= Some(time))
    }

    /// The dumped screens of the installed version, as `signatures` read them now.
    pub fn dumps(&self, signatures: &Signatures) -> Vec<(PathBuf, Reading)> {
        let read = |path: PathBuf| {
            // One that can't be read says nothing about the signatures.
            let text = text::read_optional(&path).or_trace("read a dump")??;
            Some((path, signatures.read(text)))
        };
        list(&self.dump_dir())
            .into_iter()
            .filter_map(read)
            .collect()
    }

    pub(crate) fn dump(&self, key: FreezeKey, screen: &str) -> io::Result<PathBuf> {
        let dir = self.dump_dir();
        store::create_private_dir(&dir)?;
        let path = dir.join(format!("{key}.txt"));
        fs::write(&path, format!("{screen}\n"))?;
        Ok(path)
    }

    /// The dumps of every version.
    pub(crate) fn all_dumps(&self) -> impl Iterator<Item = PathBuf> {
        list(&self.0.join("screen-dumps"))
            .into_iter()
            .flat_map(|version| list(&version))
    }

    fn dump_dir(&self) -> PathBuf {
        self.0
            .join("screen-dumps")
            .join(self.version().as_deref().unwrap_or("unknown"))
    }
}

impl ChatDir {
    pub(crate) fn log(&self) -> PathBuf {
        self.0.join("log.jsonl")
    }

    /// When the chat was last saved.
    pub(crate) fn saved_at(&self) -> Option<SystemTime> {
        self.written(MESSAGES)
    }

    pub(crate) fn last_message(&self) -> Option<LastMessage> {
        read_json::<Vec<LastMessage>>(&self.0.join(MESSAGES))?.pop()
    }

    /// Whether `--continue` would bring back the model's memory. If not, it starts blank silently.
    pub(crate) fn can_continue(&self) -> bool {
        self.run_state()
            .is_some_and(|state| state.session_state.is_some())
    }

    /// Whether a kill would cost a follow-up nothing of the turn that ended at `time`. As a turn
    /// starts, freebuff saves a placeholder error. So a chat with no memory file is never saved.
    pub(crate) fn is_saved_since(&self, time: Option<SystemTime>) -> bool {
        let is_final = || {
            self.run_state()
                .and_then(|state| state.output)
                .is_none_or(|output| output.r#type != "error")
        };
        self.written(RUN_STATE).is_none() || (self.written(MESSAGES) > time && is_final())
    }

    /// When a file was last written, by the folder's listing. On Windows any other look opens the
    /// file, and freebuff can't replace a file that is open.
    fn written(&self, name: &str) -> Option<SystemTime> {
        let entry = fs::read_dir(&self.0)
            .ok()?
            .flatten()
            .find(|entry| entry.file_name() == name)?;
        entry
            .metadata()
            .and_then(|metadata| metadata.modified())
            .ok()
    }

    fn run_state(&self) -> Option<RunState> {
        read_json(&self.0.join(RUN_STATE))
    }
}

/// The last message of a saved chat.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct LastMessage {
    /// The error that freebuff attached to it.
    pub(crate) user_error: Option<String>,
    #[serde(default)]
    blocks: Value,
}

impl LastMessage {
    /// The questions that wait for a person. An answered one's block has another type.
    pub(crate) fn questions(&self) -> Option<Vec<Question>> {
        fn find(blocks: &Value) -> Option<&Value> {
            blocks.as_array()?.iter().rev().find_map(|block| {
                if block["toolName"] == "ask_user" {
                    Some(&block["input"]["questions"])
                } else {
                    find(&block["blocks"])
                }
            })
        }

        Vec::deserialize(find(&self.blocks)?).ok()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RunState {
    session_state: Option<IgnoredAny>,
    output: Option<RunOutput>,
}

#[derive(Deserialize)]
struct RunOutput {
    r#type: String,
}

/// Some of these files are written in place, so a torn read counts as no file.
pub(super) fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_reader(BufReader::new(fs::File::open(path).ok()?)).ok()
}

pub(super) fn list(dir: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(dir)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    paths
}

pub(crate) fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path)
        .and_then(|metadata| metadata.modified())
        .ok()
}
