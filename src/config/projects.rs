//! The setting `projects`: what one project has besides the general settings, or in their place.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use machine::Refusal;
use serde::Deserialize;

use super::{Config, user_path};
use crate::system::Environment;

/// One project's keys.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub(super) struct Project {
    check: Option<String>,
    setup: Option<String>,
    isolate: Option<bool>,
    copy_ignored: Vec<String>,
    writable: Vec<PathBuf>,
}

/// The projects as they are written, by their folders.
pub(super) type Projects = BTreeMap<PathBuf, Project>;

/// The same projects, with every path absolute.
pub(super) fn checked(written: Projects, environment: &Environment) -> Result<Projects, Refusal> {
    let check = |(folder, mut project): (PathBuf, Project)| {
        for path in &mut project.writable {
            *path = user_path("projects: writable", path.clone(), environment)?;
        }
        Ok((user_path("projects", folder, environment)?, project))
    };
    written.into_iter().map(check).collect()
}

impl Config {
    /// The settings for a job on `target` that is started in `directory`. Both are canonical.
    ///
    /// The entry of each folder from the one down to the other applies, so that a package of a
    /// monorepo can have a check of its own.
    pub(crate) fn for_project(&self, target: &Path, directory: &Path) -> Self {
        let applying = self.projects.iter().filter_map(|(folder, project)| {
            // A project that is not on this machine now can't be meant.
            let folder = dunce::canonicalize(folder).ok()?;
            (folder.starts_with(target) && directory.starts_with(&folder))
                .then_some((folder, project))
        });
        let mut config = self.clone();
        for (folder, project) in BTreeMap::from_iter(applying) {
            if let Some(command) = &project.check {
                config.check = Some((command.clone(), folder.clone()));
            }
            if let Some(command) = &project.setup {
                config.setup = Some((command.clone(), folder));
            }
            config.isolate = project.isolate.unwrap_or(config.isolate);
            config.copy_ignored.extend_from_slice(&project.copy_ignored);
            config.writable.extend_from_slice(&project.writable);
        }
        config
    }
}
