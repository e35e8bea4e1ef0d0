use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;

/// A home and a project outside the temporary folders, since all that is in those can be written.
struct Machine {
    root: TempDir,
    variables: Vec<(&'static str, String)>,
    settings: Value,
}

impl Machine {
    fn new() -> Self {
        let parent = Environment::current().home().unwrap();
        let machine = Self {
            root: tempfile::tempdir_in(parent).unwrap(),
            variables: Vec::new(),
            settings: json!({}),
        };
        machine.make(&["home/project/", "home/bin/"]);
        machine
    }

    fn path(&self, name: &str) -> PathBuf {
        canonical(&self.root.path().join(name))
    }

    /// A name that ends in `/` is a folder's.
    fn make(&self, names: &[&str]) {
        for name in names {
            let (folder, file) = name.rsplit_once('/').unwrap();
            fs::create_dir_all(self.path(folder)).unwrap();
            if !file.is_empty() {
                fs::write(self.path(name), "").unwrap();
            }
        }
    }

    /// `@` stands for the scratch folder.
    fn set(&mut self, name: &'static str, value: &str) {
        let value = value.replace('@', self.path("").to_str().unwrap());
        self.variables.push((name, value));
    }

    fn config(&self) -> Config {
        let basics = [("HOME", self.path("home")), ("PATH", self.path("home/bin"))];
        let environment = (self.variables.iter()).fold(
            Environment::from_iter(basics),
            |environment, (name, value)| environment.with(name, value),
        );
        let mut settings = json!({"pluginDir": self.path("home/plugin")});
        crate::config::merge(&mut settings, self.settings.clone());
        Config::with_overrides(&environment, settings).unwrap()
    }

    fn writable(&self, access: Access<'_>) -> Vec<PathBuf> {
        writable(&self.config(), &self.path("home/project"), access).unwrap()
    }

    fn environment(&self) -> Environment {
        environment(&self.config(), &self.path("home/project"))
    }

