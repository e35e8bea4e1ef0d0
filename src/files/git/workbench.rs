//! Reads and builds commits with an index and a working tree of our own, so that the user's stay as
//! they are. git itself converts each file, with its filters and its line endings.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Write;
use std::path::PathBuf;

use bstr::ByteSlice;
use machine::Spelling;
use machine::files::ObjectId;
use tempfile::TempDir;

use super::{Folders, Git, failure, records};
use crate::files::error::GitFault;
use crate::files::{Error, Node, Result, Transaction, TreePath, TreePathBuf};
use crate::system::Environment;

const FILE: &str = "100644";
const PROGRAM: &str = "100755";
const LINK: &str = "120000";

/// With these, every entry is a plain file in the working tree, and keeps the mode that the index has.
const SETTINGS: [(&str, &str); 7] = [
    ("core.symlinks", "false"),
    ("core.fileMode", "false"),
    ("core.safecrlf", "false"),
    ("core.splitIndex", "false"),
    ("core.sparseCheckout", "false"),
    ("core.ignoreStat", "false"),
    ("core.longpaths", "true"),
];

/// Some files, each as it is to be. None stands for one that is not there.
pub(crate) type Files = BTreeMap<TreePathBuf, Option<Node>>;

/// An index and a working tree for one repository.
pub(crate) struct Workbench {
    git: Git,
    folder: TempDir,
    spelling: Spelling,
}

impl Workbench {
    /// It is in the plugin directory, since a file is not encrypted there.
    pub(crate) fn new(repository: &Git, transaction: &Transaction<'_>) -> Result<Self> {
        let dir = &transaction.dir().0;
        let failed = |error| Error::storage(dir, error);
        let folder = TempDir::with_prefix_in("branch-", dir).map_err(failed)?;
        let git_dir = Folders::of(&repository.root).map_err(failed)?.own;
        let mut git = repository.clone();
        git.root = folder.path().join("tree");
        git.own_variables = vec![
            ("GIT_DIR", dunce::simplified(&git_dir).to_owned()),
            ("GIT_WORK_TREE", git.root.clone()),
            ("GIT_INDEX_FILE", folder.path().join("index")),
        ];
        git.environment = with_settings(git.environment, SETTINGS);
        Ok(Self {
            git,
            folder,
            spelling: repository.spelling()?,
        })
    }

