//! What a caller can have done, each thing once, with a typed result.
//!
//! The command line, the slash commands and the tools are only fronts. They parse a call, turn its
//! name for a job into a [`JobId`](machine::JobId) with `find.rs`, call one of these, and print.

mod export;
mod files;
mod find;
mod forget;
mod list;
mod question;
mod run;
mod selection;
mod show;
mod status;
mod terms;
mod upkeep;
mod workers;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use machine::Refusal;
use machine::task::TaskId;
use store::Log;

pub(crate) use self::export::{Export, Form};
pub(crate) use self::files::Wanted;
pub(crate) use self::find::Purpose;
pub(crate) use self::run::{Approved, Closing, HOST_COMMAND, drive};
pub(crate) use self::selection::{Rival, Selection, Usual};
pub(crate) use self::show::{Shown, Subject, Terminal};
pub(crate) use self::status::Glance;
use crate::Error;
use crate::config::Config;
use crate::system::Environment;
use crate::system::person::{Person, Who};
use crate::tasks::{self, Watch};
use crate::view::Reader;
use crate::workers::adopt_orphaned_workers;

/// The longest that a cancel waits for the log. It needs no write, and must not wait behind one
/// that only tidies up.
const CANCEL_PATIENCE: Duration = Duration::from_millis(200);

/// Who is calling, and from where.
#[derive(Clone)]
pub struct Context {
    /// The caller's variables.
    pub environment: Environment,
    /// The folder that it is in.
    pub directory: PathBuf,
    /// The `pi-freebuff` binary, which hosts are started from.
    pub program: PathBuf,
    /// Whoever can be asked a question.
    pub person: Person,
    /// Which jobs it can name, and whose its Tasks are.
    pub who: Who,
}

/// The operations, for one caller on one log.
#[derive(Clone)]
pub(crate) struct Ops {
    pub(crate) context: Context,
    pub(crate) config: Config,
    pub(crate) log: Log,
}

impl Context {
    pub(crate) fn reader(&self) -> Reader {
        match self.who {
            Who::Person => Reader::Person,
            Who::PersonAt(_) => Reader::PersonInOmp,
            Who::AgentOf(_) => Reader::Model,
        }
    }

    /// The settings, for a call that starts something by them.
    pub(crate) fn config(&self) -> Result<Config, Refusal> {
        Ok(Config::load(&self.environment)?.with_cli(&self.program))
    }

    /// Reads a text file that the caller has named.
    pub(crate) fn read_file(&self, path: &Path) -> Result<String, Error> {
        let text = File::open(self.directory.join(path)).and_then(crate::text::read);
        text.map_err(Error::bad_file(path))
    }

    /// Opens the log, and ends the Tasks and Workers of dead processes in it.
    pub(crate) fn open(&self) -> Result<Ops, Error> {
        let ops = self.open_as_it_is(None)?;
        ops.end_orphans()?;
        Ok(ops)
    }

    /// Opens the log for a cancel.
    pub(crate) fn open_in_haste(&self) -> Result<Ops, Error> {
        let ops = self.open_as_it_is(None)?;
        ops.log.hurry(CANCEL_PATIENCE);
        Ok(ops)
    }

    /// Opens the log and reads nothing. A `kept` connection serves if it is to the caller's log.
    pub(crate) fn open_as_it_is(&self, kept: Option<Log>) -> Result<Ops, Error> {
        let config = Config::load_or_salvage(&self.environment)?.with_cli(&self.program);
        let log = match kept {
            // The fault may be in the very setting that names the log.
            Some(log) if *log.dir() == config.plugin_dir || config.fault.is_some() => log,
            _ => crate::log::open(&config.plugin_dir)?,
        };
        Ok(Ops {
            context: self.clone(),
            config,
            log,
        })
    }
}

impl Ops {
    /// Ends the Tasks and Workers of dead processes.
    pub(crate) fn end_orphans(&self) -> store::Result<()> {
        tasks::abandon_orphaned_tasks(&self.log)?;
        adopt_orphaned_workers(&self.log)
    }

    /// For a look at a Task that another process runs, a wait or a cancel.
    pub(crate) fn watch(&self, task: TaskId) -> Watch {
        Watch::new(self.log.clone(), task, None)
    }
}
