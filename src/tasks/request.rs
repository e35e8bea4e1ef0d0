//! What a caller can ask of a Task, and the checks that come before it is queued.

use std::path::{Path, PathBuf};

use machine::evidence::CheckPlan;
use machine::task::{Start, Task, TaskId};
use machine::text::relocate;
use machine::{Code, Millis, Prompt, Refusal};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use store::{Halt, Log, TaskView};

use super::abandon_orphaned_tasks;
use super::follow_up::{cannot_follow, follow};
use crate::Error;
use crate::config::Config;
use crate::confinement::{self, Access};
use crate::files::canonical;
use crate::files::copy::place;
use crate::freebuff::{Coverage, Freebuff};
use crate::jobs::{Lookup, check, last_writer, target};
use crate::system::person::Who;
use crate::system::recorder::new_id;

/// The options of `pi-freebuff run`, of `/freebuff run` and of `freebuff_run`.
///
/// A person reads each field's comment as its help, and a model reads its description.
#[derive(Clone, Debug, Default, clap::Args, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunOptions {
    /// What freebuff should do, or - to read that from standard input
    #[schemars(description = "The whole Task.")]
    pub prompt: String,

    /// Go on from this earlier Task, so that freebuff remembers it
    #[arg(long, value_name = "TASK")]
    #[serde(default, deserialize_with = "crate::text::blank_as_none")]
    #[schemars(
        description = "The taskId of a Task whose chat this one goes on in, such as to answer or \
                       correct it. It waits for that to end."
    )]
    pub follow_up: Option<String>,

    /// Once freebuff has answered, run this in bash, and exit with 1 if it fails
    #[arg(long, value_name = "COMMAND")]
    #[serde(default, deserialize_with = "crate::text::blank_as_none")]
    #[schemars(
        description = "A bash command that verifies the work, such as the tests. It is \
                              run after the answer, and the result says whether it passed."
    )]
    pub check: Option<String>,

    /// Give up on freebuff after this long, such as 90 or 20m. The wait in the queue doesn't count
    #[arg(long, value_name = "TIME", value_parser = crate::text::parse_limit)]
    #[serde(skip)]
    pub timeout: Option<Millis>,

    /// Work in a private copy, and change nothing here until `apply`
    #[arg(long, value_name = "BOOL", num_args = 0..=1)]
    #[arg(require_equals = true, default_missing_value = "true")]
    #[schemars(
        description = "Work in a private copy, so that these files can be edited meanwhile. \
                       Nothing changes here until freebuff_apply."
    )]
    pub isolate: Option<bool>,

    /// Run this in bash in the new copy first, such as to install dependencies. It implies --isolate
    #[arg(long, value_name = "COMMAND")]
    #[serde(default, deserialize_with = "crate::text::blank_as_none")]
    #[schemars(description = "A bash command that prepares the copy. Seldom needed.")]
    pub setup: Option<String>,

    /// Only ask a question: nothing in the project can change
    #[arg(long, value_name = "BOOL", num_args = 0..=1)]
    #[arg(require_equals = true, default_missing_value = "true")]
    #[schemars(description = "Only ask a question: no file here can change. Works in plan mode.")]
    pub read_only: Option<bool>,

    /// Return once the Task is queued or has begun, and leave it running in the background
    #[arg(long, value_name = "BOOL", num_args = 0..=1)]
    #[arg(require_equals = true, default_missing_value = "true")]
    #[schemars(description = "Keep running after this session has closed.")]
    pub detach: Option<bool>,
}

impl From<&str> for RunOptions {
    fn from(prompt: &str) -> Self {
        Self {
            prompt: prompt.to_owned(),
            ..Self::default()
        }
    }
}

/// What a caller wants done, and who that caller is.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// What it has asked for.
    pub options: RunOptions,
    /// The folder that it is in.
    pub directory: PathBuf,
    /// Who it is.
    pub who: Who,
}

/// A Task that nothing can refuse any more, and that is not in the queue yet.
#[derive(Serialize, Deserialize)]
pub(crate) struct NewTask {
    pub(crate) start: Start,
    pub(super) warning: Option<String>,
}

