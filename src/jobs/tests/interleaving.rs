//! A person's random edits among an agent's tools, commands and background jobs. `INTERLEAVINGS`
//! sets how many cases.
//!
//! Nothing is in step: a snapshot may fall anywhere or be late, and a save may go unreported.

use std::collections::BTreeSet;
use std::fs;

use fastrand::Rng;
use machine::file_call::Effect;
use machine::files::{Input, Reach};
use machine::{Code, Millis};
use rayon::prelude::*;

use super::{Item, Listing, Session, listing, overwrite, replace, seeds, write};
use crate::Error;
use crate::files::tests::Scene;

const FILES: [&str; 6] = ["a", "b", "c", "d/e", "d/f/g", "ignored.txt"];

struct Case {
    session: Session,
    rng: Rng,
    has_person: bool,
    has_background_job: bool,
    /// How many lines have been written. Each has its number, so no two are alike.
    lines: u32,
    /// The file that the model has read in its last step, with its text then.
    read: Option<(&'static str, String)>,
}

impl Case {
    /// A job that has ended, and the files as they were before it.
    fn play(scene: &Scene, seed: u64, has_person: bool) -> (Self, Listing) {
        let mut rng = Rng::with_seed(seed);
        scene.write(".gitignore", "ignored.txt\n");
        for path in FILES.into_iter().filter(|_| rng.u8(..4) > 0) {
            let lines = (0..12).map(|number| format!("old {path} {number}.\n"));
            scene.write(path, lines.collect::<String>());
        }
        let before = listing(&scene.root);
        let mut case = Self {
            session: Session::begin(scene),
            rng,
            has_person,
            has_background_job: false,
            lines: 0,
            read: None,
        };
        for _ in 0..case.rng.usize(1..7) {
            case.step();
        }
        case.pause();
        case.session.end();
        (case, before)
    }

    fn step(&mut self) {
        let read = self.read.take();
        // The model thinks.
        self.session.wait(1000);
        self.pause();
        let mut reach = Reach::Nothing;
        for _ in 0..self.rng.usize(1..4) {
            match self.rng.u8(..12) {
                0 | 1 => {
                    let path = self.path();
                    self.read = self.session.read(path).map(|text| (path, text));
                }
                2..=7 => self.tool(read.clone()),
                8..=10 => {
                    reach = reach.max(Reach::Step);
                    self.command();
                }
                _ => {
                    reach = Reach::Background;
                    self.has_background_job = true;
                }
            }
            self.report();
            self.pause();
        }
        self.session.end_step(reach);
        // The host may be too busy to take the step's snapshot before the next has begun.
        if self.rng.u8(..6) == 0 {
            let record = &mut self.session.observer.record;
            record.skip_to(record.now() + Millis(1500));
            self.session.end_step(Reach::Nothing);
            self.tool(self.read.clone());
            self.session.end_step(Reach::Nothing);
        }
    }

    /// Any time passes, from none to much, in which the others may write.
    fn pause(&mut self) {
        for _ in 0..self.rng.usize(..3) {
            if self.has_person && self.rng.u8(..3) == 0 {
                self.person();
                self.report();
            }
            if self.has_background_job && self.rng.u8(..5) == 0 {
                self.command();
                self.report();
            }
            let millis = self.rng.choice([0, 0, 50, 400, 1500]).unwrap();
            self.session.wait(millis);
        }
    }

    fn report(&mut self) {
        if self.rng.u8(..5) > 0 {
            self.session.observer.record.tell(Input::Saved);
        }
    }

    fn path(&mut self) -> &'static str {
        self.rng.choice(FILES).unwrap()
    }

    fn new_line(&mut self, author: &str) -> String {
        self.lines += 1;
        format!("{author} {}.\n", self.lines)
    }

    fn with_new_line(&mut self, text: &str, author: &str) -> String {
        let line = self.new_line(author);
        let mut lines: Vec<_> = text.split_inclusive('\n').collect();
        lines.insert(self.rng.usize(..=lines.len()), &line);
        lines.concat()
    }

    fn person(&mut self) {
        let path = self.path();
        let text = self.session.read(path).unwrap_or_default();
        let text = self.with_new_line(&text, "person");
        write(&self.session.root.join(path), &text);
    }