    /// Those in the scratch folder, less the two that are always there.
    fn listed(&self, access: Access<'_>) -> Vec<String> {
        let inside = |path: PathBuf| Some(path.strip_prefix(self.path("")).ok()?.to_owned());
        let paths = self.writable(access).into_iter().filter_map(inside);
        let names = paths.map(|path| path.display().to_string());
        let usual = ["home/.cache", "home/.config/manicode"];
        names.filter(|name| !usual.contains(&&**name)).collect()
    }
}

#[test]
fn a_cache_is_made_only_for_a_tool_that_is_there_and_never_opens_its_settings() {
    let machine = Machine::new();
    assert_eq!(machine.listed(Access::Read), [""; 0]);

    machine.make(&["home/bin/cargo", "home/project/mvnw", "home/.npm/"]);
    let listed = [
        "home/.cargo/.global-cache",
        "home/.cargo/.package-cache",
        "home/.cargo/.package-cache-mutate",
        "home/.cargo/git",
        "home/.cargo/registry",
        "home/.m2/repository",
        "home/.m2/wrapper",
        "home/.npm",
        "home/project",
    ];
    assert_eq!(machine.listed(Access::Write), listed);
    assert!(machine.path("home/.cargo/.package-cache").is_file());
    assert!(!machine.path("home/.gradle").exists());
}

#[test]
fn variables_move_the_caches() {
    let mut machine = Machine::new();
    machine.make(&["home/bin/go", "home/bin/mvn", "home/bin/npm"]);
    machine.set("GOPATH", "@/first:@/second");
    machine.set("MAVEN_OPTS", "-Xmx1g -Dmaven.repo.local=@/jars");
    machine.set("npm_config_cache", "@/npm");
    machine.set("CARGO_TARGET_DIR", "relative");
    let listed = ["first/pkg/mod", "first/pkg/sumdb", "jars", "npm"];
    assert_eq!(machine.listed(Access::Read), listed);
}

#[test]
fn pnpm_is_told_its_store_and_the_project_cant_open_another() {
    let machine = Machine::new();
    let told = |name| machine.environment().get(name).map(PathBuf::from);
    assert_eq!(told("npm_config_store_dir"), None);

    machine.make(&["home/bin/pnpm", "home/project/node_modules/", "other/v10/"]);
    let settings = "; store-dir=/old\r\nstore-dir = ~/packages\r\n";
    fs::write(machine.path("home/.npmrc"), settings).unwrap();
    assert!(
        machine
            .listed(Access::Read)
            .contains(&"home/packages".to_owned())
    );
    assert_eq!(
        told("npm_config_store_dir"),
        Some(machine.path("home/packages"))
    );

    let record = format!("storeDir: {}\n", machine.path("other/v10").display());
    fs::write(
        machine.path("home/project/node_modules/.modules.yaml"),
        record,
    )
    .unwrap();
    assert_eq!(told("pnpm_config_store_dir"), Some(machine.path("other")));
    assert!(!machine.listed(Access::Read).concat().contains("other"));
}

#[test]
fn no_variable_opens_the_home_a_folder_of_programs_or_the_plugin_directory() {
    let mut machine = Machine::new();
    machine.make(&["home/plugin/", "data/env/bin/", "data/env/lib/", "data/a/"]);
    std::os::unix::fs::symlink(machine.path("home"), machine.path("data/link")).unwrap();
    machine.set("PATH", "@/home/bin:@/data/env/bin");
    for (name, value) in [
        ("TMPDIR", "@/home"),
        ("GOCACHE", "@"),
        ("DENO_DIR", "@/data/link"),
        ("UV_CACHE_DIR", "@/home/bin"),
        ("PIP_CACHE_DIR", "@/home/plugin"),
        ("XDG_CACHE_HOME", "@/data"),
    ] {
        machine.set(name, value);
    }
    assert_eq!(machine.listed(Access::Read), ["data/a", "data/env/lib"]);
    assert_eq!(machine.environment().get("TMPDIR").unwrap(), "/tmp");
}

#[test]
fn a_git_file_opens_only_a_repository() {
    let machine = Machine::new();
    machine.make(&["home/documents/"]);
    fs::write(machine.path("home/project/.git"), "gitdir: ../documents").unwrap();
    assert_eq!(machine.listed(Access::Write), ["home/project"]);

    let entries = ["HEAD", "objects/", "refs/"].map(|name| format!("home/documents/{name}"));
    machine.make(&entries.each_ref().map(String::as_str));
    let listed = machine.listed(Access::Write);
    assert_eq!(listed, ["home/documents", "home/project"]);
    let copy = machine.path("home/plugin/copies/1/project");
    let listed = machine.listed(Access::Copy(&copy));
    assert_eq!(listed, ["home/plugin/copies/1/project"]);
}

#[test]
fn a_target_is_guarded_unless_it_is_in_a_writable_folder() {
    let mut machine = Machine::new();
    let target = machine.path("home/project");
    machine.set("CARGO_TARGET_DIR", "@/home/project/target");
    machine.settings = json!({"writable": ["~/project/docs"]});
    assert!(can_guard(&machine.config(), &target));
    assert!(!target.join("target").exists());

    for settings in [json!({"writable": ["~"]}), json!({"confine": false})] {
        machine.settings = settings;
        assert!(!can_guard(&machine.config(), &target));
    }
}

#[test]
fn a_daemons_options_come_after_the_users() {
    let mut machine = Machine::new();
    machine.set("GRADLE_OPTS", "-Dorg.gradle.daemon=true");
    let environment = machine.environment();
    let options = environment.get("GRADLE_OPTS").unwrap().to_str().unwrap();
    assert!(options.starts_with("-Dorg.gradle.daemon=true -Dorg.gradle.daemon=false"));
}

#[test]
fn the_kernel_binds_what_is_started_and_not_who_starts_it() {
    let machine = Machine::new();
    machine.make(&["home/project/a/file", "home/project/b/", "home/kept"]);
    fs::write(machine.path("home/kept"), "text").unwrap();
    let writable = machine.writable(Access::Write);
    let succeeds = |line: &str| {
        let mut shell = Command::new("sh");
        shell.args(["-ec", line]);
        shell.current_dir(machine.path("home/project"));
        let output = platform::confined(&writable, || shell.output());
        output.unwrap().unwrap().status.success()
    };

    for line in ["ln a/file b/", "echo >/dev/null", "rm $(mktemp)"] {
        assert!(succeeds(line), "{line}");
    }
    for line in [
        "rm ../kept",
        ": >../kept",
        "mv ../kept .",
        "ln ../kept .",
        "mkdir ../new",
    ] {
        assert!(!succeeds(line), "{line}");
    }
    assert_eq!(fs::read(machine.path("home/kept")).unwrap(), b"text");
    assert!(forbids(&writable, &machine.path("home/new/file")));
    assert!(!forbids(&writable, &machine.path("home/project/file")));
    fs::remove_file(machine.path("home/kept")).unwrap();
}
