//! Jobs on scratch files, in virtual time. The test plays the agent, the person and the watcher.

mod ignored;
mod interleaving;
mod losses;
// These need git, which Wine lacks.
#[cfg(unix)]
mod repository;
mod trees;
mod undo;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use bstr::BString;
use machine::file_call::{Effect, FileCall, Replacement};
use machine::files::{Direction, Files, Input, Occasion, Reach, Start, Step, Work};
use machine::worker::{self, Worker};
use machine::{JobId, Millis};
use store::{Job, Journal, Log, PluginDir};

use super::observer::Observer;
use super::record::Record;
use super::snapshot::take_snapshot;
use super::{AgentStep, Applied, ApplyOptions, PatchStyle, Paths};
use crate::Error;
use crate::files::Snapshotter;
use crate::files::tests::Scene;
use crate::system::recorder::{Clock, origin};
use crate::system::{Environment, platform, processes};

/// A Worker at work in a scene.
struct Session {
    log: Log,
    root: PathBuf,
    id: JobId,
    observer: Observer,
    /// When the present step began.
    began: Millis,
    calls: Vec<FileCall>,
}

impl Session {
    fn begin(scene: &Scene) -> Self {
        let dir = PluginDir(scene.root.with_file_name("plugin"));
        let environment = &scene.snapshotter.environment;
        Self::at(&dir, &scene.root, environment, |new| scene.lend_limits(new))
    }

    fn at(
        dir: &PluginDir,
        root: &Path,
        environment: &Environment,
        adjust: impl FnOnce(&mut Snapshotter),
    ) -> Self {
        let log = Log::open(dir).unwrap();
        let worker: worker::WorkerId = crate::system::recorder::new_id(&log, "w").unwrap();
        let id = JobId::from(worker.clone());
        let mut snapshotter = Snapshotter::new(dir, root, &id, environment).unwrap();
        adjust(&mut snapshotter);
        let mut first = take_snapshot(&mut snapshotter, Occasion::Paste, false).unwrap();
        // A file's time is coarse, and no real agent writes within a tick of the first snapshot.
        first.begun_at = first.begun_at - Millis(20);

        let start = serde_json::json!({
            "id": worker, "role": "worker", "title": "", "cwd": root, "task": "",
            "allowedPaths": [], "scope": [], "model": {}, "window": "none",
            "files": {"target": root, "copy": null, "first": first},
        });
        let start = serde_json::from_value(start).unwrap();
        // Its virtual time must not run into the future.
        let origin = origin::<Worker>(store::now() - Millis::days(1));
        Journal::open(log.clone(), worker, origin, start).unwrap();

        let tree = snapshotter.tree(&first.id).unwrap();
        let start = Start {
            job: id.clone(),
            root: root.to_owned(),
            is_copy: false,
            is_original: false,
            first,
        };
        let mut record = Record::begin(&log, start, tree, Clock::reading(Millis(0))).unwrap();
        record.tell(Input::TurnBegan(Millis(0)));
        record.commit().unwrap();
        Self {
            log,
            root: root.to_owned(),
            id,
            observer: Observer::new(record, snapshotter),
            began: Millis(0),
            calls: Vec::new(),
        }
    }

    /// Lets time pass, with every snapshot that falls due in it.
    fn wait(&mut self, millis: u64) -> &mut Self {
        let end = self.observer.record.now() + Millis(millis);
        while let Some(due) = self.observer.record.next_wake().filter(|&due| due <= end) {
            self.observer.record.skip_to(due);
            self.observer.record.tick();
            self.observer.work_off(Record::commit).unwrap();
        }
        self.observer.record.skip_to(end);
        self
    }

    /// Somebody writes a file, and the watcher reports that.
    fn save(&mut self, path: &str, text: &str) -> &mut Self {
        write(&self.root.join(path), text);
        self.observer.record.tell(Input::Saved);
        self.wait(1000)
    }

    /// A file tool does its work. Its step is logged by [`Self::end_step`].
    fn call(&mut self, path: &str, effect: Effect) -> &mut Self {
        let place = self.root.join(path);
        match effect.apply(fs::read_to_string(&place).ok()).unwrap() {
            Some(text) => write(&place, &text),
            None => fs::remove_file(&place).unwrap(),
        }
        let path = place.to_string_lossy().into_owned();
        self.calls.push(FileCall { path, effect });
        self
    }

    fn end_step(&mut self, reach: Reach) -> &mut Self {
        let now = self.observer.record.now();
        let step = Step {
            is_main: true,
            began: std::mem::replace(&mut self.began, now),
            next_began: now,
            reach,
            ..Step::default()
        };
        let calls = std::mem::take(&mut self.calls);
        self.observer.tell_step(AgentStep { step, calls });
        self
    }

