//! How a controller starts an agent like itself, under its own rules. `extension/rules.ts` works that
//! out, but for what depends on the Worker's folder.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;

#[derive(Default, Deserialize)]
pub(crate) struct AgentCommand {
    /// The program and its arguments, with this extension.
    command: Vec<String>,
    /// The extensions and hooks that the controller has found by itself.
    extensions: Vec<PathBuf>,
    /// The variables that carry its settings.
    pub(super) env: BTreeMap<String, String>,
}

impl AgentCommand {
    /// The command for an agent in `folder`, of a controller in `own_folder`.
    pub(super) fn arguments(&self, own_folder: &Path, folder: &Path) -> Vec<String> {
        // A copy has the project's hooks too. Under two paths, one would be loaded twice.
        let twin_of = |extension: &Path| {
            let twin = folder.join(extension.strip_prefix(own_folder).ok()?);
            (fs::read(&twin).ok()? == fs::read(extension).ok()?).then_some(twin)
        };
        let mut arguments = self.command.clone();
        for extension in &self.extensions {
            let path = twin_of(extension).unwrap_or_else(|| extension.clone());
            arguments.extend(["-e".to_owned(), path.to_string_lossy().into_owned()]);
        }
        arguments
    }
}
