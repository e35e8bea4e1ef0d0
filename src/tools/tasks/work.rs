//! The calls that list the work of Tasks, review it, and keep it or not.

use machine::files::Direction;
use machine::{Code, JobId};
use serde_json::json;
use store::Query;

use super::ApplyArguments;
use crate::Error;
use crate::jobs::target;
use crate::ops::{Ops, Purpose, Selection, Wanted};
use crate::tools::patch::{Page, paths};
use crate::tools::{Call, Message, blocking};
use crate::view::{self, Reader, listing};

/// How many Tasks a list has at the most, and how wide a line of it is.
const MOST_LISTED: usize = 30;
const LIST_WIDTH: usize = 200;

impl Call<'_> {
    pub(super) fn list(&self, is_pending: bool) -> Result<Message, Error> {
        let ops = self.context().open()?;
        let query = Query {
            targets: Some(vec![target::resolve(&self.caller.cwd, &ops.config)?]),
            ..Query::default()
        };
        let mut tasks = match is_pending {
            true => ops.pending_tasks(&query, MOST_LISTED)?,
            false => ops.tasks(Some(&query), MOST_LISTED)?,
        };
        // Another session's Task is its own until it has ended.
        tasks.retain(|task| ops.find_task(Some(task.id().as_str())).is_ok());
        let text = match tasks.as_slice() {
            [] if is_pending => "No Task's work waits in this project.".to_owned(),
            [] => "No Task has run in this project.".to_owned(),
            tasks => {
                listing(tasks, Some(LIST_WIDTH)) + "\nfreebuff_progress gives a Task's result."
            }
        };
        Ok(Message::new(text, json!({"tasks": tasks})))
    }

    pub(super) async fn diff(&self, name: Option<&str>, page: Page) -> Result<Message, Error> {
        let ops = self.context().open()?;
        let job = JobId::Task(ops.find_task(name)?);
        blocking(move || page.read(&ops, &job)).await
    }

    pub(super) async fn undo(
        &self,
        name: Option<&str>,
        arguments: ApplyArguments,
        takes_all: bool,
    ) -> Result<Message, Error> {
        let is_dry_run = arguments.dry_run == Some(true);
        let ops = self.open_to_write("freebuff_undo", is_dry_run)?;
        let selection = Selection::new(ops.find_task(name)?.into(), paths(arguments.paths));
        let wanted = Wanted {
            direction: Direction::Undo,
            takes_all,
            marks_conflicts: false,
            is_dry_run,
        };
        write(ops, selection, wanted).await
    }

    pub(super) async fn apply(
        &self,
        name: Option<&str>,
        arguments: ApplyArguments,
        branch: Option<String>,
        marks_conflicts: bool,
    ) -> Result<Message, Error> {
        let is_dry_run = arguments.dry_run == Some(true);
        let ops = self.open_to_write("freebuff_apply", is_dry_run)?;
        let job = match (name, &branch) {
            (Some(_), _) => ops.find_task(name)?.into(),
            (None, Some(_)) => ops.find_work(None, Purpose::Branch)?,
            (None, None) => ops.find_work(None, Purpose::Apply)?,
        };
        let selection = Selection::new(job, paths(arguments.paths));
        if let Some(name) = branch {
            let branched =
                blocking(move || ops.apply_to_branch(&selection, &name, is_dry_run)).await?;
            return Ok(Message::new(branched.text(Reader::Model), branched));
        }
        let wanted = Wanted {
            direction: Direction::Apply,
            takes_all: false,
            marks_conflicts,
            is_dry_run,
        };
        write(ops, selection, wanted).await
    }

    pub(super) async fn discard(&self, names: &[String]) -> Result<Message, Error> {
        let ops = self.open_to_write("freebuff_discard", false)?;
        if names.is_empty() {
            let why = "taskIds is empty. freebuff_tasks lists the Tasks whose work waits.";
            return Err(Code::UnknownTask.because(why).into());
        }
        let find = |name: &String| ops.find_task(Some(name)).map(JobId::Task);
        let jobs = names.iter().map(find).collect::<Result<Vec<_>, _>>()?;
        let discarded = blocking(move || ops.discard(&jobs)).await?;
        Ok(Message::new(
            view::discarded(&discarded),
            json!({"discarded": discarded}),
        ))
    }

    fn open_to_write(&self, tool: &str, is_dry_run: bool) -> Result<Ops, Error> {
        if !is_dry_run {
            self.caller.permissions.check_editing(tool)?;
        }
        self.context().open()
    }
}

async fn write(ops: Ops, selection: Selection, wanted: Wanted) -> Result<Message, Error> {
    let applied = blocking(move || ops.apply(&selection, &wanted)).await?;
    Ok(Message::new(applied.text(Reader::Model), applied))
}
