//! Carries out a call of one of the `freebuff_*` tools.

use std::time::{Duration, Instant};

use machine::task::TaskId;
use machine::{Code, Phase};
use serde_json::json;

use super::tool::{WAIT_BOUNDS, WAIT_DEFAULT};
use super::{Tool, messages, not_handed};
use crate::Error;
use crate::ops::Ops;
use crate::tasks::{RunOptions, Watch, running_instance};
use crate::tools::{Abort, Call, Feed, Interim, Message, blocking};
use crate::view::{Card, Form, TaskResult};

const UPDATE_EVERY: Duration = Duration::from_secs(1);
/// How many Tasks a session may have in flight when it detaches one. Each has a process.
const MOST_DETACHED: usize = 20;

impl Call<'_> {
    /// Carries the call out. A failure is a message too.
    pub async fn task_tool(&self, tool: Tool) -> Message {
        let result = self.execute(tool).await;
        result.unwrap_or_else(|error| messages::failed(&error))
    }

    async fn execute(&self, tool: Tool) -> Result<Message, Error> {
        self.extension.runner.check_open()?;
        match tool {
            Tool::Run(options) => match self.run(options).await {
                // Callers get a Verdict for this, however early it comes.
                Err(Error::Log(error)) => Ok(self.hand_over(&TaskResult::log_failed(&error))),
                result => result,
            },
            Tool::Progress { task_id } => self.progress(task_id.as_deref()),
            Tool::Wait {
                task_id,
                timeout_sec,
            } => self.wait(task_id.as_deref(), timeout_sec).await,
            Tool::Cancel { task_id } => self.cancel(task_id.as_deref()).await,
            Tool::Diff { task_id, page } => self.diff(task_id.as_deref(), page).await,
            Tool::Undo {
                task_id,
                arguments,
                all,
            } => {
                self.undo(task_id.as_deref(), arguments, all == Some(true))
                    .await
            }
            Tool::Apply {
                task_id,
                arguments,
                branch,
                merge,
            } => {
                self.apply(task_id.as_deref(), arguments, branch, merge == Some(true))
                    .await
            }
            Tool::Discard { task_ids } => self.discard(&task_ids).await,
            Tool::Tasks { pending } => self.list(pending == Some(true)),
            Tool::Status {} => {
                let status = self.context().open()?.full_status()?;
                Ok(Message::new(status.to_string().trim_end(), &status))
            }
            Tool::Screen {} => self.screen(),
        }
    }

    async fn run(&self, options: RunOptions) -> Result<Message, Error> {
        let is_read_only = options.read_only == Some(true);
        self.caller.permissions.check_task(is_read_only)?;
        let is_detached = options.detach == Some(true);
        let context = self.context();
        if is_detached && context.open()?.tasks_in_flight()?.len() >= MOST_DETACHED {
            let why = format!(
                "This session has {MOST_DETACHED} Tasks in flight. Call freebuff_wait, then try again."
            );
            return Err(Code::Busy.because(why).into());
        }
        let task = blocking(move || context.approve(options)).await?;
        if let Some(notice) = task.take_notice() {
            (self.emit)(Interim::Notice(&notice));
        }
        let watch = match is_detached {
            true => task.detach().await?,
            false => task.queue_in(&self.extension.runner)?,
        };

        // Waiting first in the queue is mostly the moment that the last Instance takes to save.
        let mut preparing = None;
        let is_under_way = |result: &TaskResult| {
            if result.preparing != preparing {
                preparing.clone_from(&result.preparing);
                (self.emit)(Interim::Update(messages::describe(result)));
            }
            let place = result.place.as_ref();
            result.acked || place.is_some_and(|place| place.position > 0)
        };
        let result = tokio::select! {
            biased;
            _ = self.aborted() => return self.escape(&watch).await,
            result = watch.until(Duration::MAX, is_under_way) => result?,
        };
        Ok(match result.started() {
            Some(started) => messages::started(started, self.caller.attended, is_detached),
            None => self.hand_over(&result),
        })
    }

    fn progress(&self, name: Option<&str>) -> Result<Message, Error> {
        let ops = self.context().open()?;
        let id = match name {
            Some(_) => ops.find_task(name)?,
            None => match ops.task_in_flight()? {
                Some(id) => id,
                None => (ops.find_task(None)).map_err(|none| ops.not_callers().unwrap_or(none))?,
            },
        };
        Ok(self.hand_over(&self.watch(&ops, id).look()?))
    }

    async fn wait(&self, name: Option<&str>, timeout: Option<f64>) -> Result<Message, Error> {
        let ops = self.context().open()?;
        let id = match name {
            Some(_) => Some(ops.find_task(name)?),
            None => self.oldest_without_result(&ops)?,
        };
        let Some(id) = id else {
            let text = "Nothing in flight: this session has no Task to wait for.";
            return Ok(Message::new(text, json!({})));
        };

        let watch = self.watch(&ops, id);
        let seconds = timeout.unwrap_or(WAIT_DEFAULT);
        let seconds = seconds.clamp(*WAIT_BOUNDS.start(), *WAIT_BOUNDS.end());
        tokio::select! {
            biased;
            abort = self.aborted() => match abort {
                Abort::Esc if watch.is_run_here() => self.escape(&watch).await,
                _ => Ok(self.hand_over(&watch.look()?).and("The wait was interrupted.")),
            },
            message = self.wait_with_updates(&watch, Duration::from_secs_f64(seconds)) => message,
        }
    }

    fn oldest_without_result(&self, ops: &Ops) -> Result<Option<TaskId>, Error> {
        // In this order, a Task that ends in between is found in one or the other.
        let run_here = self.extension.runner.oldest_of(&self.caller.session);
        let in_flight = ops.task_in_flight()?.or(run_here);
        let ended = not_handed(self.extension, ops, &self.caller.session)?;
        Ok(ended.into_iter().next().or(in_flight))
    }

    async fn wait_with_updates(&self, watch: &Watch, patience: Duration) -> Result<Message, Error> {
        let started = Instant::now();
        let mut result = watch.until(Duration::ZERO, |_| false).await?;
        while !result.is_over() {
            let Some(left) = patience.checked_sub(started.elapsed()) else {
                let advice = "It has not ended yet. Call freebuff_wait again to keep waiting.";
                return Ok(messages::describe(&result).and(advice));
            };
            (self.emit)(Interim::Update(messages::describe(&result)));
            result = watch.until(left.min(UPDATE_EVERY), |_| false).await?;
        }
        Ok(self.hand_over(&result))
    }

    async fn cancel(&self, name: Option<&str>) -> Result<Message, Error> {
        let ops = self.context().open_in_haste()?;
        let none = || Code::NoActiveTask.because("This session has no Task in flight.");
        let id = match name {
            Some(_) => ops.find_task(name)?,
            None => (ops.task_in_flight()?)
                .ok_or_else(|| ops.not_callers().unwrap_or_else(|| none().into()))?,
        };
        let result = self.cancel_watched(&self.watch(&ops, id)).await?;
        let mut message = self.hand_over(&result);
        message.is_error = false;
        if result.phase == Phase::Done {
            message.details["verdict"] = json!("done");
        }
        Ok(message)
    }

    async fn cancel_watched(&self, watch: &Watch) -> Result<TaskResult, Error> {
        self.extension.runner.cancel_waiting(watch.id());
        watch.cancel().await
    }

    /// Esc leaves a working Task to go on, and cancels one that freebuff doesn't have yet.
    async fn escape(&self, watch: &Watch) -> Result<Message, Error> {
        let result = watch.look()?;
        if result.acked && !result.is_over() {
            return Ok(messages::describe(&result).and(
                "The call was interrupted, and the Task goes on. Its result will arrive as a message.",
            ));
        }
        Ok(self.hand_over(&self.cancel_watched(watch).await?))
    }

    fn screen(&self) -> Result<Message, Error> {
        let ops = self.context().open()?;
        let none = |why: &str| Code::NoInstance.because(why);
        let instance = running_instance::find(&ops.log)?
            .ok_or_else(|| none("No freebuff is running. freebuff_run starts one."))?;
        let task = instance.view.task.as_ref();
        let task = task.ok_or_else(|| none("freebuff is still starting."))?;
        ops.check_owner(task)?;

        let screen = running_instance::screen(&ops.log, &instance)?;
        let text = match screen.as_str() {
            "" => "The screen is blank.",
            screen => screen,
        };
        let details = json!({"taskId": task, "screen": screen});
        Ok(Message::new(text, details).shown_as(&Card::of(Form::Screen, text)))
    }

    fn watch(&self, ops: &Ops, id: TaskId) -> Watch {
        let handle = self.extension.runner.handle(&id);
        Watch::new(ops.log.clone(), id, handle)
    }

    /// The Task as it stands. If it has ended, the session now has its result, and no push follows.
    fn hand_over(&self, result: &TaskResult) -> Message {
        if let Some(id) = &result.task_id
            && result.is_over()
        {
            let deliveries = &self.extension.deliveries;
            deliveries.hand_over(&self.caller.session, Feed::Tasks, id.as_str());
        }
        messages::describe(result)
    }
}
