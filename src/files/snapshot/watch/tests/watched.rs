//! A scratch Target that is watched, and of which another `Snapshotter` takes whole snapshots.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use machine::files::Scope::{self, Reported};
use notify::event::ModifyKind;
use notify::{Event, EventKind};
use store::PluginDir;

use crate::files::snapshot::watch::Watch;
use crate::files::tests::Scene;
use crate::files::{Snapshotter, Taken, Tree, TreePath};
use crate::system::wait::Wait;

pub(super) struct Watched {
    pub(super) scene: Scene,
    pub(super) unwatched: Snapshotter,
    saves: Arc<AtomicUsize>,
    markers: usize,
    /// The last snapshot, and the paths at which it differs from the one before.
    pub(super) tree: Arc<Tree>,
    pub(super) changed: Vec<String>,
}

impl Watched {
    /// A Target with these files, of which a whole snapshot and then a partial one were taken.
    pub(super) fn with(files: &[&str]) -> Self {
        Self::of(Scene::new(), files)
    }

    pub(super) fn of(mut scene: Scene, files: &[&str]) -> Self {
        scene.write(".gitignore", "*.log\nbuild/\n.next/\n");
        for file in files {
            scene.write(file, "first");
        }
        let saves = Arc::new(AtomicUsize::new(0));
        let counted = Arc::clone(&saves);
        scene.snapshotter.watch(move || {
            counted.fetch_add(1, SeqCst);
        });

        let dir = PluginDir(scene.root.with_file_name("unwatched"));
        fs::create_dir(&dir.0).unwrap();
        let Snapshotter {
            holder,
            environment,
            ..
        } = &scene.snapshotter;
        let mut unwatched = Snapshotter::new(&dir, &scene.root, holder, environment).unwrap();
        scene.lend_limits(&mut unwatched);
        let mut watched = Self {
            scene,
            unwatched,
            saves,
            markers: 0,
            tree: Arc::default(),
            changed: Vec::new(),
        };
        assert!(watched.take_now(Reported, &[]).is_whole);
        assert!(!watched.take(Reported).is_whole);
        watched
    }

    pub(super) fn watch(&self) -> &Watch {
        self.scene.snapshotter.watch.as_ref().unwrap()
    }

    /// Waits for the reports so far. They come in order, so it waits for one more.
    pub(super) fn await_reports(&mut self) {
        self.markers += 1;
        let marker = format!("{}.log", self.markers);
        self.scene.write(&marker, "");
        fs::remove_file(self.scene.root.join(&marker)).unwrap();
        let wait = Wait::up_to(Duration::from_secs(60));
        while !self.watch().inbox.paths().contains(TreePath::new(&marker)) {
            assert!(wait.again_blocking(), "no report has come");
        }
    }

    pub(super) fn drop_reports(&mut self) {
        self.await_reports();
        self.watch().inbox.take();
    }

    pub(super) fn report(&self, path: &str) {
        let path = TreePath::new(path).under(&self.scene.snapshotter.root);
        let event = Event::new(EventKind::Modify(ModifyKind::Other)).add_path(path);
        self.watch().inbox.receive(Ok(event));
    }

    /// How often `on_save` has been called since this was last asked.
    pub(super) fn saves(&mut self) -> usize {
        self.await_reports();
        self.saves.swap(0, SeqCst)
    }

    pub(super) fn take(&mut self, scope: Scope) -> Taken {
        self.await_reports();
        self.take_now(scope, &[])
    }

    pub(super) fn take_now(&mut self, scope: Scope, also: &[&str]) -> Taken {
        let also: Vec<_> = (also.iter().copied().map(TreePath::new))
            .map(TreePath::to_owned)
            .collect();
        let snapshotter = &mut self.scene.snapshotter;
        let taken = snapshotter.take_within(scope, &also).unwrap();
        // From the disk, so that what was stored is what is checked.
        let tree = Tree::load(&snapshotter.contents.reading().unwrap(), &taken.id).unwrap();
        let changed = self.tree.differences(&tree);
        self.changed = changed.iter().map(ToString::to_string).collect();
        self.tree = Arc::new(tree);
        taken
    }

    pub(super) fn whole(&mut self) -> Arc<Tree> {
        let followed = &self.scene.snapshotter.followed;
        self.unwatched.followed.clone_from(followed);
        let id = self.unwatched.take().unwrap();
        self.unwatched.tree(&id).unwrap()
    }

    #[track_caller]
    pub(super) fn assert_up_to_date(&mut self) {
        let whole = self.whole();
        assert_eq!(self.tree, whole);
    }

    pub(super) fn rename(&self, from: &str, to: &str) {
        fs::rename(self.scene.root.join(from), self.scene.root.join(to)).unwrap();
    }
}
