//! The commits and the ref of a new branch.

use bstr::ByteSlice;
use machine::files::ObjectId;

use super::{Git, Range, failure, records};
use crate::files::error::{GitError, GitFault};
use crate::files::{TreePath, TreePathBuf};

/// A commit that is to be made again.
pub(crate) struct Authored {
    pub(crate) id: ObjectId,
    pub(crate) parents: Vec<ObjectId>,
    /// Its author's name, address and time.
    author: [String; 3],
    pub(crate) message: String,
    /// Where it differs from its first parent.
    pub(crate) paths: Vec<TreePathBuf>,
}

/// Why a branch can't have a name. The text follows the name.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub(crate) enum BadName {
    #[strum(to_string = "is not a name that git allows for a branch")]
    Invalid,
    #[strum(to_string = "is taken, or a branch has it as a folder. Choose another name")]
    Taken,
}

impl Git {
    pub(crate) fn check_new_branch(&self, name: &str) -> Result<Option<BadName>, GitError> {
        let is_special =
            name.starts_with('-') || ["HEAD", "@"].contains(&name) || name.contains('\0');
        if is_special || !self.succeeds("check-ref-format", &[&format!("refs/heads/{name}")], "")? {
            return Ok(Some(BadName::Invalid));
        }
        let refs = self.refs()?;
        // Where case makes no difference, two such branches would share a file.
        let as_folder = |name: &str| name.to_lowercase() + "/";
        let is_in_the_way = |other: &String| {
            let (other, name) = (as_folder(other), as_folder(name));
            other.starts_with(&name) || name.starts_with(&other)
        };
        let mut taken = refs.branches.keys().chain(&refs.head.branch);
        Ok(taken.any(is_in_the_way).then_some(BadName::Taken))
    }

    /// Whether git knows in whose name to commit.
    pub(crate) fn has_identity(&self) -> Result<bool, GitError> {
        Ok(self.succeeds("var", &["GIT_AUTHOR_IDENT"], "")?
            && self.succeeds("var", &["GIT_COMMITTER_IDENT"], "")?)
    }

    /// The commits in a range that no remote has, each after its parents.
    pub(crate) fn unpushed(&self, range: &Range<'_>) -> Result<Vec<Authored>, GitError> {
        let format = "--format=%x00%P%x00%an%x00%ae%x00%ad%x00%B%x00";
        let order = [
            "--topo-order",
            "--reverse",
            "--date=raw",
            "--encoding=UTF-8",
        ];
        let args = [&order[..], &[format, "--stdin", "--not", "--remotes"]].concat();
        let listed = self.feed("rev-list", &args, range.lines())?;
        let listed = listed.to_str_lossy();
        let fields = Vec::from_iter(listed.split('\0'));

        let mut commits = Vec::new();
        for [heading, parents, name, address, time, message] in fields.as_chunks().0 {
            let id = heading.trim().strip_prefix("commit ");
            let id = id.ok_or_else(|| failure("rev-list", GitFault::Output))?;
            let parents = Vec::from_iter(parents.split_whitespace());
            let mut args = vec!["-r", "--root", "--no-commit-id", "--name-only", "-z"];
            args.extend(parents.first().into_iter().chain([&id]));
            let changed = self.run("diff-tree", &args)?;
            commits.push(Authored {
                id: ObjectId(id.to_owned()),
                parents: parents.iter().map(|&id| ObjectId(id.to_owned())).collect(),
                author: [name, address, time].map(|&field| field.to_owned()),
                message: (*message).to_owned(),
                paths: (records(&changed).map(|path| TreePath::from_bytes(path).to_owned()))
                    .collect(),
            });
        }
        Ok(commits)
    }

    pub(crate) fn tree_of(&self, commit: &ObjectId) -> Result<ObjectId, GitError> {
        self.object("rev-parse", &[&format!("{commit}^{{tree}}")], "")
    }

    /// Adds a commit of the user's, which has the author of its `model` if there is one.
    pub(crate) fn commit(
        &self,
        tree: &ObjectId,
        parents: &[ObjectId],
        message: &str,
        model: Option<&Authored>,
    ) -> Result<ObjectId, GitError> {
        let mut git = self.clone();
        let names = ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE"];
        for (name, value) in model
            .iter()
            .flat_map(|model| names.iter().zip(&model.author))
        {
            git.environment = git.environment.with(name, value);
        }
        let mut args = vec![&*tree.0];
        args.extend(parents.iter().flat_map(|parent| ["-p", &parent.0]));
        git.object("commit-tree", &args, message)
    }

    /// Fetches from `source` those of the `commits` that this repository lacks, with their history.
    pub(crate) fn fetch_missing(
        &self,
        source: &Self,
        commits: Vec<&ObjectId>,
    ) -> Result<(), GitError> {
        let present = self.present(commits.iter().copied())?;
        let from = Vec::from_iter(commits.into_iter().filter(|id| !present.contains(id)));
        if from.is_empty() {
            return Ok(());
        }
        let shared = source.present(self.state()?.tips())?;
        let not = shared.iter().collect();
        let pack = tempfile::tempfile().map_err(|error| failure("pack-objects", error))?;
        source.pack(&Range { from, not }, &pack)?;
        self.add_objects(&pack)
    }

    /// For a command that prints an object's name.
    pub(super) fn object(
        &self,
        subcommand: &'static str,
        args: &[&str],
        input: &str,
    ) -> Result<ObjectId, GitError> {
        let name = self.feed(subcommand, args, input)?;
        Ok(ObjectId(name.trim_ascii().to_str_lossy().into_owned()))
    }
}
