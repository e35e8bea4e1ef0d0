//! JSON as freebuff writes it.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// How many objects deep a search goes. Each level parses its text again.
const DEEPEST: usize = 8;

/// A JSON object whose fields are parsed on demand, since one name has many types across lines.
#[derive(Clone, Default)]
pub(super) struct Object<'a>(BTreeMap<String, &'a RawValue>);

impl<'a> Object<'a> {
    pub(super) fn parse(json: &'a str) -> Self {
        Self(serde_json::from_str(json).unwrap_or_default())
    }

    pub(super) fn object(&self, name: &str) -> Self {
        self.0
            .get(name)
            .map_or_else(Self::default, |raw| Self::parse(raw.get()))
    }

    pub(super) fn objects(&self, name: &str) -> Vec<Self> {
        let items = self
            .0
            .get(name)
            .and_then(|raw| serde_json::from_str::<Vec<&RawValue>>(raw.get()).ok());
        items
            .into_iter()
            .flatten()
            .map(|item| Self::parse(item.get()))
            .collect()
    }

    pub(super) fn get<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_str(self.0.get(name)?.get()).ok()
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// The outermost object that has one of these fields: this one, or one inside it.
    pub(super) fn find(&self, names: &[&str]) -> Option<Self> {
        let inside = |object: &Self| {
            let of_field = |name| {
                object
                    .objects(name)
                    .into_iter()
                    .chain([object.object(name)])
            };
            Vec::from_iter(object.names().flat_map(of_field))
        };
        let next = |level: &Vec<Self>| Some(level.iter().flat_map(inside).collect());
        let levels = std::iter::successors(Some(vec![self.clone()]), next);
        let mut objects = levels.take(DEEPEST).flatten();
        objects.find(|object| names.iter().any(|name| object.has(name)))
    }

    pub(super) fn text(&self, name: &str) -> Option<String> {
        self.get(name).map(|JsString(text)| text)
    }
}

/// A JavaScript string, which unlike a `String` may hold half an emoji.
struct JsString(String);

impl<'de> Deserialize<'de> for JsString {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl de::Visitor<'_> for Visitor {
            type Value = JsString;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string")
            }

            fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<JsString, E> {
                Ok(JsString(String::from_utf8_lossy(bytes).into_owned()))
            }
        }

        deserializer.deserialize_bytes(Visitor)
    }
}
