//! The command line. Each command makes a [`Reply`], which decides how it is shown.

mod attach;
mod command;
mod demo;
mod detach;
mod doctor;
mod export;
mod files;
mod filter;
mod forget;
mod keeper;
mod list;
mod log;
mod old_archive;
mod progress;
mod queue;
mod replay;
mod reply;
mod run;
mod show;
mod signals;
mod slash;
mod state;
mod stats;
mod subject;
mod watch;
mod workers;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use indicatif::ProgressBar;
use machine::Refusal;
use serde_json::json;
use store::{Direction, Log};

use self::command::{Arguments, Command};
use self::reply::{BadFile, Reply, refusal_in, say};
pub use self::slash::slash_command;
use crate::config::Config;
use crate::system::person::Person;
use crate::system::{Environment, platform};
use crate::tasks;
use crate::workers::adopt_orphaned_workers;

/// What most commands start from.
#[derive(Clone)]
struct Context {
    environment: Environment,
    /// The caller's directory.
    directory: PathBuf,
    /// The `pi-freebuff` binary.
    program: PathBuf,
    person: Person,
    /// Whether standard error is ours to draw on. Inside OMP it is not.
    owns_terminal: bool,
}

impl Context {
    fn progress(&self, bar: ProgressBar) -> ProgressBar {
        if self.owns_terminal {
            bar
        } else {
            ProgressBar::hidden()
        }
    }

    fn config(&self) -> Result<Config, Refusal> {
        Ok(Config::load(&self.environment)?.with_cli(&self.program))
    }

    /// The log, with the Tasks and Workers of dead processes ended.
    fn log(&self) -> anyhow::Result<Log> {
        let log = crate::log::open(&self.config()?.plugin_dir)?;
        tasks::abandon_orphaned_tasks(&log)?;
        adopt_orphaned_workers(&log)?;
        Ok(log)
    }
}

/// Runs the command that this process was started with.
pub fn main() -> ExitCode {
    let mut words = std::env::args_os().skip(1);
    if words.next().is_some_and(|word| word == "stand-in") {
        return stand_in::main(
            words
                .map(|word| word.to_string_lossy().into_owned())
                .collect(),
        );
    }

    crate::trace::start();
    hush_emulator_panics();
    platform::return_large_blocks();
    let Arguments { json, command } = Arguments::from_process();
    let environment = Environment::current();
    let context = Context {
        person: Person::at_terminal(&environment),
        environment,
        directory: ".".into(),
        program: std::env::current_exe().unwrap_or_default(),
        owns_terminal: true,
    };
    let reply = match execute(command, json, &context) {
        Ok(reply) => reply,
        Err(error) if is_broken_pipe(&error) => Reply::printed(),
        Err(error) => Reply::from_error(&error),
    };
    match reply.print(json) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            say(&format!("The result could not be printed: {error}"));
            ExitCode::FAILURE
        }
        _ => reply.status.into(),
    }
}

/// Keeps the panics that the emulator recovers from off standard error.
fn hush_emulator_panics() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !panic
            .location()
            .is_some_and(|location| location.file().contains("vt100"))
        {
            report(panic);
        }
    }));
}

fn execute(command: Command, json: bool, context: &Context) -> anyhow::Result<Reply> {
    match command {
        Command::Demo => demo::demo(context),
        Command::Run(arguments) => run::run(arguments, context),
        Command::TaskHost { follow_up, isolate } => Ok(detach::host(follow_up, isolate, context)),
        Command::HoldPid { record } => {
            crate::freebuff::outlast(&record);
            Ok(Reply::printed())
        }
        Command::Wait { task, timeout } => queue::wait(task.as_deref(), timeout, context),
        Command::Cancel { task } => queue::cancel(task.as_deref(), context),
        Command::Diff(arguments) => files::diff(&arguments, json, context),
        Command::Undo(arguments) => files::carry(Direction::Undo, &arguments, context),
        Command::Apply(arguments) => files::carry(Direction::Apply, &arguments, context),
        Command::Discard { task } => files::discard(task.as_deref(), context),
        Command::Restore(arguments) => files::restore(&arguments, context),
        Command::Status => state::status(context),
        Command::Tasks(arguments) => list::tasks(&arguments, context),
        Command::Stats(filter) => stats::stats(&filter, context),
        Command::Completions { shell } => {
            let script = command::completions(shell);
            Ok(Reply::new(json!({"script": script}), script))
        }
        Command::Show(arguments) => show::show(&arguments, context),
        Command::Screen { task, at } => show::screen(task.as_deref(), at, context),
        Command::Watch { task } => watch::watch(task.as_deref(), context),
        Command::Replay(arguments) => replay::replay(&arguments, context),
        Command::Export(arguments) => export::export(&arguments, context),
        Command::Doctor(arguments) => doctor::doctor(&arguments, context),
        Command::Capture => doctor::capture(context),
        Command::Keeper(command) => keeper::keeper(&command, context),
        Command::Stop => state::stop(context),
        Command::Resume => state::resume(context),
        Command::Forget(arguments) => forget::forget(&arguments, context),
        Command::Workers(arguments) => workers::workers(&arguments, context),
        Command::WorkerHost(arguments) => workers::host(&arguments, context),
        Command::Log(command) => log::log(&command, context),
    }
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    let written = match error.downcast_ref() {
        Some(::replay::Error::Output(error)) => Some(error),
        _ => error.downcast_ref(),
    };
    written.is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

fn runtime() -> io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
}

/// Runs `work` on this thread.
fn block_on<T>(work: impl Future<Output = T>) -> io::Result<T> {
    Ok(runtime()?.block_on(work))
}
