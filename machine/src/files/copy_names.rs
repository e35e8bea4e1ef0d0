//! What a private copy does with a file or a folder, by its name alone. `copy_names.toml` has the
//! lists, and says what each is for.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::screen::Patterns;

/// The lists.
pub static COPY_NAMES: LazyLock<CopyNames> = LazyLock::new(|| {
    toml::from_str(include_str!("copy_names.toml")).expect("the lists are tested")
});

/// The lists by their names.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(missing_docs, reason = "the file describes them")]
pub struct CopyNames {
    pub dependency_folders: NameList,
    pub environment_markers: Vec<String>,
    pub passing_environments: NameList,
    pub build_markers: Vec<String>,
    pub dependency_caches: NameList,
    pub path_files: NameList,
    pub script_folders: NameList,
    pub manifests: NameList,
    pub synced_folders: NameList,
    pub sync_markers: Vec<String>,
}

/// Patterns for a name, in any letter case.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct NameList(Patterns);

impl NameList {
    /// Whether any of them matches `name`.
    pub fn has(&self, name: &[u8]) -> bool {
        (self.0).matches(&String::from_utf8_lossy(name).to_ascii_lowercase())
    }
}
