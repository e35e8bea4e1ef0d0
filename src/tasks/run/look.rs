//! What doesn't announce itself during a turn: a running command, and freebuff's save of the chat.

use machine::task::Input;
use machine::{Millis, files};

use super::Run;

/// How often a quiet turn's process tree is searched for a command, at the most.
const COMMAND_CHECK: Millis = Millis::secs(1);

impl Run<'_> {
    /// Finds out the things that don't announce themselves, when they could matter.
    pub(super) fn look_around(&mut self) -> store::Result<()> {
        // A command must be found well before the turn would count as frozen.
        let interval = COMMAND_CHECK.min(Millis(self.task.config.policy.watchdog.freeze_ms.0 / 3));
        if let Some(quiet_since) = self.task.recorder.machine().quiet_since()
            && self.task.recorder.now() >= quiet_since.max(self.searched_at) + interval
        {
            self.look_for_commands()?;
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

    /// Tells the machine what has changed about the commands that the Instance is running.
    pub(super) fn look_for_commands(&mut self) -> store::Result<()> {
        let Some(instance) = &mut self.driver.instance else {
            return Ok(());
        };
        let running = instance.running_commands()?;
        self.searched_at = self.task.recorder.now();
        let before = std::mem::replace(&mut self.running_commands, running.clone());
        if before.is_some() != running.is_some() {
            self.input(Input::Command(running.is_some()))?;
            let host = &self.snapshots.host;
            host.tell(files::Input::Running(running.is_some()));
        }
        match running {
            Some(lines) if !lines.is_empty() && before.as_ref() != Some(&lines) => {
                self.input(Input::Running(lines))
            }
            _ => Ok(()),
        }
    }
}
