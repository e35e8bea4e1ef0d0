//! Which files a program has made, so that a reviewer can pass over them.

use std::collections::BTreeSet;
use std::path::Path;

use bstr::ByteSlice;
use machine::files::{has_generated_name, is_generated_mark};

use super::FileDiff;
use crate::files::{Error, Git, Node, Transaction, TreePathBuf, lines};
use crate::system::Environment;
use crate::trace::OrTrace;

/// How far into a file its mark is looked for.
const MARK_WITHIN: usize = 1024;
/// A text whose lines have more bytes than this on average is minified.
const MINIFIED_LINE: usize = 1000;

/// The signs of one project's generated files. No sign counts for a file that the agent has written
/// with a file tool, since it may have put the sign there too.
pub(super) struct Generated {
    /// What `.gitattributes` calls `linguist-generated`.
    declared: BTreeSet<TreePathBuf>,
}

impl Generated {
    pub(super) fn among<'a>(
        files: impl Iterator<Item = &'a FileDiff>,
        target: &Path,
        environment: &Environment,
    ) -> Self {
        let declared = Git::at(target, environment).and_then(|git| {
            git.with_attribute("linguist-generated", files.map(|file| &*file.path))
                .or_trace("ask which files are generated")
        });
        let declared = declared.unwrap_or_default();
        Self { declared }
    }

    pub(super) fn by_path(&self, file: &FileDiff) -> bool {
        !file.is_written_by_tool
            && (has_generated_name(&file.change.path) || self.declared.contains(&file.path))
    }

    pub(super) fn by_text(transaction: &Transaction<'_>, file: &FileDiff) -> Result<bool, Error> {
        let Some(sides) = file.sides.filter(|_| !file.is_written_by_tool) else {
            return Ok(false);
        };
        // A file that was there before is judged as it was then.
        let content = sides.without.or(sides.with).and_then(Node::content);
        let text = lines::text(transaction, content)?.unwrap_or_default();
        let start = text[..text.len().min(MARK_WITHIN)].to_str_lossy();
        Ok(start.lines().any(is_generated_mark)
            || text.len() > MINIFIED_LINE * text.lines().count())
    }
}
