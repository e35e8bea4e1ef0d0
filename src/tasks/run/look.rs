//! What doesn't announce itself during a turn: a running command, and freebuff's save of the chat.

use machine::chat::StartedJob;
use machine::task::Input;
use machine::{Millis, files};

use super::Run;
use super::commands::Command;
use crate::system::processes;

/// How often a quiet turn's process tree is searched for a command, at the most.
const COMMAND_CHECK: Millis = Millis::secs(1);
const UNNAMED_JOB: &str = "(its line could not be read)";

impl Run<'_> {
    /// Finds out the things that don't announce themselves, when they could matter.
    pub(super) fn look_around(&mut self) -> store::Result<()> {
        // A command must be found well before the turn would count as frozen.
        let interval = COMMAND_CHECK.min(Millis(self.task.config.policy.watchdog.freeze_ms.0 / 3));
        if let Some(quiet_since) = self.task.recorder.machine().quiet_since()
            && self.task.recorder.now() >= quiet_since.max(self.searched_at) + interval
        {
            self.look_for_commands(Vec::new())?;
        }
        self.read_saved_chat()
    }

    /// Reads freebuff's save of the chat, while that could say why the turn has stopped.
    fn read_saved_chat(&mut self) -> store::Result<()> {
        let Some(instance) = &mut self.driver.instance else {
            return Ok(());
        };
        let recorder = &mut self.task.recorder;
        // On Windows a reader makes a save fail, so each is opened once, after it has landed.
        if let Some(chat) = recorder.machine().unexplained_chat()
            && let chat = instance.chat_dir(chat)
            && let Some(saved_at) = chat.saved_at()
            && self.save_read.replace(saved_at) != Some(saved_at)
            && let Some(message) = chat.last_message()
        {
            let secrets = &*instance.censorship.secrets();
            let redact = |text| secrets.remove_from(text);
            if let Some(questions) = message.questions() {
                let redacted = questions.into_iter().map(|question| question.map(redact));
                recorder.input(Input::Questions(redacted.collect()))?;
            }
            if let Some(error) = message.user_error {
                recorder.input(Input::UserError(redact(error)))?;
            }
        }
        Ok(())
    }

    /// Tells the machines what has changed about the commands that the Instance is running.
    /// `started` are the jobs of a step that has just ended.
    pub(super) fn look_for_commands(&mut self, mut started: Vec<StartedJob>) -> store::Result<()> {
        let Some(instance) = &mut self.driver.instance else {
            return Ok(());
        };
        for job in &mut started {
            let redact = |line| instance.censorship.secrets().remove_from(line);
            job.command = job.command.take().map(redact);
        }
        let had_any = !self.commands.all().is_empty();
        let was_awaited = self.commands.awaited();
        let running = instance.running_commands(&self.commands.job_pids(&started))?;
        self.commands.update(running, started);
        self.searched_at = self.task.recorder.now();

        let has_any = !self.commands.all().is_empty();
        if has_any != had_any {
            self.snapshots.host.tell(files::Input::Running(has_any));
        }
        let awaited = self.commands.awaited();
        if awaited == was_awaited {
            return Ok(());
        }
        if awaited.is_empty() != was_awaited.is_empty() {
            self.input(Input::Command(!awaited.is_empty()))?;
        }
        let lines = Vec::from_iter(awaited.into_iter().filter_map(|command| command.line));
        if !lines.is_empty() {
            self.input(Input::Running(lines))?;
        }
        self.task.publish();
        Ok(())
    }

    /// Kills the background jobs, and returns their lines. One that went on after the last snapshot
    /// would change files with no record.
    pub(super) fn kill_jobs(&mut self) -> store::Result<Vec<String>> {
        let Some(instance) = &mut self.driver.instance else {
            return Ok(Vec::new());
        };
        if self.commands.all().is_empty() || instance.has_person() {
            return Ok(Vec::new());
        }
        let running = instance.running_commands(&self.commands.job_pids(&[]))?;
        self.commands.update(running, Vec::new());
        let jobs = || self.commands.all().iter().filter(|command| command.is_job);
        processes::kill_tree(&Vec::from_iter(jobs().map(|job| job.broker.clone())));
        let name = |job: &Command| job.line.as_deref().unwrap_or(UNNAMED_JOB).to_owned();
        Ok(jobs().map(name).collect())
    }
}
