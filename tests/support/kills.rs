//! Aims a test's kills, and fails the test if they never land where they are meant to.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::process::Child;
use std::time::Duration;

use store::PluginDir;

use super::patiently;

/// How many rounds a test may add, to hit the places that it has missed.
const MOST_EXTRA_ROUNDS: usize = 100;

/// When one round's kill is sent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Aim<Place> {
    /// After a random delay, which finds the moments that nobody has thought of.
    Anywhere,
    /// As soon as the process is seen to be in this place.
    At(Place),
}

/// The rounds of a kill test, and where their kills have landed.
pub(crate) struct Kills<Place> {
    places: Vec<Place>,
    planned: usize,
    begun: usize,
    /// A kill that landed in none of the places counts under `None`.
    landed: BTreeMap<Option<Place>, usize>,
}

impl<Place: Copy + Debug + Ord> Kills<Place> {
    /// For a test of at least `rounds`, which must hit each of `places`.
    pub(crate) fn new(rounds: usize, places: impl IntoIterator<Item = Place>) -> Self {
        Self {
            places: places.into_iter().collect(),
            planned: rounds,
            begun: 0,
            landed: BTreeMap::new(),
        }
    }

    /// The next round's number and aim. Every third of the planned rounds is aimed, at each place
    /// in turn. Any further rounds are aimed at the places that have been missed.
    pub(crate) fn next_round(&mut self) -> Option<(usize, Aim<Place>)> {
        let round = self.begun;
        let missed = self.missed();
        let aim = if round < self.planned {
            match round % 3 {
                0 => Aim::At(self.places[round / 3 % self.places.len()]),
                _ => Aim::Anywhere,
            }
        } else if missed.is_empty() || round >= self.planned + MOST_EXTRA_ROUNDS {
            return None;
        } else {
            Aim::At(missed[round % missed.len()])
        };
        self.begun += 1;
        Some((round, aim))
    }

    /// Counts a kill by what it was seen to interrupt, whatever it was aimed at.
    pub(crate) fn count(&mut self, place: Option<Place>) {
        *self.landed.entry(place).or_default() += 1;
    }

    #[track_caller]
    pub(crate) fn assert_each_place_was_hit(&self) {
        println!("in {} rounds: {:?}", self.begun, self.landed);
        let missed = self.missed();
        assert!(missed.is_empty(), "no kill landed in {missed:?}");
    }

    fn missed(&self) -> Vec<Place> {
        let is_missed = |place: &Place| !self.landed.contains_key(&Some(*place));
        self.places.iter().copied().filter(is_missed).collect()
    }
}

/// Returns once `has_arrived`, or the process has exited. Some places take only a millisecond to
/// pass through, so this looks much more often than [`super::until`].
#[track_caller]
pub(crate) fn track(process: &mut Child, mut has_arrived: impl FnMut() -> bool) {
    let is_over = || (has_arrived() || process.try_wait().unwrap().is_some()).then_some(());
    patiently(Duration::from_micros(100), is_over).expect("the process is stuck");
}

/// The size of the snapshots' journal, which is empty unless a transaction is open or was cut short.
pub(crate) fn journal_size(dir: &PluginDir) -> u64 {
    let journal = dir.contents().with_extension("db-journal");
    journal.metadata().map_or(0, |file| file.len())
}

/// Kills a process that would have succeeded, and says whether it was still running.
pub(crate) fn interrupt(process: &mut Child) -> bool {
    if process.try_wait().unwrap().is_some() {
        return false;
    }
    process.kill().unwrap();
    !process.wait().unwrap().success()
}
