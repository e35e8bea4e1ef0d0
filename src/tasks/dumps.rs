//! Writes an Instance's dumps, which may become fixtures, with everybody's text masked.

use std::io;
use std::path::PathBuf;

use machine::mask::{Mask, Stage};
use machine::screen::FreezeKey;

use crate::config::Config;
use crate::freebuff::{Freebuff, Launch};
use crate::system::typing::Typing;

const BACKSPACES: [char; 2] = ['\x08', '\x7f'];

pub(super) struct Dumps {
    freebuff: Freebuff,
    mask: Mask,
    stage: Stage,
    /// What a person has typed. It is never stored, and is only kept to be hidden.
    typed: String,
    typing: Typing,
}

impl Dumps {
    pub(super) fn new(config: &Config, launch: &Launch) -> Self {
        let mut mask = Mask::new(config.policy.signatures.clone());
        mask.knows_all_typing = true;
        mask.hide(&launch.target.to_string_lossy());
        mask.allow_model(&launch.freebuff.saved_model().unwrap_or_default());
        Self {
            freebuff: launch.freebuff.clone(),
            mask,
            stage: Stage::Fresh,
            typed: String::new(),
            typing: Typing::default(),
        }
    }

    pub(super) fn hide(&mut self, text: &str) {
        self.mask.hide(text);
    }

    /// From now on, any screen may show a chat.
    pub(super) fn note_use(&mut self) {
        self.stage = Stage::Used;
    }

    pub(super) fn note_typing(&mut self, keys: &[u8]) {
        for key in self.typing.read(keys).unwrap_or_default().chars() {
            if BACKSPACES.contains(&key) {
                self.typed.pop();
            } else {
                self.typed.push(key);
            }
        }
    }

    pub(super) fn mask(&mut self, screen: &str, is_in_turn: bool) -> Dump {
        self.mask.hide(&self.typed);
        let masked = if is_in_turn {
            self.mask.screen(screen, &mut Stage::InTurn)
        } else {
            self.mask.screen(screen, &mut self.stage)
        };
        Dump {
            freebuff: self.freebuff.clone(),
            key: self.mask.signatures().freeze_key(screen),
            masked,
        }
    }
}

/// A masked screen that is not written yet.
pub(super) struct Dump {
    freebuff: Freebuff,
    key: FreezeKey,
    masked: String,
}

impl Dump {
    /// Returns its path.
    pub(super) fn write(&self) -> io::Result<PathBuf> {
        self.freebuff.dump(self.key, &self.masked)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::system::Environment;

    #[test]
    fn what_is_typed_in_a_windows_console_is_masked() {
        let scratch = tempfile::tempdir().unwrap();
        let settings = json!({"pluginDir": scratch.path(), "freebuffConfigDir": scratch.path()});
        let config = Config::with_overrides(&Environment::default(), settings).unwrap();
        let mut dumps = Dumps::new(&config, &Launch::new(&config, "/app".as_ref(), None));
        for key in "quokkx\x08a".bytes() {
            dumps.note_typing(format!("\x1b[0;0;{key};1;0;1_\x1b[0;0;{key};0;0;1_").as_bytes());
        }
        let dump = dumps.mask("Search for quokka now", false).write().unwrap();
        let masked = std::fs::read_to_string(dump).unwrap();
        assert_eq!(masked, "Search for xxxxxx now\n");
    }
}
