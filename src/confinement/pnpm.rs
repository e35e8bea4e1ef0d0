//! Tells pnpm where its store is.
//!
//! pnpm finds that out by making a folder beside its own program. Where it can't, it starts a new
//! store in the project, and then refuses the `node_modules` that came from the old one.

use std::path::{Path, PathBuf};

use super::caches;
use crate::system::Environment;

/// `environment`, with the store that pnpm would use if it were not confined.
pub(super) fn with_store(environment: Environment, project: &Path) -> Environment {
    let usual = || caches::pnpm_store(&environment).filter(|store| store.exists());
    let Some(store) = store_in_use(project).or_else(usual) else {
        return environment;
    };
    let environment = environment.with("pnpm_config_store_dir", &store);
    // Before version 11 it reads only this one, which npm warns of.
    if project.join("package-lock.json").exists() {
        return environment;
    }
    environment.with("npm_config_store_dir", store)
}

/// A file in the project says this, so it allows no write.
fn store_in_use(project: &Path) -> Option<PathBuf> {
    let record = project.join("node_modules").join(".modules.yaml");
    let of_version = PathBuf::from(caches::setting_in(&record, "storeDir")?);
    of_version.parent().map(Path::to_owned)
}
