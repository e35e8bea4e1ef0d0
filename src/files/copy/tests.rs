use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::copier::Copier;
use super::place::{self, Obstacle};
use super::*;
use crate::system::Environment;

/// A Target `app` with its copy `app-copy`.
struct Scene {
    scratch: tempfile::TempDir,
    relocation: Relocation,
}

impl Scene {
    fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let root = dunce::canonicalize(scratch.path()).unwrap();
        fs::create_dir(root.join("app")).unwrap();
        let relocation = Relocation::new(&root.join("app"), &root.join("app-copy"));
        Self {
            scratch,
            relocation,
        }
    }

    fn original(&self, path: &str) -> PathBuf {
        TreePath::new(path).under(self.relocation.target())
    }

    fn copied(&self, path: &str) -> PathBuf {
        TreePath::new(path).under(self.relocation.copy())
    }

    fn write(&self, path: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.original(path).parent().unwrap()).unwrap();
        fs::write(self.original(path), bytes).unwrap();
    }

    /// Returns the environments that can't be led into the copy.
    fn bring(&self, folder: &str) -> Vec<PathBuf> {
        let tally = Tally::default();
        let copier = Copier::new(&self.relocation, &tally);
        let [from, to] =
            [self.original(folder), self.copied(folder)].map(|path| platform::literal(&path));
        dependencies::bring(&copier, &from, &to).unwrap();
        copier.finish().stranded
    }
}

fn text(path: &Path) -> String {
    path.display().to_string()
}

#[test]
fn an_environments_scripts_launchers_and_path_files_lead_into_the_copy() {
    let scene = Scene::new();
    let files = |at: &dyn Fn(&str) -> PathBuf| {
        let python = text(&at(".venv/Scripts/python.exe"));
        [
            (
                ".venv/pyvenv.cfg",
                format!("command = python -m venv {}\n", text(&at(".venv"))),
            ),
            (
                ".venv/Scripts/pytest.exe",
                format!("MZ\0#!x\0#!\"{python}\"\r\nPK\x03\x04\0script"),
            ),
            (".venv/bin/pytest", format!("#!{python}\nimport pytest\n")),
            (".venv/Lib/site-packages/app.pth", text(&at("src"))),
            (
                ".venv/Lib/site-packages/__editable___app_finder.py",
                format!("MAPPING = {{'app': {:?}}}", text(&at("app"))),
            ),
        ]
    };
    for (path, bytes) in files(&|path| scene.original(path)) {
        scene.write(path, bytes);
    }
    assert_eq!(scene.bring(".venv"), [""; 0].map(PathBuf::from));
    for (path, bytes) in files(&|path| scene.copied(path)) {
        assert_eq!(
            fs::read(scene.copied(path)).unwrap().as_bstr(),
            bytes,
            "{path}"
        );
    }
}

#[test]
fn a_program_with_its_environment_built_in_strands_that() {
    let scene = Scene::new();
    scene.write(".venv/pyvenv.cfg", "");
    let python = text(&scene.original(".venv/Scripts/python.exe"));
    scene.write(
        ".venv/Scripts/pytest.exe",
        format!("MZ\0PK\x03\x04\0{python}\x2a\0\0\0UVSC"),
    );
    assert_eq!(
        scene.bring(".venv"),
        [platform::literal(&scene.original(".venv"))]
    );
}

#[test]
fn a_variable_leads_into_the_copy_by_whatever_way_it_names_the_target() {
    let scene = Scene::new();
    let link = scene.scratch.path().join("shortcut");
    let beside = scene.relocation.target().with_file_name("apple");
    let path = |folders: [&Path; 3]| std::env::join_paths(folders).unwrap();
    let mut spellings = vec![scene.original("")];
    if platform::SPELLING.folds_case {
        spellings.push(text(&scene.original("")).to_lowercase().into());
    }
    // Wine makes no junctions.
    if cfg!(unix) {
        platform::link_directory(scene.relocation.target(), &link).unwrap();
        spellings.push(link);
    }

    for target in spellings {
        let variables =
            Environment::from_iter([("PATH", path([&target.join("bin"), &beside, &target]))]);
        let led = scene.relocation.environment(&variables);
        assert_eq!(
            led.get("PATH").unwrap(),
            path([&scene.copied("bin"), &beside, &scene.copied("")])
        );
    }
}

#[test]
fn each_spelling_of_the_copys_path_goes_back() {
    let relocation = Relocation::new(Path::new(r"C:\me\app"), Path::new(r"D:\copies\1\app"));
    let spell = |native: &str, bash: &str| {
        let text = format!(
            r#"{native}\x {native:?} {} {bash}/x"#,
            native.replace('\\', "/")
        );
        [text.as_bytes(), b" \xff"].concat()
    };
    // Elsewhere all of such a path is one name.
    if cfg!(windows) {
        let back = relocation.text_back(&spell(r"D:\copies\1\app", "/d/copies/1/app"));
        assert_eq!(
            back.unwrap().as_bstr(),
            spell(r"C:\me\app", "/c/me/app").as_bstr()
        );
    }
    let beside = Relocation::new(Path::new("/me/app"), Path::new("/me/app-freebuff-1"));
    let back = beside.text_back(b"\xff file:///me/app-freebuff-1/x \"name\": \"app-freebuff-1\"");
    assert_eq!(
        back.unwrap().as_bstr(),
        b"\xff file:///me/app/x \"name\": \"app\"".as_bstr()
    );
    assert_eq!(beside.text_back(b"/me/app/x"), None);
}

#[test]
fn no_copy_stands_in_a_synced_folder_or_in_another_project() {
    let scratch = tempfile::tempdir().unwrap();
    for (target, marker, expected) in [
        ("plain/app", "plain/app/.git", None),
        ("OneDrive - Contoso/code/app", "x", Some(Obstacle::Synced)),
        (
            "shared/code/app",
            "shared/.stfolder",
            Some(Obstacle::Synced),
        ),
        ("outer/libs/app", "outer/.git", Some(Obstacle::Project)),
    ] {
        for folder in [target, marker] {
            fs::create_dir_all(scratch.path().join(folder)).unwrap();
        }
        assert_eq!(
            place::obstacle(&scratch.path().join(target)),
            expected,
            "{target}"
        );
    }
    assert_eq!(
        place::obstacle(&scratch.path().join("gone/app")),
        Some(Obstacle::Unwritable)
    );
}

#[test]
fn a_folder_that_we_did_not_make_is_neither_replaced_nor_removed() {
    let scene = Scene::new();
    let dir = store::PluginDir(scene.scratch.path().join("plugin"));
    let job = "20261018T010000123-ab12".parse().unwrap();
    let copy = place::choose(&dir, &job, scene.relocation.target());
    assert!(copy.ends_with("app-freebuff-123-ab12"));
    fs::create_dir_all(copy.join("precious")).unwrap();
    assert!(place::begin(&dir, &job, &copy).is_err());
    place::remove(&dir, &copy).unwrap();
    assert!(copy.join("precious").exists());
}