    /// A step with one call of a file tool, and a pause after it.
    fn tool(&mut self, path: &str, effect: Effect) -> &mut Self {
        self.call(path, effect).end_step(Reach::Nothing).look()
    }

    /// A step in which a command does `change`, and a pause after it.
    fn command(&mut self, change: impl FnOnce(&mut Self)) -> &mut Self {
        change(self);
        self.end_step(Reach::Step).look()
    }

    /// A step that only looks.
    fn look(&mut self) -> &mut Self {
        self.wait(1000).end_step(Reach::Nothing).wait(10)
    }

    fn end(&mut self) -> Work {
        self.observer.record.tell(Input::TurnEnded);
        self.observer.record.tell(Input::Conclude);
        self.observer.work_off(Record::commit).unwrap();
        let JobId::Worker(worker) = self.id.clone() else {
            unreachable!()
        };
        Journal::adopt(self.log.clone(), worker).unwrap();
        self.observer.record.work().unwrap().clone()
    }

    fn job(&self) -> Job {
        self.log.job(&self.id).unwrap().unwrap()
    }

    fn paths(&self, given: &[&str]) -> Paths {
        Paths {
            given: given.iter().map(PathBuf::from).collect(),
            directory: self.root.clone(),
        }
    }

    fn write_back(
        &self,
        direction: Direction,
        takes_all: bool,
        paths: &[&str],
    ) -> Result<Applied, Error> {
        let options = ApplyOptions {
            takes_all,
            paths: self.paths(paths),
            ..ApplyOptions::new(direction, processes::this())
        };
        super::apply(
            &self.log,
            &self.job(),
            &options,
            &self.observer.snapshotter.environment,
        )
    }

    fn undo(&self) -> Result<Applied, Error> {
        self.write_back(Direction::Undo, false, &[])
    }

    fn undo_all(&self) -> Result<Applied, Error> {
        self.write_back(Direction::Undo, true, &[])
    }

    fn apply(&self) -> Result<Applied, Error> {
        self.write_back(Direction::Apply, false, &[])
    }

    fn patch(&self) -> Vec<u8> {
        let environment = &self.observer.snapshotter.environment;
        let mut diff =
            super::diff(&self.log, &self.job(), false, &self.paths(&[]), environment).unwrap();
        let mut patch = Vec::new();
        diff.write(PatchStyle::Whole, &mut patch).unwrap();
        patch
    }

    fn read(&self, path: &str) -> Option<String> {
        fs::read_to_string(self.root.join(path)).ok()
    }

    #[track_caller]
    fn assert_replays(&self) {
        let files = replay::Recording::from_log(&self.log, store::StreamName::of(&self.id.files()));
        assert!(replay::compare::<Files>(files, |_| {}).unwrap().reproduced);
    }
}

fn write(place: &Path, text: &str) {
    fs::create_dir_all(place.parent().unwrap()).unwrap();
    fs::write(place, text).unwrap();
}

fn overwrite(text: &str) -> Effect {
    Effect::Write(text.to_owned())
}

fn replace(old: &str, new: &str) -> Effect {
    Effect::Replace(vec![Replacement {
        old: old.to_owned(),
        new: new.to_owned(),
        is_everywhere: false,
    }])
}

/// The seeds of a property test: 60, unless the variable `name` says how many.
fn seeds(name: &str) -> std::ops::Range<u64> {
    0..std::env::var(name).map_or(60, |count| count.parse().unwrap())
}

/// What is at one path.
#[derive(Debug, PartialEq)]
enum Item {
    Folder { mode: u16 },
    Link { text: PathBuf },
    File { mode: u16, bytes: BString },
}

/// Every path under a folder.
type Listing = BTreeMap<PathBuf, Item>;

fn listing(dir: &Path) -> Listing {
    let mut found = Listing::new();
    for entry in fs::read_dir(dir).unwrap().map(Result::unwrap) {
        let name = PathBuf::from(entry.file_name());
        let file = entry.metadata().unwrap();
        let mode = platform::mode(&file);
        let item = if file.is_dir() {
            let inside = listing(&entry.path()).into_iter();
            found.extend(inside.map(|(path, item)| (name.join(path), item)));
            Item::Folder { mode }
        } else if file.is_symlink() {
            let text = fs::read_link(entry.path()).unwrap();
            Item::Link { text }
        } else {
            let bytes = fs::read(entry.path()).unwrap().into();
            Item::File { mode, bytes }
        };
        found.insert(name, item);
    }
    found
}
