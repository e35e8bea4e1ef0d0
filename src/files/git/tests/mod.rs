//! Real git, in scratch repositories.

mod conversions;
mod problems;
mod repositories;

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use machine::files::Refs;
use store::PluginDir;

use crate::files::{Committed, Content, Snapshotter, Transaction, Tree, TreePath};
use crate::system::Environment;

const PRELUDE: &str = "commit() { git add -A; git commit -qm commit; }";
const SETTINGS: &str = "[user]\nname = Test\nemail = test@example.com\n\
    [init]\ndefaultBranch = main\n[protocol \"file\"]\nallow = always\n";

/// A Target with a home of its own, so that none of the user's settings count.
pub(crate) struct Project {
    pub(crate) root: PathBuf,
    pub(crate) environment: Environment,
    home: tempfile::TempDir,
}

impl Project {
    /// A new repository, in which `script` has run.
    pub(crate) fn new(script: &str) -> Self {
        let home = tempfile::tempdir().unwrap();
        let root = dunce::canonicalize(home.path()).unwrap().join("target");
        fs::create_dir(&root).unwrap();
        fs::write(home.path().join(".gitconfig"), SETTINGS).unwrap();
        let environment = Environment::current()
            .with("HOME", home.path())
            .with("XDG_CONFIG_HOME", home.path().join(".config"))
            .with("GIT_CONFIG_GLOBAL", home.path().join(".gitconfig"))
            .with("GIT_CONFIG_NOSYSTEM", "1");
        let project = Self {
            root,
            environment,
            home,
        };
        project.sh(&format!("git init -q; {script}"));
        project
    }

    /// Runs a script in the Target, and gives its output. It can call `commit`.
    pub(crate) fn sh(&self, script: &str) -> String {
        let mut shell = Command::new("sh");
        shell.args(["-ec", &format!("{PRELUDE}\n{script}")]);
        shell.current_dir(&self.root).envs(self.environment.iter());
        for variable in super::UNWANTED_VARIABLES {
            shell.env_remove(variable);
        }
        let output = shell.output().unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    pub(crate) fn refs(&self) -> Refs {
        super::read_refs(&self.root, &self.environment, None).unwrap()
    }

    fn begin(&self) -> Job<'_> {
        let dir = PluginDir(self.home.path().join("plugin"));
        fs::create_dir_all(&dir.0).unwrap();
        let holder = "test".parse().unwrap();
        let snapshotter = Snapshotter::new(&dir, &self.root, &holder, &self.environment);
        let mut snapshotter = snapshotter.unwrap();
        let first = snapshotter.take().unwrap();
        Job {
            project: self,
            first: snapshotter.tree(&first).unwrap(),
            refs: snapshotter.refs(),
            snapshotter,
        }
    }
}

struct Job<'a> {
    project: &'a Project,
    snapshotter: Snapshotter,
    first: Arc<Tree>,
    refs: Option<Refs>,
}

impl Job<'_> {
    fn committed(&self) -> Committed<'_> {
        let Project {
            root, environment, ..
        } = self.project;
        Committed::new(root, environment, &self.first, self.refs.as_ref())
    }

    fn ask<T>(&mut self, question: impl FnOnce(Committed<'_>, &Transaction<'_>) -> T) -> T {
        let Project {
            root, environment, ..
        } = self.project;
        let committed = Committed::new(root, environment, &self.first, self.refs.as_ref());
        question(committed, &self.snapshotter.contents.reading().unwrap())
    }

    fn content_now(&mut self, path: &str) -> Content {
        let id = self.snapshotter.take().unwrap();
        let tree = self.snapshotter.tree(&id).unwrap();
        tree.content(TreePath::new(path)).unwrap()
    }

    fn is_committed(&mut self, path: &str, content: Content) -> Option<bool> {
        let path = TreePath::new(path);
        self.ask(|mut committed, contents| committed.is_committed(contents, path, content))
            .unwrap()
    }

    fn first_is_committed(&mut self, path: &str) -> Option<bool> {
        let content = self.first.content(TreePath::new(path)).unwrap();
        self.is_committed(path, content)
    }

    fn last_is_committed(&mut self, path: &str) -> Option<bool> {
        let content = self.content_now(path);
        self.is_committed(path, content)
    }

    fn first_is_committed_since(&mut self, path: &str) -> bool {
        let path = TreePath::new(path);
        let content = self.first.content(path).unwrap();
        self.ask(|mut committed, contents| committed.is_committed_since(contents, path, content))
            .unwrap()
    }

    fn text(&self, path: &str) -> Option<Vec<u8>> {
        self.committed().text(TreePath::new(path))
    }
}
