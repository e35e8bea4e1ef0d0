//! The tools and pushes of the OMP extension. The TypeScript in `extension/` only forwards each
//! [`Call`], through the addon, and shows what comes back.
//!
//! Like a command, a tool parses its arguments, calls one of the [operations](crate::ops), and
//! words the result.

pub mod tasks;
pub mod workers;

mod delivery;
mod leaving;
mod message;
mod patch;
mod permission;
mod schema;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use store::Log;
use tokio::sync::watch;

use self::delivery::Deliveries;
pub use self::delivery::{Feed, News, Poll};
pub use self::message::Message;
use self::permission::Permissions;
use crate::Error;
use crate::ops::{Context, Ops};
use crate::system::Environment;
use crate::system::person::{Asked, Person, Question, Who};
use crate::tasks::TaskRunner;
use crate::view::TaskResult;
use crate::workers::agent::LastPosted;

/// What one OMP process keeps between calls. All of its sessions share it.
#[derive(Default)]
pub struct Extension {
    runner: Arc<TaskRunner>,
    deliveries: Deliveries,
    /// If this process is a Worker's agent, what it has told its host.
    posted: Mutex<Option<LastPosted>>,
    /// The connection for what is looked at several times a second.
    kept_log: Mutex<Option<Log>>,
    /// The Tasks that a shutdown has ended, until the person is told.
    cut_short: Mutex<Vec<TaskResult>>,
}

impl Extension {
    /// `listener` is called, on any thread, whenever a session may have something new to show.
    pub fn listen(&self, listener: impl Fn() + Send + 'static) {
        self.runner.listen(listener);
    }

    /// Drops the waiting Tasks of sessions that are closing.
    pub fn leave(&self, sessions: &[String]) {
        self.runner.leave(sessions);
    }

    /// The operations, on the connection that is kept.
    fn open_kept(&self, context: &Context) -> Result<Ops, Error> {
        let kept = self.kept_log.lock();
        let mut kept = kept.unwrap_or_else(PoisonError::into_inner);
        let ops = context.open_as_it_is(kept.take())?;
        *kept = Some(ops.log.clone());
        Ok(ops)
    }
}

/// The session that a call comes from, as it is at that moment.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Caller {
    session: String,
    cwd: PathBuf,
    env: BTreeMap<String, String>,
    /// Whether a person is there. If not, OMP also exits without waiting for a push.
    pub attended: bool,
    /// They only come with a call of a tool.
    #[serde(default)]
    permissions: Permissions,
    /// The `pi-freebuff` binary that came with the addon.
    cli: PathBuf,
}

impl Caller {
    /// Its variables.
    pub fn environment(&self) -> Environment {
        self.env.iter().collect()
    }

    /// For a command of the person at the session, who can name any job.
    pub fn as_person(&self, person: Person) -> Context {
        Context {
            environment: self.environment(),
            directory: self.cwd.clone(),
            program: self.cli.clone(),
            person,
            who: Who::PersonAt(self.session.clone()),
        }
    }

    /// For the session itself, which can name only its own jobs.
    fn as_session(&self, person: Person) -> Context {
        Context {
            who: Who::AgentOf(self.session.clone()),
            ..self.as_person(person)
        }
    }
}

/// One call of a tool, or of a Worker's slash command.
pub struct Call<'a> {
    /// The process that it is made in.
    pub extension: &'a Extension,
    /// The session that makes it.
    pub caller: &'a Caller,
    /// Says when OMP gives it up.
    pub aborts: watch::Receiver<Option<Abort>>,
    /// Whoever is at the session.
    pub person: Person,
    /// Takes what comes before the result.
    pub emit: &'a (dyn Fn(Interim<'_>) + Sync),
}

/// What a call sends before its result.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Interim<'a> {
    /// The Task so far.
    Update(Message),
    /// Something for the person.
    Notice(&'a str),
    /// Something that the person must answer.
    Question(&'a Question<'a>),
    /// What freebuff has asked, for the person to choose replies to.
    Choices(&'a [Asked]),
}

/// Why OMP aborted a call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Abort {
    /// The person pressed Esc.
    Esc,
    /// The person typed a message, which must not wait for the call.
    Steered,
}

impl Call<'_> {
    fn context(&self) -> Context {
        self.caller.as_session(self.person.clone())
    }

    /// Waits until OMP gives the call up, which may be never.
    async fn aborted(&self) -> Abort {
        let mut aborts = self.aborts.clone();
        let abort = aborts.wait_for(Option::is_some).await.map(|abort| *abort);
        match abort {
            Ok(Some(abort)) => abort,
            _ => std::future::pending().await,
        }
    }
}

/// Does slow work, or asks the person, without holding up other calls.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await?
}
