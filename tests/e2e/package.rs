//! The files that the npm package repeats from Rust.

use std::fs;

use serde_json::Value;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn tools_json_is_current() {
    use pi_freebuff::tools::{tasks, workers};

    for (file, current) in [
        ("tools.json", tasks::tools_json()),
        ("worker-tools.json", workers::tools_json()),
    ] {
        let path = format!("{ROOT}/extension/{file}");
        if std::env::var_os("UPDATE_TOOLS").is_some() {
            fs::write(&path, &current).unwrap();
        }
        assert_eq!(
            fs::read_to_string(path).unwrap(),
            current,
            "run this test with UPDATE_TOOLS=1"
        );
    }
}

/// Every request of a session carries them. At 4.5 bytes to a token, this is under 1,400 tokens.
#[test]
fn the_schemas_of_the_task_tools_stay_small() {
    let tools: Vec<Value> = serde_json::from_str(&pi_freebuff::tools::tasks::tools_json()).unwrap();
    let sent = |tool: &Value| {
        ["name", "description", "parameters"].map(|key| key.len() + tool[key].to_string().len())
    };
    assert!(tools.iter().flat_map(sent).sum::<usize>() < 6000);
}

/// Whoever owned the name of a dependency could put code into every install from git.
#[test]
fn the_package_has_the_crates_version_and_no_dependency() {
    let package: Value =
        serde_json::from_str(&fs::read_to_string(format!("{ROOT}/package.json")).unwrap()).unwrap();
    assert_eq!(package["version"], env!("CARGO_PKG_VERSION"));
    assert!(
        package
            .as_object()
            .unwrap()
            .keys()
            .all(|key| !key.to_lowercase().ends_with("dependencies"))
    );
}

/// A stripped library may not load on macOS, and Cargo strips unless it is told not to.
#[test]
fn no_profile_strips() {
    let manifest = fs::read_to_string(format!("{ROOT}/Cargo.toml")).unwrap();
    let manifest: Value = toml::from_str(&manifest).unwrap();
    for profile in ["dev", "release"] {
        assert_eq!(manifest["profile"][profile]["strip"], "none");
    }
}

/// The `sed` of macOS would take the script for a backup's suffix.
#[test]
fn no_script_edits_a_file_with_sed() {
    for folder in [
        ".ci",
        ".github",
        "benches",
        "src",
        "tests/e2e",
        "tests/external",
        "tests/support",
    ] {
        for (path, text) in crate::support::files(format!("{ROOT}/{folder}").as_ref()) {
            let has_it = String::from_utf8_lossy(&text).contains(concat!("sed", " -i"));
            assert!(!has_it, "{} should use `perl -pi`", path.display());
        }
    }
}
