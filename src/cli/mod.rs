//! The command line, and `/freebuff` inside OMP. Each command parses, calls one of the
//! [operations](crate::ops), and makes a `Reply`, which decides how it is shown.

mod attach;
mod command;
mod demo;
mod diff;
mod doctor;
mod export;
mod files;
mod filter;
mod forget;
mod keeper;
mod list;
mod log;
mod pager;
mod progress;
mod question;
mod replay;
mod reply;
mod run;
mod show;
mod signals;
mod slash;
mod spooled;
mod stats;
mod status;
mod wait;
mod watch;
mod workers;

use std::io;
use std::process::ExitCode;

use indicatif::ProgressBar;
use serde_json::json;
use tokio::runtime::Runtime;

use self::command::{Arguments, Command};
use self::reply::{Reply, say};
pub use self::slash::slash_command;
use crate::Error;
use crate::ops::Context;
use crate::system::person::{Person, Who};
use crate::system::{Environment, platform};
use crate::view::Card;

/// Where a command was given.
struct Front {
    context: Context,
    /// Whether the standard streams and the signals are the command's. Inside OMP they are not.
    owns_terminal: bool,
    /// Whether the result is wanted as JSON.
    is_json: bool,
}

/// Runs the command that this process was started with.
pub fn main() -> ExitCode {
    let mut words = std::env::args_os().skip(1);
    if words.next().is_some_and(|word| word == "stand-in") {
        let words = words.map(|word| word.to_string_lossy().into_owned());
        return stand_in::main(words.collect());
    }

    crate::trace::start();
    crate::progress::allow();
    hush_emulator_panics();
    platform::return_large_blocks();
    let Arguments { json, command } = Arguments::from_process();
    let environment = Environment::current();
    let context = Context {
        person: Person::at_terminal(&environment),
        environment,
        directory: ".".into(),
        program: std::env::current_exe().unwrap_or_default(),
        who: Who::Person,
    };
    let front = Front {
        context,
        owns_terminal: true,
        is_json: json,
    };
    let reply = front.execute(command).unwrap_or_else(Reply::from);
    match reply.print(json) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            say(&format!("The result could not be printed: {error}"));
            ExitCode::FAILURE
        }
        _ => ExitCode::from(reply.status as u8),
    }
}

/// Keeps the panics that the emulator recovers from off standard error.
fn hush_emulator_panics() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let file = panic.location().map_or("", |location| location.file());
        if !file.contains("vt100") {
            report(panic);
        }
    }));
}

impl Front {
    fn execute(&self, command: Command) -> Result<Reply, Error> {
        let context = &self.context;
        match command {
            Command::Run(arguments) => run::run(arguments, self),
            Command::TaskHost { ticket } => run::host(&ticket, context),
            Command::HoldPid { record } => {
                crate::freebuff::outlast(&record);
                Ok(Reply::printed())
            }
            Command::Wait {
                all: true, timeout, ..
            } => wait::wait_for_all(timeout, self),
            Command::Wait { task, timeout, .. } => wait::wait(task.as_deref(), timeout, self),
            Command::Reply { task } => question::reply(task.as_deref(), self),
            Command::Cancel { task } => wait::cancel(task.as_deref(), context),
            Command::Watch { task } => watch::watch(task.as_deref(), context),
            Command::Status => status::status(context),

            Command::Diff(arguments) => diff::diff(&arguments, self),
            Command::Undo(arguments) => files::undo(&arguments, context),
            Command::Apply(arguments) => files::apply(&arguments, context),
            Command::Discard { tasks } => files::discard(&tasks, context),
            Command::Restore(arguments) => files::restore(&arguments, context),

            Command::Tasks(arguments) => list::tasks(&arguments, self),
            Command::Show(arguments) => show::show(&arguments, context),
            Command::Screen { task, at } => show::screen(task.as_deref(), at, self),
            Command::Stats(filter) => stats::stats(&filter, context),
            Command::Export(arguments) => export::export(&arguments, context),
            Command::Replay(arguments) => replay::replay(&arguments, self),
            Command::Forget(arguments) => forget::forget(&arguments, context),

            Command::Doctor(arguments) => doctor::doctor(&arguments, context),
            Command::Capture => doctor::capture(context),
            Command::Resume => status::resume(context),
            Command::Stop => status::stop(context),

            Command::Workers(arguments) => workers::workers(&arguments, context),
            Command::WorkerHost(arguments) => workers::host(&arguments, context),

            Command::Demo => demo::demo(context),
            Command::Completions { shell } => {
                let script = command::completions(shell);
                Ok(Reply::new(json!({"script": script}), script))
            }
            Command::Keeper(command) => keeper::keeper(&command, context),
            Command::Log(command) => log::log(&command, context),
            Command::Thin(arguments) => log::thin(arguments, context),
        }
    }

    /// The card that `make` gives, if OMP is there to draw it.
    fn card(&self, make: impl FnOnce() -> Card) -> Option<Card> {
        (!self.owns_terminal && !self.is_json).then(make)
    }

    /// `bar`, if there is a terminal to draw it on.
    fn progress(&self, bar: ProgressBar) -> ProgressBar {
        if self.owns_terminal {
            bar
        } else {
            ProgressBar::hidden()
        }
    }
}

fn runtime() -> Result<Runtime, Error> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    runtime.map_err(Error::failed("The timers could not be set up"))
}

/// Runs `work` on this thread.
fn block_on<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    runtime()?.block_on(work)
}
