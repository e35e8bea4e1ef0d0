//! Finds all that a whole snapshot covers. That is one walk, and more if it runs into a limit.

use std::fs;
use std::io::ErrorKind;
use std::time::SystemTime;

use rayon::prelude::*;

use super::budget::{Choice, Memo, Survey};
use super::focus::Focus;
use super::found::Found;
use super::tree::Tree;
use super::walk::{Walk, Walked};
use super::{Snapshotter, check_wanted};
use crate::files::{Error, Result};
use crate::trace::OrTrace;

impl Snapshotter {
    /// The paths in order. A `focus` counts only if a snapshot is followed.
    pub(super) fn find_all(&mut self, focus: Option<&dyn Focus>) -> Result<Vec<Found>> {
        if self.followed.is_empty() {
            self.outgrown.clear();
        }
        let found = match self.choice() {
            Some(choice) => self.find_as_chosen(choice, focus)?,
            None => self.find_and_choose()?,
        };
        found.ok_or_else(|| Error::TooLarge {
            target: dunce::simplified(&self.root).to_owned(),
            most_entries: self.limits.entries,
            most_bytes: self.limits.bytes,
        })
    }

    /// The ignored folders that the next snapshot goes into, unless it is the one to choose them.
    pub(super) fn choice(&self) -> Option<Choice> {
        let mut choice = match self.followed.first() {
            Some(first) => Choice::of(first, self.limits.ignored),
            None if self.holds_ignored_folders => return None,
            None => Choice::of(&Tree::default(), self.limits.ignored),
        };
        choice.begin_walk(&self.outgrown);
        Some(choice)
    }

    fn find_and_choose(&mut self) -> Result<Option<Vec<Found>>> {
        let Some(Walked { mut found, waiting }) = self.checked(self.walk()?.run())? else {
            return Ok(None);
        };
        let memo = Memo::load(&self.dir, &self.root);
        let survey = Survey {
            root: &self.root,
            memo: &memo,
        };
        let ignored = waiting.iter().map(|folder| folder.path.clone());
        let mut choice = survey.choose(ignored.collect(), self.limits.ignored);

        let Some(rest) = self.walk_in_budget(&mut choice, None, |walk| walk.resume(&waiting))?
        else {
            return Ok(None);
        };
        found.extend(rest);
        // This sort only merges the two runs.
        found.par_sort_by(|a, b| a.path.cmp(&b.path));
        choice.limit_bytes(&mut found);

        if !self.outgrown.is_empty() {
            memo.drop_widths();
        }
        let saved = memo.save(&self.dir, &self.root, choice.past_budget(&found));
        saved.or_trace("note the folders that are past the budget");
        Ok(Some(found))
    }

    fn find_as_chosen(
        &mut self,
        mut choice: Choice,
        focus: Option<&dyn Focus>,
    ) -> Result<Option<Vec<Found>>> {
        let mut found = self.walk_in_budget(&mut choice, focus, |walk| walk.run())?;
        // A job that fills new folders past a limit must not cost the snapshot of all else.
        if found.is_none() && !self.followed.is_empty() {
            // From here on each snapshot is two whole walks, which is too much for each save.
            if let Some(watch) = &self.watch {
                watch.give_up();
            }
            found = self.walk_in_budget(&mut choice, focus, |mut walk| {
                walk.enters_new_folders = false;
                walk.limits.entries *= 2;
                walk.limits.bytes *= 2;
                walk.run()
            })?;
        }
        if let Some(found) = &mut found {
            choice.limit_growth(found, &self.followed, 0);
        }
        Ok(found)
    }

    /// Runs a walk, and again without what is new in an ignored folder that has grown too much.
    fn walk_in_budget(
        &mut self,
        choice: &mut Choice,
        focus: Option<&dyn Focus>,
        run: impl Fn(Walk<'_>) -> Option<Walked>,
    ) -> Result<Option<Vec<Found>>> {
        loop {
            choice.begin_walk(&self.outgrown);
            let walk = Walk {
                choice: Some(choice),
                part: focus,
                ..self.walk()?
            };
            let walked = self.checked(run(walk))?;
            let overgrown = choice.overgrown();
            if overgrown.is_empty() {
                return Ok(walked.map(|walked| walked.found));
            }
            self.outgrown.extend(overgrown);
        }
    }

    /// What a walk has just found, if that can be relied on and is still wanted.
    pub(super) fn checked(&self, walked: Option<Walked>) -> Result<Option<Walked>> {
        self.repositories.check_walk()?;
        check_wanted(&self.is_unwanted)?;
        Ok(walked)
    }

    /// A walk of the whole Target, which begins now.
    pub(super) fn walk(&self) -> Result<Walk<'_>> {
        // A Target that is gone is empty. One that can't be listed must not be taken for that.
        if let Err(error) = fs::read_dir(&self.root)
            && error.kind() != ErrorKind::NotFound
        {
            return Err(Error::Unlistable(error));
        }
        Ok(Walk {
            root: &self.root,
            repositories: &self.repositories,
            earlier: &self.followed,
            choice: None,
            enters_new_folders: true,
            part: None,
            watch: self.watch.as_ref(),
            limits: self.limits,
            begun: SystemTime::now(),
            is_unwanted: &self.is_unwanted,
        })
    }
}
