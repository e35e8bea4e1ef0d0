//! Jobs that do things to real repositories.

mod losses;
mod places;
mod random;
mod undo;
mod upkeep;

use machine::JobId;
use machine::files::{Direction, Input, Work};
use store::PluginDir;

use super::Session;
use crate::config::Keeping;
use crate::files::{Contents, Project};
use crate::jobs::{Applied, thinning};

/// Leaves no object that no name leads to.
const GC: &str = "git reflog expire --expire-unreachable=now --all; git gc -q --prune=now";

/// `main` has two commits. `work` has two more, which are nowhere else.
const HISTORY: &str = "seq 9 > a.txt; commit; seq 9 > b.txt; commit; git checkout -qb work;
    echo first of the work > w.txt; commit; echo second of it > x.txt; commit; git checkout -q main";

/// All that an undo is to bring back.
const STATE: &str = "git for-each-ref; git symbolic-ref HEAD; git stash list --format='%H %gs';
    git ls-files -s; git remote -v";

/// A job in a project.
struct Story {
    project: Project,
    job: Session,
}

impl Story {
    fn after(setup: &str) -> Self {
        Self::in_project(Project::new(&format!("{HISTORY}\n{setup}")))
    }

    fn in_project(project: Project) -> Self {
        let dir = PluginDir(project.root.with_file_name("plugin"));
        let job = Session::at(&dir, &project.root, &project.environment, |_| {});
        Self { project, job }
    }

    fn sh(&self, script: &str) -> String {
        self.project.sh(script)
    }

    fn agent_runs(&mut self, script: &str) -> &mut Self {
        self.job.command(|_| drop(self.project.sh(script)));
        self
    }

    /// In a step that only looks. The host sees that, as it sees a save.
    fn user_runs(&mut self, script: &str) -> &mut Self {
        self.sh(script);
        self.job.observer.record.tell(Input::Saved);
        self.job.wait(1000).look();
        self
    }

    fn ends(&mut self) -> Work {
        let work = self.job.end();
        self.job.assert_replays();
        work
    }

    fn undo(&self, paths: &[&str]) -> Applied {
        let applied = self.job.write_back(Direction::Undo, false, paths);
        applied.unwrap()
    }

    /// Another job in the same project, which does nothing.
    fn later_job(&self) -> JobId {
        let Project {
            root, environment, ..
        } = &self.project;
        let mut job = Session::at(self.job.log.dir(), root, environment, |_| {});
        job.end();
        job.id
    }

    #[track_caller]
    fn thin(&self) {
        self.later_job();
        let dir = self.job.log.dir();
        let keeping = Keeping {
            whole_days: 0,
            bytes: 0,
        };
        thinning::serve(dir, keeping, &self.project.environment).unwrap();
        let holders = Contents::open(dir).unwrap().holders().unwrap();
        let own = holders.iter().find(|holder| holder.job == self.job.id);
        assert!(!own.unwrap().is_thinnable);
    }

    #[track_caller]
    fn assert_sound(&self) {
        assert_eq!(
            self.sh("git fsck --no-dangling --no-progress 2>&1 | grep -v ^notice || true"),
            ""
        );
    }
}

fn names<T>(map: &std::collections::BTreeMap<String, T>) -> Vec<&str> {
    map.keys().map(String::as_str).collect()
}
