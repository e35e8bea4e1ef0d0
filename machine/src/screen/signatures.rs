//! freebuff's wording, as data. `signatures.toml` holds the built-in set and explains the format.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::layout::{Landmarks, Layout, Region, Regions};
use super::model::{Offer, is_name_of};
use super::pattern::Patterns;
use super::reading::{FreezeKey, Level, Reading, Screen};
use crate::chat::{Causes, LogWording};
use crate::files::Reach;
use crate::text;

/// Everything that the product recognises by its text.
#[serde_with::apply(Map => #[serde(default, skip_serializing_if = "Map::is_empty")])]
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Signatures {
    markers: BTreeMap<String, Marker>,
    screens: Vec<Signature>,
    landmarks: Landmarks,
    pub(crate) log: LogWording,
    pub(crate) causes: Causes,
    /// The names of the models whose ids don't spell them.
    models: BTreeMap<String, String>,
    /// The entries that are the user's own. Under later rules, only these still count.
    overrides: Map<String, Value>,
}

/// Wording, and where it counts.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Marker {
    #[serde(rename = "in")]
    regions: Vec<Region>,
    any: Patterns,
}

#[serde_with::apply(Vec => #[serde(default, skip_serializing_if = "Vec::is_empty")])]
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Signature {
    screen: Screen,
    /// Markers that name the screen.
    #[serde_with(skip_apply)]
    needs: Vec<String>,
    /// Markers that it is degraded without.
    expects: Vec<String>,
}

/// A signatures file that can't be used.
#[derive(Debug, thiserror::Error)]
pub enum BadSignatures {
    /// It is not TOML.
    #[error("{}", .0.to_string().trim_end())]
    Syntax(#[from] toml::de::Error),
    /// An entry is unknown, or of the wrong shape.
    #[error(transparent)]
    Shape(#[from] serde_path_to_error::Error<serde_json::Error>),
    /// A signature names a marker that doesn't exist.
    #[error("the signature of `{0}` names the marker `{1}`, which is not under [markers]")]
    UnknownMarker(Screen, String),
    /// A signature would match every screen.
    #[error("the signature of `{0}` needs no marker, so every screen would match it")]
    NeedsNothing(Screen),
}

impl Default for Signatures {
    fn default() -> Self {
        static BUILT_IN: LazyLock<Signatures> = LazyLock::new(|| {
            Signatures::overridden_by("").expect("the built-in signatures are tested")
        });
        BUILT_IN.clone()
    }
}

impl Signatures {
    /// How far a tool may reach beyond the files that it names. One that we don't know may run a
    /// command.
    pub fn reach_of(&self, tool: &str) -> Reach {
        let harmless = [
            &self.log.todo_tools,
            &self.log.closing_tools,
            &self.log.file_tools,
            &self.log.reading_tools,
        ];
        if self.log.lasting_tools.matches(tool) {
            Reach::Job
        } else if harmless.iter().any(|tools| tools.matches(tool)) {
            Reach::Nothing
        } else {
            Reach::Step
        }
    }

    /// Whether a tool writes to the path that it is given.
    pub fn is_file_tool(&self, tool: &str) -> bool {
        self.log.file_tools.matches(tool)
    }

    /// The built-in set, as a file to start an override from.
    pub const BUILT_IN: &str = include_str!("signatures.toml");

    /// The built-in set, with each entry that `file` has in place of the built-in one.
    pub fn overridden_by(file: &str) -> Result<Self, BadSignatures> {
        Self::with_overrides(toml::from_str(file)?)
    }

    /// The same, for overrides as a stream has recorded them.
    pub fn with_overrides(overrides: Map<String, Value>) -> Result<Self, BadSignatures> {
        let mut merged: Value = toml::from_str(Self::BUILT_IN)?;
        for (name, value) in overrides.clone() {
            match (&mut merged[name], value) {
                (Value::Object(entries), Value::Object(own)) => entries.extend(own),
                (entry, own) => *entry = own,
            }
        }
        let signatures = Self {
            overrides,
            ..serde_path_to_error::deserialize(merged)?
        };

        for Signature {
            screen,
            needs,
            expects,
        } in &signatures.screens
        {
            if needs.is_empty() {
                return Err(BadSignatures::NeedsNothing(*screen));
            }
            if let Some(name) = needs
                .iter()
                .chain(expects)
                .find(|name| !signatures.markers.contains_key(*name))
            {
                return Err(BadSignatures::UnknownMarker(*screen, name.clone()));
            }
        }
        Ok(signatures)
    }

    /// Names the screen that `text` shows.
    pub fn read(&self, text: String) -> Reading {
        let layout = Layout::new(&text, &self.landmarks);
        let find = |name: &String| {
            let marker = self.markers.get(name)?;
            marker
                .regions
                .iter()
                .find_map(|&region| layout.find(region, &marker.any))
        };

        let matched = self
            .screens
            .iter()
            .find(|signature| signature.needs.iter().all(|name| find(name).is_some()));
        let missing: Vec<_> = matched
            .iter()
            .flat_map(|signature| &signature.expects)
            .filter(|name| find(name).is_none())
            .cloned()
            .collect();
        let (screen, level) = match matched {
            Some(signature) if missing.is_empty() => (signature.screen, Level::Pass),
            Some(signature) => (signature.screen, Level::Degraded),
            None if text.contains(char::is_alphanumeric) => (Screen::Unknown, Level::Fail),
            None => (Screen::Blank, Level::Pass),
        };

        let evidence = matched
            .and_then(|signature| find(signature.needs.first()?))
            .unwrap_or_default()
            .to_owned();
        let update = layout
            .page()
            .iter()
            .rfind(|row| self.landmarks.update_notice.matches(row));
        let update = update.map(|&row| row.to_owned());
        let freeze_key = layout.freeze_key(&self.landmarks);
        let numbers = layout.numbers();
        let composer = layout.composer().map(str::to_owned);
        Reading {
            screen,
            level,
            missing,
            evidence,
            freeze_key,
            numbers,
            composer,
            update,
            text,
        }
    }

    /// The freeze key of `text` alone.
    pub fn freeze_key(&self, text: &str) -> FreezeKey {
        Layout::new(text, &self.landmarks).freeze_key(&self.landmarks)
    }

    pub(crate) fn regions<'a>(&self, text: &'a str) -> Regions<'a> {
        Layout::new(text, &self.landmarks).into_regions()
    }

