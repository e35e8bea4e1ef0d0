//! Hears what an Instance does: its output, its chat logs, and the keys of a person at its console.

use std::time::Duration;

use machine::instance::Input;

use super::HostedInstance;
use crate::freebuff::Logged;
use crate::system::console::Typed;
use crate::system::platform;
use crate::system::pty::{Arrival, Pty};

/// How often the chat logs are read unprompted, with a watcher and without. freebuff keeps its log
/// open, so on some systems a watcher tells only of a new chat.
const POLL_WATCHED: Duration = Duration::from_millis(if platform::REPORTS_EACH_WRITE {
    250
} else {
    20
});
pub(super) const POLL_UNWATCHED: Duration = Duration::from_millis(10);
const POLL_IDLE: Duration = Duration::from_secs(1);

/// What an Instance did next.
#[derive(Debug)]
pub(crate) enum Happening {
    Pty(Arrival),
    Logged(Logged),
    /// Nothing, but time has passed or one of its files has changed.
    Nothing,
}

impl HostedInstance {
    /// The next happening, within `patience`. Each wake-up gives the output so far, then the new
    /// lines, then [`Happening::Nothing`]. With `may_batch`, output may pile up first. Nothing is
    /// lost if this is cancelled.
    pub(crate) async fn next(
        &mut self,
        patience: Duration,
        may_batch: bool,
    ) -> store::Result<Happening> {
        // A flood must not keep a cancel from being heard.
        tokio::task::coop::consume_budget().await;

        if !self.is_awake {
            self.sleep(patience, may_batch && self.console.is_none())
                .await?;
            self.backlog = self.pending().into();
            self.is_awake = true;
        }
        if let Some(arrival) = self.backlog.pop_front() {
            return Ok(Happening::Pty(arrival));
        }
        let logged = if self.until_poll().is_zero() {
            self.read_line()?
        } else {
            None
        };
        self.is_awake = logged.is_some();
        Ok(logged.map_or(Happening::Nothing, Happening::Logged))
    }

    async fn sleep(&mut self, patience: Duration, may_batch: bool) -> store::Result<()> {
        let longest = patience.min(self.until_poll());
        let Some(pty) = &self.pty else { return Ok(()) };
        tokio::select! {
            biased;
            () = self.tail.changed() => self.drained_at = None,
            Some(typed) = async { self.console.as_mut()?.next().await } => {
                if let Typed::Keys(keys) = &typed {
                    self.dumps.note_typing(keys);
                    self.recorder.input(Input::Typed(keys.len()))?;
                }
                typed.pass_to(pty);
            }
            () = pty.arrived(may_batch) => {}
            // No timer should decide while a line that it depends on is on disk.
            () = tokio::time::sleep(longest) => self.drained_at = None,
        }
        Ok(())
    }

    fn until_poll(&self) -> Duration {
        let interval = if self.recorder.machine().is_idle() {
            POLL_IDLE
        } else if self.tail.is_watching() {
            POLL_WATCHED
        } else {
            POLL_UNWATCHED
        };
        self.drained_at.map_or(Duration::ZERO, |at| {
            (at + interval).saturating_sub(platform::awake_time())
        })
    }

    /// The output that has arrived and not been taken. A person's terminal gets it now, and as it
    /// is.
    pub(crate) fn pending(&mut self) -> Vec<Arrival> {
        let new = self.pty.as_mut().map(Pty::pending).unwrap_or_default();
        if let Some(console) = &self.console {
            for (_, event) in &new {
                console.echo(event);
            }
        }
        let passed = self.censorship.pass(new);
        self.backlog.drain(..).chain(passed).collect()
    }

    /// The next line that is on disk now.
    pub(crate) fn read_line(&mut self) -> store::Result<Option<Logged>> {
        let Some(pty) = &mut self.pty else {
            return Ok(None);
        };
        let looked_at = platform::awake_time();
        let is_ours =
            |pid| pty.knows(pid) || pty.survey().members.iter().any(|member| member.pid == pid);
        let reduce = |raw: &[u8]| self.lines.reduce(raw, &mut self.censorship);
        let logged = self.tail.next(is_ours, reduce);
        self.drained_at = logged.is_none().then(platform::awake_time);
        if logged.is_none() {
            self.caught_up_at = looked_at;
        }
        self.log_processes()?;
        Ok(logged)
    }

    /// The errors that it logged last, and that were still unread when it was killed.
    pub(crate) fn unread_errors(&mut self) -> Vec<Logged> {
        let is_ours = |pid| self.killed.contains(&pid);
        let mut reduce = |raw: &[u8]| self.lines.reduce(raw, &mut self.censorship);
        let lines = std::iter::from_fn(|| self.tail.next(is_ours, &mut reduce));
        lines
            .filter(|logged| matches!(logged, Logged::Line(_, line, _) if line.error.is_some()))
            .collect()
    }
}
