//! Python names its environment and an editable project by their full paths, in places that are not
//! plain text of the project's.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use bstr::ByteSlice;
use machine::files::COPY_NAMES;

use super::Relocation;
use super::copier::rewrite;
use crate::system::{Environment, platform};

/// How a zip archive starts.
const ZIP: &[u8] = b"PK\x03\x04";
/// A project with one of these can be installed as editable.
const PROJECT_FILES: [&str; 3] = ["pyproject.toml", "setup.py", "setup.cfg"];
const LIST_SITES: &str = "import site, sys; sys.stdout.reconfigure(encoding='utf-8'); \
                          print(*site.getsitepackages(), site.getusersitepackages(), sep='\\n')";

/// Leads a copied program among the scripts of `environment` into the copy, and says whether it has
/// no way back. uv's launchers for Windows, and conda's programs, have the path built in.
pub(super) fn lead_program(
    relocation: &Relocation,
    program: &Path,
    environment: &Path,
) -> io::Result<bool> {
    let Ok(mut bytes) = fs::read(program) else {
        return Ok(true);
    };
    if let Some(led) = lead_launcher(relocation, &bytes) {
        rewrite(program, &led)?;
        bytes = led;
    }
    let mut path = dunce::simplified(environment).as_os_str().to_owned();
    if platform::SPELLING.folds_case {
        bytes.make_ascii_lowercase();
        path.make_ascii_lowercase();
    }
    Ok(!bytes.contains_str(path.as_encoded_bytes()))
}

/// pip's launcher for Windows is a program, a line such as `#!C:\app\.venv\Scripts\python.exe`, and
/// an archive with the script. It finds the other two from its end, so the line may have any length.
fn lead_launcher(relocation: &Relocation, launcher: &[u8]) -> Option<Vec<u8>> {
    let archive = launcher
        .rfind(ZIP)
        .filter(|_| launcher.starts_with(b"MZ"))?;
    let start = launcher[..archive].rfind("#!")?;
    let line = relocation.text_into_copy(&launcher[start..archive])?;
    Some([&launcher[..start], &line, &launcher[archive..]].concat())
}

/// The folders of the copy that must come first in `PYTHONPATH`, as the `python` of these variables
/// is outside the project and has it installed as editable.
pub(super) fn import_roots(relocation: &Relocation, environment: &Environment) -> Vec<PathBuf> {
    let mut roots = Vec::new();
    for site in outer_sites(relocation, environment).unwrap_or_default() {
        let entries = fs::read_dir(site).into_iter().flatten().flatten();
        let is_hook = |entry: &fs::DirEntry| {
            (COPY_NAMES.path_files).has(entry.file_name().as_encoded_bytes())
        };
        for hook in entries.filter(is_hook).map(|entry| entry.path()) {
            let text = fs::read(&hook).unwrap_or_default();
            let led = relocation.text_into_copy(&text).unwrap_or_default();
            let is_finder = hook.extension().is_some_and(|extension| extension == "py");
            for word in led.to_str_lossy().split(['\n', '\r', '\'', '"']) {
                // A finder names each package, and a path file the folder around the packages.
                let root = Path::new(word).ancestors().nth(usize::from(is_finder));
                let root = root.filter(|root| root.starts_with(relocation.copy()));
                roots.extend(root.map(|root| root.components().collect::<PathBuf>()));
            }
        }
    }
    roots.sort();
    roots.dedup();
    roots
}

fn outer_sites(relocation: &Relocation, environment: &Environment) -> Option<Vec<PathBuf>> {
    let copy = relocation.copy();
    let is_project = |folder: &Path| PROJECT_FILES.iter().any(|name| folder.join(name).exists());
    let mut packages = fs::read_dir(copy).ok()?.flatten();
    if !is_project(copy) && !packages.any(|entry| is_project(&entry.path())) {
        return None;
    }
    let python = (environment.find("python")).or_else(|| environment.find("python3"))?;
    // A program of the copy's may be the agent's work, and this runs unconfined.
    if python.starts_with(copy) {
        return None;
    }
    let mut command = Command::new(python);
    // It imports nothing from the project, which still tells pyenv its version.
    command.args(["-I", "-c", LIST_SITES]);
    command.current_dir(relocation.target());
    command.env_clear().envs(environment.iter());
    command.stdin(Stdio::null()).stderr(Stdio::null());
    platform::hide_window(&mut command);
    let listed = command.output().ok()?.stdout;
    Some(listed.to_str_lossy().lines().map(PathBuf::from).collect())
}
