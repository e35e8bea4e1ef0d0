//! What a job did to the repositories, and the way back.

mod copy;
mod head;
mod undo;

use machine::files::{GitEdit, GitRun};

pub(super) use self::copy::report_in_copy;
pub(super) use self::head::{commands_to_check_out, head_move};
pub(super) use self::undo::{candidates, known_paths, undo, unsure};
use crate::files::{Error, Node, Transaction, Tree, TreePath};

/// A hook or a file of settings before a run of edits to it and after, unless they are the same.
pub(super) fn settings_sides(
    transaction: &Transaction<'_>,
    run: &GitRun<'_>,
) -> Result<Option<[Option<Node>; 2]>, Error> {
    let GitEdit::Settings { file, .. } = &run.edit else {
        return Ok(None);
    };
    let trees = Tree::load_unshared(transaction, &run.before.snapshot, &run.after.snapshot)?;
    let [before, after] = <[Tree; 2]>::from(trees).map(|tree| tree.held(TreePath::new(file)));
    Ok((before != after).then_some([before, after]))
}
