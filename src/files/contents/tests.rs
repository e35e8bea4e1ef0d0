//! Jobs that store made-up snapshots, and let go of them.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{fs, thread};

use bstr::ByteSlice;
use fastrand::Rng;
use indicatif::ProgressBar;
use machine::JobId;
use machine::files::SnapshotId;
use rusqlite::{Connection, params};
use store::PluginDir;

use super::name::BLOCK;
use super::packing::pack;
use super::schema::MIGRATIONS;
use super::{Access, Content, Contents, Keep, hash};
use crate::files::snapshot::{Entry, root_hash};
use crate::files::{Node, Tree, TreePath};

struct Store {
    contents: Contents,
    _scratch: tempfile::TempDir,
}

impl Store {
    fn new() -> Self {
        Self::after(|_| {})
    }

    fn after(prepare: impl FnOnce(&PluginDir)) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let dir = PluginDir(scratch.path().to_owned());
        prepare(&dir);
        Self {
            contents: Contents::open(&dir).unwrap(),
            _scratch: scratch,
        }
    }

    fn snapshot(&mut self, holder: &str, files: &[impl AsRef<[u8]>]) -> SnapshotId {
        let transaction = self.contents.writing().unwrap();
        let entry = |(number, bytes): (usize, _)| Entry {
            path: TreePath::new(&format!("{number:05}")).to_owned(),
            node: Node::File {
                content: transaction.store(bytes, 0).unwrap().unwrap(),
                mode: 0o644,
            },
            is_ignored: false,
        };
        let entries = files.iter().map(AsRef::as_ref).enumerate().map(entry);
        let entries = entries.collect();
        let id = Tree { entries }.save(&transaction, None).unwrap();
        transaction.hold(&id, &job(holder)).unwrap();
        transaction.commit().unwrap();
        id
    }

    fn has(&mut self, bytes: &[u8]) -> bool {
        let read = self.contents.reading().unwrap().read(Content::of(bytes));
        read.is_ok_and(|read| read == bytes)
    }

    fn number(&mut self, query: &str) -> u64 {
        let rows = self.contents.reading().unwrap().rows(query, []);
        let [(number,)] = rows.unwrap()[..] else {
            panic!("{query} gives no one number");
        };
        number
    }

    fn stored(&mut self) -> u64 {
        self.number("SELECT coalesce(sum(length(data)), 0) FROM pieces")
    }

    fn free(&mut self) -> bool {
        self.contents.free_unused(&ProgressBar::hidden()).unwrap()
    }

    fn forget(&mut self, holder: &str) -> bool {
        self.contents.forget(&[job(holder)]).unwrap();
        self.free()
    }

    fn damaged_jobs(&mut self) -> Vec<String> {
        let jobs = self.contents.verify(&ProgressBar::hidden()).unwrap();
        let damaged = jobs.into_iter().filter(|(_, is_intact)| !is_intact);
        damaged.map(|(job, _)| job.into()).collect()
    }

    fn tamper(&mut self, statement: &str, values: impl rusqlite::Params) {
        let transaction = self.contents.writing().unwrap();
        assert_eq!(transaction.execute(statement, values).unwrap(), 1);
        transaction.commit().unwrap();
    }

    fn damage(&mut self, snapshot: &SnapshotId) {
        let update = "UPDATE pieces SET data = x'00' WHERE hash = ?";
        self.tamper(update, [root_hash(snapshot).unwrap()]);
    }

    fn file(&self) -> Vec<u8> {
        fs::read(self.contents.dir.contents()).unwrap()
    }
}

fn job(name: &str) -> JobId {
    name.parse().unwrap()
}

