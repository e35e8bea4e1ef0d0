//! Settings that have a fault. Nothing may start by them, but what runs or has run must stay in reach,
//! and that takes only the folders.

use machine::Refusal;
use serde_json::{Value, json};

use super::{Config, file, merge, overrides, read_settings, typed};
use crate::system::Environment;

const FOLDERS: [&str; 2] = ["pluginDir", "freebuffConfigDir"];

impl Config {
    /// The settings, for a call that starts nothing. If they have a fault, they are the defaults with
    /// the user's folders.
    pub fn load_or_salvage(environment: &Environment) -> Result<Self, Refusal> {
        Self::load(environment).or_else(|fault| match Self::salvage(environment) {
            Some(config) => Ok(Self {
                fault: Some(fault),
                ..config
            }),
            None => Err(fault),
        })
    }

    /// There is nothing to go by if the fault is in a folder's own setting.
    fn salvage(environment: &Environment) -> Option<Self> {
        let overrides = overrides(environment).ok()?;
        let text = read_settings(&file(environment, &overrides).ok()?).ok()?;
        let mut keys = folders_in(&text)?;
        merge(&mut keys, overrides);
        Self::from_keys(typed("", &keys).ok()?, environment).ok()
    }
}

/// Each is read where it stands, since the text as a whole may not be JSON.
fn folders_in(text: &str) -> Option<Value> {
    let mut folders = json!({});
    for key in FOLDERS {
        if let Some((_, rest)) = text.split_once(key) {
            let value = rest.strip_prefix('"')?.trim_start().strip_prefix(':')?;
            let mut values = serde_json::Deserializer::from_str(value).into_iter();
            folders[key] = values.next()?.ok()?;
        }
    }
    Some(folders)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_is_read_from_a_text_that_is_not_json_and_is_never_guessed() {
        let broken = r#"{"isolate": tru "pluginDir" : "/a \"b\"", }"#;
        assert_eq!(folders_in(broken), Some(json!({"pluginDir": "/a \"b\""})));
        assert_eq!(folders_in("{oops"), Some(json!({})));
        for unreadable in [r#"{"pluginDir": "C:\Users"}"#, r#"{pluginDir: "/a"}"#] {
            assert_eq!(folders_in(unreadable), None);
        }
    }
}
