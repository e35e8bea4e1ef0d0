//! From the queue to an Instance that is the Task's.

use std::time::Duration;

use machine::ChatId;
use machine::instance::Why;
use machine::task::{Attached, FollowUp, Input};
use tokio::task::{JoinError, JoinHandle, spawn_blocking};

use super::Run;
use crate::Error;
use crate::files::SecretFiles;
use crate::freebuff::ChatDir;
use crate::system::wait::Wait;
use crate::tasks::follow_up::{cannot_follow, chat_of};
use crate::tasks::instance::{HostedInstance, NoInstance, User};
use crate::tasks::request::check_halt;

/// How long init may take to reap a killed launcher's child. A container's can be slow.
const REAPING: Duration = Duration::from_secs(3);

impl Run<'_> {
    /// Waits for the Task's turn and clears the machine, unless it is stopped first.
    pub(super) async fn claim(&mut self) -> Result<Input, Error> {
        let log = self.task.log().clone();
        let stop_requests = self.task.stop_requests.clone();
        tokio::select! {
            biased;
            () = stop_requests.arrived() => return Ok(self.task.stop_requests.take()),
            turn = self.driver.take_turn(self.task) => turn?,
        }
        if self.task.stop_requests.check() {
            return Ok(self.task.stop_requests.take());
        }
        check_halt(&log)?;
        self.find_chat()?;
        self.driver.clear_machine(&log)?;
        Ok(Input::Claimed)
    }

    /// Makes sure of a follow-up's chat. The Task before it may have ended only since the submit.
    fn find_chat(&mut self) -> Result<(), Error> {
        let Some(FollowUp { task, chat, .. }) = self.task.follow_up.clone() else {
            return Ok(());
        };
        let chat = match chat {
            Some(chat) => chat,
            None => {
                let earlier = self.task.log().view(&task)?;
                let chat = chat_of(&earlier.ok_or_else(|| cannot_follow(&task, "is gone"))?)?;
                self.input(Input::Continues(chat.clone()))?;
                chat
            }
        };
        let chats = self.task.launch.freebuff.chats(&self.task.launch.cwd);
        if !ChatDir(chats.join(chat.as_str())).can_continue() {
            return Err(cannot_follow(&task, "has no chat that freebuff could load").into());
        }
        Ok(())
    }

    /// Gives the Task the idle Instance if that can serve it, or else a new one.
    pub(super) async fn attach(&mut self) -> store::Result<()> {
        self.saved_model = self.task.launch.freebuff.saved_model();
        let chat = self.task.recorder.journal.view().continues.clone();
        let stop_requests = self.task.stop_requests.clone();
        let secret_files = tokio::select! {
            biased;
            () = stop_requests.arrived() => return self.obey_stop(),
            found = self.secret_files() => match found {
                Ok(found) => found,
                Err(panic) => return self.input(Input::SpawnFailed(panic.to_string())),
            },
        };
        self.snapshots.host.tell_secrets(&secret_files);
        if let Some(loan) = self.borrow_idle_instance(chat.as_ref()).await?
            && let Some(instance) = &mut self.driver.instance
        {
            instance.censorship.go_by(secret_files);
            return self.lend(loan);
        }
        // It has ended itself, unless the Task was stopped in the middle of a `/new`.
        self.driver.end_instance(Why::Unsuitable);

        // freebuff takes a killed but unreaped process for a running rival.
        let reaping = Wait::up_to(REAPING);
        while self.task.launch.freebuff.has_unreaped_instance()
            && !self.task.stop_requests.check()
            && reaping.again().await
        {}
        if self.task.stop_requests.check() {
            return self.obey_stop();
        }
        self.spawn(chat.as_ref(), secret_files)
    }

    /// It runs beside the first snapshot.
    pub(super) fn search_for_secrets(&self) -> JoinHandle<SecretFiles> {
        let environment = self.task.config.environment.clone();
        let target = self.task.recorder.journal.view().target.clone();
        spawn_blocking(move || SecretFiles::of(&target, None, &environment))
    }

    /// A copy is searched only now, since it did not exist before.
    async fn secret_files(&mut self) -> Result<SecretFiles, JoinError> {
        let search = self.secret_search.take();
        let files = search.unwrap_or_else(|| self.search_for_secrets()).await?;
        match self.task.recorder.journal.view().copy.clone() {
            Some(copy) => spawn_blocking(move || files.search(&copy)).await,
            None => Ok(files),
        }
    }

    /// Asks for the idle Instance, and waits until that has lent or ended itself.
    async fn borrow_idle_instance(
        &mut self,
        continues: Option<&ChatId>,
    ) -> store::Result<Option<Attached>> {
        let Some(instance) = &mut self.driver.instance else {
            return Ok(None);
        };
        instance.request(
            self.task.recorder.journal.id(),
            &self.task.launch,
            continues,
        )?;
        while !instance.has_ended() {
            if let Some(loan) = instance.take_loan() {
                return Ok(Some(loan));
            }
            tokio::select! {
                biased;
                () = self.task.stop_requests.arrived() => break,
                result = instance.idle() => result?,
            }
        }
        Ok(None)
    }

    fn spawn(
        &mut self,
        continues: Option<&ChatId>,
        secret_files: SecretFiles,
    ) -> store::Result<()> {
        let view = self.task.recorder.journal.view();
        let user = User::Task {
            id: &view.id,
            continues,
            is_isolated: view.copy.is_some(),
        };
        let launch = self.task.launch.clone();
        let config = &self.task.config;
        match HostedInstance::spawn(self.task.log(), config, launch, user, secret_files) {
            Ok(instance) => match self.driver.instance.insert(instance).take_loan() {
                Some(loan) => self.lend(loan),
                None => Ok(()),
            },
            Err(NoInstance::Launch(cause)) => self.input(Input::SpawnFailed(cause.to_string())),
            Err(NoInstance::Log(error)) => Err(error),
        }
    }

    pub(super) fn lend(&mut self, loan: Attached) -> store::Result<()> {
        if let Some(lock) = &mut self.driver.lock {
            lock.show_instance(loan.pid)?;
        }
        let records = self.task.launch.freebuff.live_records();
        let is_ours = |pid| {
            self.driver
                .instance
                .as_ref()
                .is_some_and(|instance| instance.knows(pid))
        };
        let rival = records
            .into_iter()
            .map(|record| record.pid)
            .find(|&pid| !is_ours(pid));
        self.input(Input::Attached(Attached {
            rival,
            saved_model: self.saved_model.clone(),
            ..loan
        }))
    }
}
