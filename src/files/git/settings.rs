//! The settings of a private copy's repository. They are the original's, and it can't push.

use std::collections::BTreeSet;
use std::path::Path;

use bstr::ByteSlice;
use machine::files::Head;

use super::{Git, unless_broken};
use crate::files::{GitError, canonical};

/// git asks a helper of this name to push, and says that there is none.
const NO_PUSH: &str = "no-push-from-a-private-copy::";

/// The settings that tie a repository to its place, or whose effect is among the others.
const LEFT_OUT: [&str; 4] = [
    "core.worktree",
    "core.bare",
    "extensions.worktreeconfig",
    "extensions.relativeworktrees",
];
/// A daemon would keep the folder from being removed, and a gc would end the sharing of blocks.
const ADDED: [(&str, &str); 4] = [
    ("core.fsmonitor", "false"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("core.longpaths", "true"),
];

impl Git {
    /// The text of `config` for a copy. There is none if git can't read this repository.
    pub(in crate::files) fn settings_for_copy(&self) -> Result<Option<Vec<u8>>, GitError> {
        let listed = self.run("config", &["--list", "--show-scope", "-z"]);
        let listed = unless_broken(listed)?.unwrap_or_default();
        let listed = listed.to_str_lossy();

        let mut text = String::new();
        let mut remotes = BTreeSet::new();
        let mut is_readable = false;
        let mut records = listed.split('\0');
        while let Some((scope, setting)) = records.next().zip(records.next()) {
            let (key, value) = setting.split_once('\n').unwrap_or((setting, "true"));
            let is_own = matches!(scope, "local" | "worktree");
            is_readable |= is_own;
            let of_remote = key.strip_prefix("remote.");
            match of_remote.and_then(|rest| rest.rsplit_once('.')) {
                Some((remote, "url")) if is_own => {
                    remotes.insert(remote);
                    text += &entry(key, &self.absolute_url(value));
                }
                Some((_, "pushurl")) => {}
                _ if LEFT_OUT.contains(&key) || key.starts_with("include") => {}
                // The user's own settings may choose an identity by the Target's path.
                _ if is_own || key.starts_with("user.") => text += &entry(key, value),
                _ => {}
            }
        }

        text.extend(ADDED.map(|(key, value)| entry(key, value)));
        let push_url = |remote| entry(&format!("remote.{remote}.pushurl"), NO_PUSH);
        text.extend(remotes.into_iter().map(push_url));
        // This one is for a push to a URL, and to a remote that is added later.
        text += &entry(&format!("url.{NO_PUSH}.pushInsteadOf"), "");
        Ok(is_readable.then(|| text.into_bytes()))
    }

    fn absolute_url(&self, url: &str) -> String {
        match Path::new(url).starts_with("..") {
            true => canonical(&self.root.join(url)).display().to_string(),
            false => url.to_owned(),
        }
    }

    pub(in crate::files) fn init(&self) -> Result<(), GitError> {
        self.run("init", &["--quiet", "--template="]).map(drop)
    }

    pub(in crate::files) fn set_head(&self, head: &Head) -> Result<(), GitError> {
        match (&head.branch, &head.commit) {
            (Some(branch), _) => {
                self.run("symbolic-ref", &["HEAD", &format!("refs/heads/{branch}")])
            }
            (None, Some(commit)) => self.run("update-ref", &["--no-deref", "HEAD", commit]),
            (None, None) => Ok(Vec::new()),
        }
        .map(drop)
    }
}

/// One setting with a heading of its own.
fn entry(key: &str, value: &str) -> String {
    let quoted = |text: &str| {
        let escaped = text.replace('\\', r"\\").replace('"', "\\\"");
        format!("\"{}\"", escaped.replace('\n', r"\n"))
    };
    let (heading, name) = key.rsplit_once('.').unwrap_or_default();
    let heading = match heading.split_once('.') {
        Some((section, subsection)) => format!("{section} {}", quoted(subsection)),
        None => heading.to_owned(),
    };
    format!("[{heading}]\n\t{name} = {}\n", quoted(value))
}
