//! The commands that change what a user's repository leads to. All but one are for an undo.
//!
//! Each takes git's own locks, and is made in one step or not at all. Each is also left to finish if
//! this process is killed, since a git that is killed with it would leave its lock behind.

use std::fs::File;
use std::io::Seek;
use std::process::Stdio;

use machine::files::{ObjectId, Stash};

use super::graph::Range;
use super::state::STASH;
use super::{Git, failure, input_file};
use crate::files::error::{GitError, GitFault};
use crate::system::platform;

/// What the reflog says of our changes.
const REASON: &str = "pi-freebuff undo";

/// A ref that is to get a new value, if it still has the old one.
pub(in crate::files) struct RefUpdate {
    pub(in crate::files) name: String,
    pub(in crate::files) old: Option<ObjectId>,
    pub(in crate::files) new: ObjectId,
}

/// A path of the index, with the mode and the blob that it is to have.
pub(in crate::files) type IndexUpdate = (String, (String, ObjectId));

impl Git {
    /// Writes the objects of a range into `pack`. git inflates or checks each, so it refuses one
    /// that is damaged.
    pub(in crate::files) fn pack(&self, range: &Range<'_>, pack: &File) -> Result<(), GitError> {
        self.pack_with(&[], &range.lines(), pack)
    }

    /// The same for all that the repository leads to, less what the commits `not` do.
    pub(in crate::files) fn pack_all_but(
        &self,
        not: Vec<&ObjectId>,
        pack: &File,
    ) -> Result<(), GitError> {
        // git would take the files of the index, even those that one of the commits has.
        let lines = not.iter().map(|id| format!("^{id}\n^{id}^{{tree}}\n"));
        let all = ["--all", "--reflog", "--indexed-objects"];
        self.pack_with(&all, &String::from_iter(lines), pack)
    }

    fn pack_with(&self, more: &[&str], revisions: &str, pack: &File) -> Result<(), GitError> {
        let args = [
            "--revs",
            "--stdout",
            "--quiet",
            "--exclude-promisor-objects",
        ];
        let mut command = self.command("pack-objects", &[&args, more].concat());
        let mut run = || {
            command.stdin(input_file(revisions.as_bytes())?);
            let status = command.stdout(pack.try_clone()?).status()?;
            super::check(status)?;
            Ok::<_, GitFault>((&*pack).rewind()?)
        };
        run().map_err(|fault| failure("pack-objects", fault))
    }

    /// Writes the index of the pack at `path` beside it, and gives the pack's checksum.
    pub(in crate::files) fn index_pack(&self, path: &str) -> Result<String, GitError> {
        let checksum = self.query("index-pack", &[path])?;
        checksum.ok_or_else(|| failure("index-pack", GitFault::Output))
    }

    /// git works out each object's name from its bytes, so a wrong one can't take a right one's place.
    pub(in crate::files) fn add_objects(&self, pack: &File) -> Result<(), GitError> {
        let pack = pack.try_clone().and_then(|mut pack| {
            pack.rewind()?;
            Ok(pack)
        });
        self.write_from("index-pack", &["--stdin"], pack)
    }

    /// Whether the repository has all objects of a range.
    pub(in crate::files) fn has_all(&self, range: &Range<'_>) -> Result<bool, GitError> {
        let args = [
            "--quiet",
            "--objects",
            "--exclude-promisor-objects",
            "--stdin",
        ];
        self.succeeds("rev-list", &args, range.lines())
    }

    pub(in crate::files) fn update_refs(&self, updates: &[RefUpdate]) -> Result<(), GitError> {
        let line = |RefUpdate { name, old, new }: &RefUpdate| match old {
            Some(old) => format!("update {name} {new} {old}\n"),
            None => format!("create {name} {new}\n"),
        };
        let lines: String = updates.iter().map(line).collect();
        let args = ["--no-deref", "-m", REASON, "--stdin"];
        self.write("update-ref", &args, &lines)
    }

    /// Fails if the branch is there by now.
    pub(crate) fn create_branch(&self, name: &str, tip: &ObjectId) -> Result<(), GitError> {
        let args = ["--no-deref", "-m", "pi-freebuff apply", "--stdin"];
        self.write(
            "update-ref",
            &args,
            &format!("create refs/heads/{name} {tip}\n"),
        )
    }

    /// Puts an entry on top of the stash.
    pub(in crate::files) fn push_stash(&self, stash: &Stash) -> Result<(), GitError> {
        // git refuses an empty message.
        let message = stash
            .message
            .as_deref()
            .filter(|message| !message.is_empty());
        let message = message.unwrap_or(REASON);
        let args = ["--create-reflog", "-m", message, STASH, &stash.commit.0];
        self.write("update-ref", &args, "")
    }

    /// Removes the stash's ref, if it is still at `newest`.
    pub(in crate::files) fn clear_stash(&self, newest: &ObjectId) -> Result<(), GitError> {
        self.write("update-ref", &["-d", STASH, &newest.0], "")
    }

    /// Takes out the entry that has so many `above` it.
    pub(in crate::files) fn drop_stash(&self, above: usize) -> Result<(), GitError> {
        let entry = format!("{STASH}@{{{above}}}");
        self.write("reflog", &["delete", "--rewrite", &entry], "")
    }

    pub(in crate::files) fn update_index(&self, updates: &[IndexUpdate]) -> Result<(), GitError> {
        let record = |(path, (mode, blob)): &IndexUpdate| format!("{mode} {blob}\t{path}\0");
        let records: String = updates.iter().map(record).collect();
        self.write("update-index", &["-z", "--index-info"], &records)
    }

    /// Makes a branch with no other history, and a commit on it for each of these files.
    pub(in crate::files) fn commit_files(
        &self,
        branch: &str,
        files: &[IndexUpdate],
    ) -> Result<(), GitError> {
        const MESSAGE: &str = "Keep a file as it was staged";

        let mut stream = String::new();
        for (path, (mode, blob)) in files {
            let path = path
                .replace('\\', r"\\")
                .replace('"', "\\\"")
                .replace('\n', r"\n");
            stream += &format!(
                "commit {branch}\ncommitter pi-freebuff <> now\ndata <<END\n{MESSAGE}\nEND\n\
                 M {mode} {blob} \"{path}\"\n"
            );
        }
        self.write("fast-import", &["--quiet", "--date-format=now"], &stream)
    }

    fn write(&self, subcommand: &'static str, args: &[&str], input: &str) -> Result<(), GitError> {
        self.write_from(subcommand, args, input_file(input.as_bytes()))
    }

    fn write_from(
        &self,
        subcommand: &'static str,
        args: &[&str],
        input: std::io::Result<File>,
    ) -> Result<(), GitError> {
        let mut command = self.command(subcommand, args);
        let run = || {
            command.stdin(input?).stdout(Stdio::null());
            super::check(platform::spawn_to_finish(&mut command)?.wait()?)
        };
        run().map_err(|fault| failure(subcommand, fault))
    }
}