    /// The files at `paths` in a commit, as a checkout gives them.
    pub(crate) fn read<'a>(
        &self,
        transaction: &Transaction<'_>,
        commit: Option<&ObjectId>,
        paths: impl IntoIterator<Item = &'a TreePath>,
    ) -> Result<Files> {
        let entries = self.start_from(commit)?;
        let mut files: Files = paths
            .into_iter()
            .map(|path| (path.to_owned(), None))
            .collect();
        let file_at = |path: &TreePathBuf| {
            let name = self.name_in_git(path, &entries, &files);
            let mode = entries.get(&name)?.mode.as_str();
            [FILE, PROGRAM, LINK]
                .contains(&mode)
                .then(|| (path.clone(), name, mode))
        };
        let present = Vec::from_iter(files.keys().filter_map(file_at));
        let input = ended(present.iter().map(|(_, name, _)| name.as_bytes()));
        self.git
            .feed("checkout-index", &["--force", "-z", "--stdin"], input)?;

        for (path, name, mode) in present {
            let place = self.place_of(&name);
            let bytes = fs::read(&place).map_err(|error| Error::storage(&place, error))?;
            let content = transaction.remember(bytes);
            let node = match mode {
                LINK => Node::Link {
                    text: content,
                    kind: 0,
                },
                PROGRAM => Node::File {
                    content,
                    mode: 0o755,
                },
                _ => Node::File {
                    content,
                    mode: 0o644,
                },
            };
            files.insert(path, Some(node));
        }
        Ok(files)
    }

    /// Adds the tree of `parent` with these `files` to the repository.
    pub(crate) fn write_tree(
        &self,
        transaction: &Transaction<'_>,
        parent: Option<&ObjectId>,
        files: &Files,
    ) -> Result<ObjectId> {
        let entries = self.start_from(parent)?;
        let empty = self.git.object("hash-object", &["-w", "--stdin"], "")?;
        // The modes go in first. An entry keeps its blob for now, which tells git its line endings.
        let mut modes = Vec::new();
        let mut written = Vec::new();
        for (path, node) in files {
            let path = self.name_in_git(path, &entries, files);
            let blob = entries.get(&path).map_or(&empty, |entry| &entry.blob);
            let mode = match node {
                Some(Node::Link { .. }) => LINK,
                Some(Node::File { mode, .. }) if mode & 0o100 != 0 => PROGRAM,
                Some(_) => FILE,
                None => "0",
            };
            modes.push([format!("{mode} {blob}\t").as_bytes(), path.as_bytes()].concat());
            if let Some(content) = node.and_then(Node::content) {
                let place = self.place_of(&path);
                let failed = |error| Error::storage(&place, error);
                fs::create_dir_all(self.place_of(path.parent())).map_err(failed)?;
                let mut file = fs::File::create(&place).map_err(failed)?;
                transaction.stream(content, |piece| file.write_all(piece).map_err(failed))?;
                written.push(path.as_bytes().to_vec());
            }
        }
        let args = ["--add", "--replace", "-z", "--index-info"];
        self.git.feed("update-index", &args, ended(modes))?;
        (self.with_required_filters()?).feed("update-index", &["-z", "--stdin"], ended(written))?;
        Ok(self.git.object("write-tree", &["--missing-ok"], "")?)
    }

    /// The name that `git add` would give one of `files`. git precomposes what it reads from a
    /// folder, but not what it reads from us. A rename to the other form is kept as a rename.
    fn name_in_git(
        &self,
        path: &TreePath,
        entries: &BTreeMap<TreePathBuf, Staged>,
        files: &Files,
    ) -> TreePathBuf {
        let composed = self.spelling.composed(path.as_bytes());
        let composed = TreePath::from_bytes(&composed);
        if entries.contains_key(path) || files.contains_key(composed) {
            path.to_owned()
        } else {
            composed.to_owned()
        }
    }

    /// Empties the working tree, and fills the index from a commit.
    fn start_from(&self, commit: Option<&ObjectId>) -> Result<BTreeMap<TreePathBuf, Staged>> {
        let tree = &self.git.root;
        let emptied = crate::files::remove_folder(tree).and_then(|()| fs::create_dir(tree));
        emptied.map_err(|error| Error::storage(self.folder.path(), error))?;
        self.git
            .run("read-tree", &[commit.map_or("--empty", |commit| &commit.0)])?;
        let listed = self.git.run("ls-files", &["--stage", "-z"])?;
        let entries = records(&listed).map(Staged::parse).collect::<Option<_>>();
        Ok(entries.ok_or_else(|| failure("ls-files", GitFault::Output))?)
    }

    /// git would pass over a filter that fails, and so commit a secret unencrypted.
    fn with_required_filters(&self) -> Result<Git> {
        let args = [
            "--name-only",
            "-z",
            "--get-regexp",
            r"^filter\..*\.(clean|process)$",
        ];
        let keys = self.git.run_or_not_found("config", &args)?;
        let filters = records(&keys).filter_map(|key| key.rsplit_once_str("."));
        let keys: BTreeSet<_> = filters
            .map(|(filter, _)| format!("{}.required", filter.as_bstr()))
            .collect();
        let mut git = self.git.clone();
        git.environment = with_settings(git.environment, keys.iter().map(|key| (&**key, "true")));
        Ok(git)
    }

    fn place_of(&self, path: &TreePath) -> PathBuf {
        path.under(&crate::system::platform::literal(&self.git.root))
    }
}

/// An entry of the index.
struct Staged {
    mode: String,
    blob: ObjectId,
}

impl Staged {
    fn parse(record: &[u8]) -> Option<(TreePathBuf, Self)> {
        let (fields, path) = record.split_once_str("\t")?;
        let mut fields = fields.to_str().ok()?.split(' ').map(str::to_owned);
        let entry = Self {
            mode: fields.next()?,
            blob: ObjectId(fields.next()?),
        };
        Some((TreePath::from_bytes(path).to_owned(), entry))
    }
}

/// A file or a link with only as much of its mode as git keeps.
pub(crate) fn as_in_git(node: Option<Node>) -> Option<Node> {
    node.map(|node| match node {
        Node::File { content, mode } if mode & 0o100 != 0 => Node::File {
            content,
            mode: 0o755,
        },
        Node::File { content, .. } => Node::File {
            content,
            mode: 0o644,
        },
        Node::Link { text, .. } => Node::Link { text, kind: 0 },
        other => other,
    })
}

/// These come after those that the variables already have.
fn with_settings<'a>(
    mut environment: Environment,
    settings: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Environment {
    for (key, value) in settings {
        let count = environment
            .get("GIT_CONFIG_COUNT")
            .and_then(|count| count.to_str()?.parse().ok());
        let index: usize = count.unwrap_or(0);
        environment = environment
            .with(format!("GIT_CONFIG_KEY_{index}"), key)
            .with(format!("GIT_CONFIG_VALUE_{index}"), value)
            .with("GIT_CONFIG_COUNT", (index + 1).to_string());
    }
    environment
}

/// The input of a command that is given `-z`.
fn ended(records: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<u8> {
    let ended = records
        .into_iter()
        .map(|record| [record.as_ref(), b"\0"].concat());
    ended.flatten().collect()
}