fn noise(seed: u64, size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

#[test]
fn a_file_of_any_size_is_read_back_by_the_name_of_its_bytes() {
    let mut store = Store::new();
    let block = BLOCK as usize;
    for size in [0, 1, block - 1, block, block + 1, 2 * block, 9 * block + 5] {
        for bytes in [noise(1, size), vec![0; size]] {
            store.snapshot("a", &[&bytes]);
            assert!(store.has(&bytes), "{size}");
        }
    }
}

#[test]
fn a_small_change_to_a_large_file_stores_little_even_if_it_moves_the_rest() {
    let mut store = Store::new();
    let mut bytes = noise(1, 12 << 20);
    store.snapshot("a", &[&bytes]);
    let changes: [fn(&mut Vec<u8>); 4] = [
        |bytes| bytes.insert(10, 1),
        |bytes| bytes[5 << 20] ^= 1,
        |bytes| drop(bytes.drain(3 << 20..(3 << 20) + 999)),
        |bytes| bytes.push(1),
    ];
    for change in changes {
        let before = store.stored();
        change(&mut bytes);
        store.snapshot("a", &[&bytes]);
        assert!(store.stored() - before < 150_000 && store.has(&bytes));
    }
}

#[test]
fn what_is_held_stays_and_the_rest_goes_as_forecast() {
    let large = noise(0, 1_200_000);
    let mut pool = vec![Vec::new(), [&large[..], b"more"].concat(), large];
    pool.extend((1..12).map(|seed| noise(seed, 300)));
    for seed in 0..8 {
        let mut random = Rng::with_seed(seed);
        let mut store = Store::new();
        let mut held = BTreeMap::<String, Vec<&Vec<u8>>>::new();
        for _ in 0..25 {
            let name = format!("job{}", random.u8(..5));
            if random.bool() {
                let count = random.usize(..5);
                let files = random.choose_multiple(&pool, count);
                store.snapshot(&name, &files);
                held.entry(name).or_default().extend(files);
                continue;
            }
            let holders = store.contents.holders().unwrap();
            let Some(holder) = holders.iter().find(|holder| holder.job == job(&name)) else {
                continue;
            };
            let mut files = held.remove(&name).unwrap();
            // A job that is thinned again still has what it kept, which the model doesn't follow.
            let keep = (holder.is_thinnable && random.bool()).then(|| {
                files.retain(|_| random.bool());
                held.insert(name.clone(), files.clone());
                Keep {
                    contents: files.iter().map(|bytes| Content::of(bytes)).collect(),
                    whole: Vec::new(),
                }
            });

            let before = store.stored();
            let step = [(&holder.job, keep.as_ref())];
            let forecast = store.contents.forecast(step, &ProgressBar::hidden());
            match &keep {
                Some(keep) => store.contents.thin(&holder.job, keep).unwrap(),
                None => store.contents.prune(&[job(&name)]).unwrap(),
            }
            assert!(store.free());
            assert_eq!(forecast.unwrap(), [before - store.stored()], "seed {seed}");
            assert!(held.values().flatten().all(|bytes| store.has(bytes)));
        }
        assert_eq!(store.damaged_jobs(), [""; 0]);

        let counted = "SELECT coalesce(sum(count), 0) * 1000 + count(*) FROM uses";
        store.free();
        let before = (store.number(counted), store.stored());
        store.contents.drop_damaged(&ProgressBar::hidden()).unwrap();
        store.free();
        assert_eq!((store.number(counted), store.stored()), before);

        (0..5).for_each(|number| assert!(store.forget(&format!("job{number}"))));
        for table in ["pieces", "cuts", "holders", "holds", "uses", "unchecked"] {
            assert_eq!(store.number(&format!("SELECT count(*) FROM {table}")), 0);
        }
        assert!(store.file().len() < 100_000);
    }
}

#[test]
fn a_thinned_snapshot_keeps_its_tree_and_one_that_is_to_stay_whole_does() {
    let mut store = Store::new();
    let thinned = store.snapshot("a", &["kept", "dropped"]);
    let whole = store.snapshot("a", &["whole"]);
    let keep = Keep {
        contents: vec![Content::of(b"kept")],
        whole: vec![whole.clone()],
    };
    store.contents.thin(&job("a"), &keep).unwrap();
    store.free();

    let has = ["kept", "dropped", "whole"].map(|text| store.has(text.as_bytes()));
    assert_eq!(has, [true, false, true]);
    let reading = store.contents.reading().unwrap();
    assert_eq!(Tree::load(&reading, &thinned).unwrap().entries.len(), 2);
    assert!(reading.is_held(&whole).unwrap() && !reading.is_held(&thinned).unwrap());
}

#[test]
fn a_job_that_was_forgotten_meanwhile_keeps_nothing_by_being_thinned() {
    let mut store = Store::new();
    store.snapshot("a", &["secret"]);
    let keep = Keep {
        contents: vec![Content::of(b"secret")],
        whole: Vec::new(),
    };
    store.contents.forget(&[job("a")]).unwrap();
    store.contents.thin(&job("a"), &keep).unwrap();
    store.free();
    assert_eq!(store.stored(), 0);
}

#[test]
fn what_was_let_go_and_is_stored_again_before_it_is_freed_stays() {
    let mut store = Store::new();
    let files = [noise(1, 100), noise(2, 2 << 20)];
    store.snapshot("a", &files);
    store.contents.prune(&[job("a")]).unwrap();
    store.contents.count(&ProgressBar::hidden()).unwrap();
    store.snapshot("b", &files);
    store.free();
    assert!(files.iter().all(|bytes| store.has(bytes)));
}

#[test]
fn a_piece_that_no_snapshot_came_to_use_is_freed() {
    let mut store = Store::new();
    let transaction = store.contents.writing().unwrap();
    transaction.store(&noise(1, 2 << 20)[..], 0).unwrap();
    transaction.commit().unwrap();
    store.free();
    assert_eq!(
        (store.stored(), store.number("SELECT count(*) FROM cuts")),
        (0, 0)
    );
}

#[test]
fn forgetting_a_job_takes_no_more_steps_for_all_that_others_have_stored() {
    let steps = [1, 2000].map(|others| {
        let mut store = Store::new();
        store.snapshot("b", &Vec::from_iter((0..others).map(|seed| noise(seed, 9))));
        store.snapshot("a", &["one", "two"]);
        store.free();
        let progress = ProgressBar::hidden();
        store.contents.forget(&[job("a")]).unwrap();
        store.contents.free_unused(&progress).unwrap();
        assert!(!store.has(b"one"));
        progress.position()
    });
    assert_eq!(steps[0], steps[1]);
}

/// SQLite moves rows between pages as others are deleted, and must leave no copy where they were.
#[test]
fn no_byte_of_a_forgotten_job_is_left_in_the_file() {
    const JOBS: u64 = 40;
    let mut store = Store::new();
    let mut random = Rng::with_seed(1);
    // Noise doesn't compress, so it is stored as it is.
    let mut file = |number| [mark(number), noise(random.u64(..), random.usize(..5000))].concat();
    let files = Vec::from_iter((0..JOBS * 100).map(|index| file(index % JOBS)));
    // The jobs' pieces share pages.
    store.snapshot("all", &files);
    for number in 0..JOBS {
        let own = files.iter().filter(|file| file.starts_with(&mark(number)));
        store.snapshot(&format!("job{number}"), &Vec::from_iter(own));
    }
    store.forget("all");

    for number in (0..JOBS).map(|index| index * 17 % JOBS) {
        assert!(store.file().contains_str(mark(number)));
        store.forget(&format!("job{number}"));
        assert!(!store.file().contains_str(mark(number)), "job {number}");
    }
}

fn mark(job: u64) -> Vec<u8> {
    noise(job, 12)
}

#[test]
fn a_snapshot_that_is_damaged_before_it_is_counted_stops_all_freeing_until_it_goes() {
    let mut store = Store::new();
    let id = store.snapshot("a", &["shared", "only in a"]);
    store.snapshot("b", &["shared", "only in b"]);
    store.damage(&id);
    assert_eq!(store.damaged_jobs(), ["a"]);
    assert!(!store.forget("b") && store.has(b"shared") && store.has(b"only in a"));
    assert!(store.forget("a"));
    assert_eq!(store.stored(), 0);
}

#[test]
fn one_that_is_damaged_later_stops_nothing_and_leaves_nothing() {
    let mut store = Store::new();
    let id = store.snapshot("a", &["shared", "only in a"]);
    store.snapshot("b", &["shared", "only in b"]);
    store.free();
    store.damage(&id);
    assert!(store.forget("b") && store.has(b"shared") && !store.has(b"only in b"));
    assert!(store.forget("a"));
    assert_eq!(store.stored(), 0);
}

#[test]
fn a_name_that_leads_to_another_files_chunks_is_damage_and_heals() {
    let mut store = Store::new();
    let files = [noise(1, 2 << 20), noise(2, 2 << 20)];
    store.snapshot("a", &files);
    store.free();
    let swap = "UPDATE cuts SET list = (SELECT list FROM cuts WHERE name = ?) WHERE name = ?";
    store.tamper(
        swap,
        [&files[1], &files[0]].map(|file| Content::of(file).hash),
    );
    let read = store
        .contents
        .reading()
        .unwrap()
        .read(Content::of(&files[0]));
    assert!(read.is_err());
    assert_eq!(store.damaged_jobs(), ["a"]);

    store.snapshot("b", &files);
    store.free();
    assert_eq!(store.damaged_jobs(), [""; 0]);
}

/// A store as release 0.2.0 wrote it, in which the job `old` holds a snapshot of `files`.
fn format_1(files: &[Vec<u8>]) -> Store {
    let mut today = Store::new();
    let id = today.snapshot("old", files);
    let reading = today.contents.reading().unwrap();
    let root = root_hash(&id).unwrap();
    let tree = reading.get_list(&root).unwrap().into_iter().chain([root]);
    let mut pieces = Vec::from_iter(files.iter().flat_map(|file| {
        let blocks = Vec::from_iter(file.chunks(BLOCK as usize).map(<[u8]>::to_vec));
        let list = blocks.iter().flat_map(|block| hash(block)).collect();
        let list = (blocks.len() > 1).then_some(list);
        blocks.into_iter().chain(list)
    }));
    pieces.extend(tree.map(|hash| reading.get_piece(&hash).unwrap()));

    Store::after(|dir| {
        let db = Connection::open(dir.contents()).unwrap();
        let tables = MIGRATIONS[0];
        let create = format!("PRAGMA auto_vacuum = FULL; {tables} PRAGMA user_version = 1; BEGIN");
        db.execute_batch(&create).unwrap();
        for piece in pieces {
            let row = params![hash(&piece), pack(&piece).unwrap()];
            db.execute("INSERT INTO pieces VALUES (?, ?)", row).unwrap();
        }
        let holds = "INSERT INTO holds VALUES ('old', ?, 1), ('pruned', NULL, 1), ('odd', 'x', 1)";
        db.execute(holds, [id.0]).unwrap();
        db.execute_batch("COMMIT").unwrap();
    })
}

#[test]
fn format_1_is_read_and_its_large_files_keep_their_names_when_they_are_cut() {
    let files = [noise(1, 100), noise(2, 3_000_000)];
    let mut store = format_1(&files);
    assert_eq!(store.damaged_jobs(), ["odd"]);
    assert!(store.contents.has_backlog().unwrap());
    assert!(store.forget("odd") && files.iter().all(|bytes| store.has(bytes)));

    store.snapshot("new", &files);
    store.snapshot("old", &["what an undo has replaced"]);
    let holders = store.contents.holders().unwrap();
    let thinnable = holders.iter().filter(|holder| holder.is_thinnable);
    assert_eq!(
        Vec::from_iter(thinnable.map(|holder| holder.job.as_str())),
        ["new"]
    );

    assert!(store.forget("new") && files.iter().all(|bytes| store.has(bytes)));
    assert!(store.stored() < 3_100_000, "it is stored twice");
    assert_eq!(store.damaged_jobs(), [""; 0]);
}

#[test]
fn what_format_1_left_in_unused_space_goes_with_its_job() {
    let files = Vec::from_iter((0..200).map(|seed| noise(seed, 500)));
    let mut store = format_1(&files);
    store.snapshot(
        "new",
        &Vec::from_iter((200..900).map(|seed| noise(seed, 500))),
    );
    store.contents.forget(&[job("old"), job("odd")]).unwrap();
    assert!(store.free());
    let left = store.file();
    assert!(files.iter().all(|file| !left.contains_str(&file[..12])));
}

#[test]
fn a_reader_holds_no_lock_while_it_works_on_a_piece() {
    let mut store = Store::new();
    store.snapshot("a", &["text"]);
    let no_patience = Default::default();
    let mut theirs = Contents::open_with_patience(&store.contents.dir, no_patience).unwrap();
    let reading = store.contents.reading().unwrap();
    let streamed = reading.stream(Content::of(b"text"), |_| theirs.writing().map(drop));
    streamed.unwrap();
}

#[test]
fn upkeep_lets_a_snapshot_in_however_much_it_has_left_to_do() {
    for access in [Access::Read, Access::Write] {
        let mut store = Store::new();
        let mut upkeep = Contents::open(&store.contents.dir).unwrap();
        let has_begun = AtomicBool::new(false);
        let is_stored = AtomicBool::new(false);
        thread::scope(|scope| {
            scope.spawn(|| {
                let endless = upkeep.in_turns(access, |transaction| {
                    has_begun.store(true, Relaxed);
                    // The turn goes on until somebody wants the lock, and the next begins at once.
                    while !is_stored.load(Relaxed) && !transaction.contents.lock.is_wanted() {
                        thread::yield_now();
                    }
                    Ok((!is_stored.load(Relaxed)).then_some(0))
                });
                endless.unwrap();
            });
            while !has_begun.load(Relaxed) {
                thread::yield_now();
            }
            store.snapshot("a", &["text"]);
            is_stored.store(true, Relaxed);
        });
        assert!(store.has(b"text"));
    }
}

#[test]
fn a_journal_that_lingers_after_its_commit_is_not_rolled_back() {
    let mut store = Store::new();
    let [dropped, kept] = [1, 2].map(|seed| noise(seed, 200_000));
    store.snapshot("a", &[&dropped]);
    store.snapshot("b", &[&kept]);

    // The link stands for another program that has the journal open.
    let journal = store.contents.dir.contents().with_extension("db-journal");
    let link = journal.with_extension("link");
    let transaction = store.contents.writing().unwrap();
    let delete = "DELETE FROM pieces WHERE hash = ?";
    transaction.execute(delete, [hash(&dropped)]).unwrap();
    fs::hard_link(&journal, &link).unwrap();
    transaction.commit().unwrap();
    fs::write(&journal, fs::read(&link).unwrap()).unwrap();

    assert!(store.has(&kept) && !store.has(&dropped));
}