    fn tool(&mut self, read: Option<(&'static str, String)>) {
        let path = self.path();
        let text = self.session.read(path).unwrap_or_default();
        let lines: Vec<_> = text.split_inclusive('\n').collect();
        let (path, effect) = match (self.rng.u8(..8), read) {
            // It writes out what it has read, whatever has become of the file since.
            (0..=2, Some((path, text))) => (path, overwrite(&self.with_new_line(&text, "tool"))),
            (3, _) if !lines.is_empty() => (path, Effect::Delete),
            (4.., _) if !lines.is_empty() => {
                let old = self.rng.choice(lines).unwrap();
                (path, replace(old, &self.new_line("tool")))
            }
            _ => (path, overwrite(&self.new_line("tool"))),
        };
        self.session.call(path, effect);
    }

    fn command(&mut self) {
        let path = self.path();
        let other = self.session.root.join(self.rng.choice(FILES).unwrap());
        let place = self.session.root.join(path);
        let text = self.session.read(path).unwrap_or_default();
        match self.rng.u8(..7) {
            0 => drop(fs::remove_file(place)),
            1 => write(&place, ""),
            2 => drop(fs::rename(place, other)),
            3 if other != place => drop(fs::copy(place, other)),
            4 => write(
                &place,
                &text
                    .lines()
                    .map(|line| format!("  {line}\n"))
                    .collect::<String>(),
            ),
            _ => write(&place, &self.with_new_line(&text, "command")),
        }
    }

    /// The person's lines that are anywhere in the Target.
    fn persons_lines(&self) -> BTreeSet<String> {
        let texts = FILES.iter().filter_map(|path| self.session.read(path));
        let all = texts.collect::<String>();
        let lines = all
            .lines()
            .map(str::trim)
            .filter(|line| line.starts_with("person"));
        lines.map(str::to_owned).collect()
    }
}

fn without_ignored(mut listing: Listing) -> Listing {
    listing
        .retain(|path, item| !path.ends_with("ignored.txt") || matches!(item, Item::Folder { .. }));
    listing
}

#[test]
fn an_undo_never_removes_a_line_that_the_person_wrote() {
    let undoes_beside_person = |&seed: &u64| {
        let scene = Scene::new();
        let (mut case, _) = Case::play(&scene, seed, true);
        if case.rng.bool() {
            case.person();
        }
        let files = listing(&scene.root);
        let written = case.persons_lines();
        let undone = match case.session.undo() {
            Ok(undone) => undone,
            Err(Error::Refused(refusal)) if refusal.code == Code::Conflict => {
                assert_eq!(listing(&scene.root), files, "seed {seed}");
                return false;
            }
            Err(error) => panic!("seed {seed}: {error}"),
        };
        let kept = case.persons_lines();
        let removed: Vec<_> = written.difference(&kept).collect();
        assert!(removed.is_empty(), "seed {seed}: {removed:?}");
        case.session.assert_replays();
        !written.is_empty() && !undone.files.is_empty()
    };

    // An undo that never wrote would pass too.
    let seeds = seeds("INTERLEAVINGS");
    let telling = seeds
        .clone()
        .into_par_iter()
        .filter(undoes_beside_person)
        .count();
    println!(
        "{telling} of {} undos wrote beside the person's lines",
        seeds.end
    );
    assert!(telling as u64 > seeds.end / 5, "{telling}");
}

#[test]
fn with_no_person_an_undo_of_all_gives_the_first_tree_and_an_apply_the_last() {
    seeds("INTERLEAVINGS").into_par_iter().for_each(|seed| {
        let scene = Scene::new();
        let (case, before) = Case::play(&scene, seed, false);
        let session = &case.session;
        let after = listing(&scene.root);
        let check = |result: Result<_, Error>| {
            drop(result.unwrap_or_else(|error| panic!("seed {seed}: {error}")))
        };

        // What a first undo has taken must not stand in the way of the rest.
        if seed % 2 == 0 {
            check(session.undo());
        }
        check(session.undo_all());
        assert_eq!(
            without_ignored(listing(&scene.root)),
            without_ignored(before),
            "seed {seed}"
        );
        check(session.apply());
        assert_eq!(listing(&scene.root), after, "seed {seed}");
        session.assert_replays();
    });
}
