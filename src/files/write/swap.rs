//! Changes one file in the Target, unless it was saved after the plan read it.
//!
//! The file is compared with what the plan saw just before it is moved. A save could still come
//! between the two, so the file that comes out is compared again, and goes back if it differs.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::files::{Content, Node};
use crate::system::platform;

/// The change of one file or link. Each step says whether it was made.
pub(super) struct Swap {
    pub(super) place: PathBuf,
    /// What the plan saw there.
    pub(super) seen: Option<Node>,
    pub(super) wanted: Option<Node>,
    /// Where the wanted file waits.
    pub(super) draft: PathBuf,
    /// Where a file goes that is taken out.
    pub(super) aside: PathBuf,
}

impl Swap {
    /// Changes a file that goes with no other.
    pub(super) fn run(&self) -> io::Result<bool> {
        match node_at(&self.place)? {
            now if now == self.wanted => Ok(true),
            now if now == self.seen => self.change(),
            _ => Ok(false),
        }
    }

    /// Changes a database. No side file is ever beside a database of another time, not even after
    /// a kill.
    pub(super) fn run_with_side_files(&self, sides: &[Self]) -> io::Result<bool> {
        for file in sides.iter().chain([self]) {
            if node_at(&file.place)? != file.seen {
                return Ok(false);
            }
        }
        let changed = || sides.iter().filter(|side| side.seen != side.wanted);
        let old = || changed().filter(|side| side.seen.is_some());
        let is_replaced = all(old(), Self::take_out).and_then(|is_out| Ok(is_out && self.run()?));
        if !matches!(is_replaced, Ok(true)) {
            for side in old().filter(|side| side.aside.symlink_metadata().is_ok()) {
                move_to_vacant(&side.aside, &side.place)?;
            }
            return is_replaced;
        }
        all(changed().filter(|side| side.wanted.is_some()), Self::put_in)
    }

    fn change(&self) -> io::Result<bool> {
        match (self.seen, self.wanted) {
            (None, _) => self.put_in(),
            (Some(_), Some(_)) => self.replace(),
            (Some(_), None) => {
                let is_out = self.take_out()?;
                if is_out {
                    discard(&self.aside);
                }
                Ok(is_out)
            }
        }
    }

    fn put_in(&self) -> io::Result<bool> {
        move_to_vacant(&self.draft, &self.place)
    }

    fn take_out(&self) -> io::Result<bool> {
        match fs::rename(&self.place, &self.aside) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            moved => moved?,
        }
        let is_as_seen = self.is_as_seen(&self.aside);
        if !is_as_seen {
            move_to_vacant(&self.aside, &self.place)?;
        }
        Ok(is_as_seen)
    }

    fn replace(&self) -> io::Result<bool> {
        match platform::exchange(&self.draft, &self.place) {
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                return platform::replace(&self.draft, &self.place).map(|()| true);
            }
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            exchanged => exchanged?,
        }
        let is_as_seen = self.is_as_seen(&self.draft);
        if is_as_seen {
            discard(&self.draft);
        } else {
            platform::exchange(&self.draft, &self.place)?;
        }
        Ok(is_as_seen)
    }

    fn is_as_seen(&self, path: &Path) -> bool {
        node_at(path).is_ok_and(|node| node == self.seen)
    }
}

/// Makes `step` with each of `swaps`, until one is not made.
fn all<'a>(
    mut swaps: impl Iterator<Item = &'a Swap>,
    step: fn(&Swap) -> io::Result<bool>,
) -> io::Result<bool> {
    swaps.try_fold(true, |so_far, swap| Ok(so_far && step(swap)?))
}

/// Says whether `to` was vacant.
pub(super) fn move_to_vacant(from: &Path, to: &Path) -> io::Result<bool> {
    match platform::rename_new(from, to) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        moved => moved.map(|()| true),
    }
}

fn discard(path: &Path) {
    // One that stays goes with the folder of drafts, once it has been read again.
    let _ = platform::remove(path);
}

/// What is at `path`, as a snapshot would have it. A file that changes meanwhile counts as unread.
pub(super) fn node_at(path: &Path) -> io::Result<Option<Node>> {
    match read_node(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        node => node.map(Some),
    }
}

fn read_node(path: &Path) -> io::Result<Node> {
    let before = path.symlink_metadata()?;
    let mode = platform::mode(&before);
    let unread = Node::UnreadFile { size: before.len() };
    let node = if before.is_symlink() {
        Node::Link {
            text: Content::of(fs::read_link(path)?.as_os_str().as_encoded_bytes()),
            kind: platform::link_kind(path),
        }
    } else if before.is_file() {
        let content = Content::of_reader(platform::open_regular(path)?)?;
        Node::File { content, mode }
    } else {
        unread
    };
    let is_steady = platform::identity(&path.symlink_metadata()?) == platform::identity(&before);
    Ok(if is_steady { node } else { unread })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What the place holds after a save that comes just after the last look at it.
    fn after_late_save(is_new: bool, is_deleted: bool) -> String {
        let scratch = tempfile::tempdir().unwrap();
        let [place, draft, aside] = ["place", "draft", "aside"].map(|n| scratch.path().join(n));
        fs::write(&place, "seen").unwrap();
        fs::write(&draft, "wanted").unwrap();
        let swap = Swap {
            seen: node_at(&place).unwrap().filter(|_| !is_new),
            wanted: node_at(&draft).unwrap().filter(|_| !is_deleted),
            place,
            draft,
            aside,
        };
        fs::write(&swap.place, "saved").unwrap();
        assert!(!swap.change().unwrap());
        fs::read_to_string(&swap.place).unwrap()
    }

    #[test]
    fn a_save_after_the_last_look_survives_a_creation_and_a_deletion() {
        assert_eq!(after_late_save(true, false), "saved");
        assert_eq!(after_late_save(false, true), "saved");
    }

    #[cfg(unix)]
    #[test]
    fn a_save_after_the_last_look_survives_a_replacement() {
        assert_eq!(after_late_save(false, false), "saved");
    }
}
