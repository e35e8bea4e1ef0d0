//! The launcher's download of an update.
//!
//! An older launcher installs it at once, and restarts freebuff. A newer one keeps it in a folder
//! that is named by the launcher's pid, and installs it when freebuff has exited. Both go on with a
//! download that a kill cut short.

use std::env::consts::EXE_SUFFIX;
use std::path::Path;
use std::time::SystemTime;

use machine::Pid;

use super::dir::{Freebuff, list, modified};

const FOLDER: &str = ".freebuff-download-temp";
/// The end of the archive's name. It is deleted once it has been unpacked.
const ARCHIVE: &str = ".tar.gz.part";

impl Freebuff {
    /// Whether a download that has made progress since `time` is still unfinished.
    pub(crate) fn is_downloading(&self, time: SystemTime) -> bool {
        list(&self.0).iter().any(|path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let is_unfinished =
                name.ends_with(ARCHIVE) || (name.starts_with(FOLDER) && !has_program(path));
            is_unfinished && modified(path) >= Some(time)
        })
    }

    /// Whether the process is a launcher with an update to install.
    pub(crate) fn has_update_in(&self, launcher: Pid) -> bool {
        has_program(&self.0.join(format!("{FOLDER}-{launcher}")))
    }
}

fn has_program(folder: &Path) -> bool {
    folder.join(format!("freebuff{EXE_SUFFIX}")).exists()
}