impl Request {
    /// Refuses whatever can be refused before anything is started.
    pub(crate) fn check(self, config: &Config) -> Result<(NewTask, Log), Error> {
        let mut prompt = Prompt::new(&self.options.prompt)?;
        let target = target::resolve(&self.directory, config)?;
        let directory = canonical(&self.directory);
        let config = &config.for_project(&target, &directory);
        let log = crate::log::open(&config.plugin_dir)?;
        abandon_orphaned_tasks(&log)?;
        check_halt(&log)?;

        let id = new_id::<Task>(&log, "")?;
        let earlier = self.earlier_task(&log)?;
        let follow_up = (earlier.as_ref())
            .map(|earlier| follow(earlier, &target))
            .transpose()?;
        let was_read_only = earlier.as_ref().is_some_and(|earlier| earlier.read_only);
        let read_only = self.options.read_only.unwrap_or(was_read_only);
        let job = id.clone().into();
        // freebuff finds a chat by the name of its folder, which a copy beside the Target can't keep.
        let chats_folder = earlier.as_ref().map(|earlier| earlier.root().to_owned());
        let own_copy = || match chats_folder.as_ref().or(read_only.then_some(&target)) {
            Some(folder) => place::named_as(log.dir(), &job, folder),
            None => place::choose(log.dir(), &job, &target),
        };
        let writer = earlier
            .as_ref()
            .map(|earlier| last_writer(&log, &earlier.id));
        let writer = writer.transpose()?.flatten();
        let commands = Commands {
            config,
            target: &target,
            directory: &directory,
            read_only,
        };
        let inherited = writer.as_ref().and_then(|writer| writer.check.as_ref());
        let check = commands.plan(&self.options.check, inherited, &config.check)?;
        let inherited_setup = writer.as_ref().and_then(|writer| writer.setup.clone());
        let copy = if !read_only {
            self.copy_to_work_in(writer, own_copy, config)?
        } else if is_asked_in_copy(writer, &target, config) {
            // The model remembers the paths of the copy that it was last asked in.
            let question = earlier.filter(|earlier| earlier.read_only);
            question
                .and_then(|question| question.copy)
                .or_else(|| Some(own_copy()))
        } else {
            None
        };
        let mut setup = None;
        if let Some(copy) = &copy {
            setup = commands.plan(&self.options.setup, inherited_setup.as_ref(), &config.setup)?;
            config.isolates(Some(true), false)?;
            // A path into the Target would lead freebuff out of its copy.
            prompt = Prompt::new(&relocate(prompt.as_str(), &target, copy))?;
        }

        let access = match &copy {
            Some(copy) => Access::Copy(copy),
            None if read_only => Access::Read,
            None => Access::Write,
        };
        let mut start = Start {
            writable: confinement::writable(config, &target, access),
            folder: target::folder_in(&target, &directory),
            check,
            setup,
            copy,
            read_only,
            follow_up,
            session: self.who.session().map(str::to_owned),
            by_person: matches!(self.who, Who::PersonAt(_)),
            ..plain_start(id, prompt, target, config)
        };
        if let Some(timeout) = self.options.timeout {
            start.policy.watchdog.deadline_ms = timeout;
        }
        start.policy.snapshots &= !read_only;
        start.policy.own_key = Freebuff::of(config).uses_own_key();
        let warning = Coverage::of(config, &log)?.warning();
        Ok((NewTask { start, warning }, log))
    }

    /// A follow-up works where the `writer` before it did.
    fn copy_to_work_in(
        &self,
        writer: Option<TaskView>,
        own_copy: impl FnOnce() -> PathBuf,
        config: &Config,
    ) -> Result<Option<PathBuf>, Refusal> {
        let RunOptions { isolate, setup, .. } = &self.options;
        let has_setup = setup.as_ref().is_some_and(|setup| !setup.trim().is_empty());
        match writer {
            Some(writer) if (*isolate == Some(true) || has_setup) && writer.copy.is_none() => {
                Err(cannot_follow(&writer.id, "was not isolated"))
            }
            Some(writer) => Ok(writer.copy),
            None => Ok(config.isolates(*isolate, has_setup)?.then(own_copy)),
        }
    }

    fn earlier_task(&self, log: &Log) -> Result<Option<TaskView>, Error> {
        let Some(name) = &self.options.follow_up else {
            return Ok(None);
        };
        let session = self.who.agent();
        let directory = &self.directory;
        let id = Lookup {
            log,
            session,
            directory,
        }
        .task(name)?;
        let earlier = log.view(&id)?;
        Ok(Some(earlier.ok_or_else(|| cannot_follow(&id, "is gone"))?))
    }
}

/// What decides a Task's check and its setup.
struct Commands<'a> {
    config: &'a Config,
    target: &'a Path,
    /// The caller's folder.
    directory: &'a Path,
    read_only: bool,
}

impl Commands<'_> {
    /// The one that is `given`, or else that of the Task before it, or else the project's. A question
    /// has only what it is given.
    fn plan(
        &self,
        given: &Option<String>,
        inherited: Option<&CheckPlan>,
        projects: &Option<(String, PathBuf)>,
    ) -> Result<Option<CheckPlan>, Refusal> {
        let plan = |wanted| check::plan(self.config, self.target, wanted, projects.as_ref());
        match (given, inherited) {
            (Some(command), _) => plan(Some((command, self.directory))),
            _ if self.read_only => Ok(None),
            (None, Some(earlier)) => {
                plan(Some((&earlier.command, &self.target.join(&earlier.folder))))
            }
            (None, None) => plan(None),
        }
    }
}

/// Whether a read-only Task needs a copy: to see the work of an isolated `writer` before it, or since
/// nothing else keeps it from the Target.
fn is_asked_in_copy(writer: Option<TaskView>, target: &Path, config: &Config) -> bool {
    writer.is_some_and(|writer| writer.copy.is_some()) || !confinement::can_guard(config, target)
}

/// The start of a Task with no option set.
pub(super) fn plain_start(id: TaskId, prompt: Prompt, target: PathBuf, config: &Config) -> Start {
    Start {
        id,
        prompt,
        target,
        folder: String::new(),
        check: None,
        copy: None,
        setup: None,
        read_only: false,
        writable: None,
        follow_up: None,
        captured: false,
        session: None,
        by_person: false,
        freebuff_version: Freebuff::of(config).version(),
        policy: config.policy.clone(),
    }
}

/// Refuses while the product is halted.
pub fn check_halt(log: &Log) -> Result<(), Error> {
    let Some(Halt { task_id, .. }) = log.facts()?.halt else {
        return Ok(());
    };
    let message = format!(
        "freebuff's service refused a request of Task {task_id} under its usage policy, so no Task \
         will run. Don't retry. Only a person can end this, with `pi-freebuff resume` or \
         `/freebuff resume`, after reading freebuff's terms."
    );
    Err(Code::Halted.because(message).into())
}