    /// The words of a composer's row, if the cursor shows them to be no draft.
    pub(crate) fn placeholder<'a>(&self, row: &'a str) -> Option<&'a str> {
        self.landmarks.behind_cursor(row)
    }

    pub(crate) fn is_animation(&self, c: char) -> bool {
        !c.is_ascii() && self.landmarks.is_animation(c)
    }

    pub(crate) fn model_name(&self, id: &str) -> Option<&str> {
        self.models.get(id).map(String::as_str)
    }

    /// All of freebuff's wording that the patterns spell out.
    pub(crate) fn phrases(&self) -> Vec<String> {
        fn texts(value: &Value) -> Vec<&str> {
            match value {
                Value::Array(items) => items.iter().flat_map(texts).collect(),
                Value::Object(entries) => entries.values().flat_map(texts).collect(),
                _ => value.as_str().into_iter().collect(),
            }
        }

        let markers: Vec<_> = self.markers.values().map(|marker| &marker.any).collect();
        let patterns = json!([markers, self.landmarks, self.log, self.causes, self.models]);
        let phrases = texts(&patterns)
            .into_iter()
            .flat_map(|pattern| pattern.strip_prefix('?').unwrap_or(pattern).split('*'));
        phrases.map(str::to_owned).collect()
    }

    /// What Enter on a `landing` or `continue` screen would do to the model with the id `saved`.
    pub(crate) fn offer(&self, reading: &Reading, saved: &str) -> Offer {
        let row = match reading.screen {
            Screen::Landing => {
                Layout::new(&reading.text, &self.landmarks).focused_model(&self.landmarks)
            }
            _ => match reading.text.rsplit_once(&self.landmarks.other_model) {
                Some((_, row)) if reading.evidence.contains(&self.landmarks.other_model) => {
                    row.lines().next()
                }
                _ if reading.level == Level::Pass => return Offer::Saved,
                _ => None,
            },
        };
        let is_saved = |name| self.model_name(saved) == Some(name) || is_name_of(name, saved);
        match row.and_then(|row| row.split("  ").next()) {
            Some(name) if is_saved(name) => Offer::Saved,
            Some(name) => Offer::Other(name.to_owned()),
            None => Offer::Unreadable,
        }
    }

    /// The sentence in which the model picker says that it can't start an hour.
    pub(crate) fn hour_refused(&self, text: &str) -> Option<String> {
        let mut rows = text
            .lines()
            .map(str::trim)
            .skip_while(|row| !self.landmarks.hour_refused.matches(row));
        let first = rows.next()?;
        // A row that starts with a capital is another sentence.
        let wrapped = rows
            .next()
            .filter(|row| !row.starts_with(char::is_uppercase));
        Some(
            format!("{first} {}", wrapped.unwrap_or_default())
                .trim_end()
                .to_owned(),
        )
    }

    /// What the screen tells the user, in freebuff's words and without its buttons.
    pub(crate) fn notice<'a>(&self, text: &'a str) -> Vec<&'a str> {
        let mut rows = Layout::new(text, &self.landmarks).notice();
        rows.retain(|row| !self.landmarks.controls.matches(row));
        rows
    }

    /// The end of a screen, without what every screen has.
    pub fn excerpt(&self, text: &str) -> String {
        let layout = Layout::new(text, &self.landmarks);
        let mut rows = layout.chat(&self.landmarks);
        // A dialog that we don't know reads as a draft too.
        if self.read(text.to_owned()).screen == Screen::Draft {
            rows.extend(layout.composer_rows());
        }
        text::last_rows(rows)
    }

    /// The last error that the transcript shows: an error box, or a paragraph that names a cause.
    pub(crate) fn last_error(&self, text: &str) -> Option<String> {
        let (block, boxed) = Layout::new(text, &self.landmarks).last_block(&self.landmarks)?;
        (boxed || self.landmarks.error_paragraph.matches(&block)).then_some(block)
    }
}
