//! `keeper run`, `keeper register` and `keeper unregister`.

use serde_json::json;
use store::KeeperOutcome;

use super::{Reply, block_on, say};
use crate::Error;
use crate::keeper::{Keeper, Plan, SEND_WARNING, ScheduleError, Scheduler};
use crate::ops::Context;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Show a reminder, unless freebuff has had a prompt today
    Run {
        /// Send one fixed read-only prompt instead. This can cost you the account
        #[arg(long)]
        send: bool,
    },
    /// Have the system do `keeper run` every day at 21:00
    Register(Registration),
    /// Remove that registration
    Unregister,
}

#[derive(clap::Args)]
pub(super) struct Registration {
    /// With --send
    #[arg(long)]
    send: bool,
    /// Only show what would be registered
    #[arg(long)]
    dry_run: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("{source}. {by_hand}")]
struct NotRegistered {
    source: ScheduleError,
    by_hand: String,
}

pub(super) fn keeper(command: &Command, context: &Context) -> Result<Reply, Error> {
    if let Command::Run { send: true } | Command::Register(Registration { send: true, .. }) =
        command
    {
        say(&format!("Warning: {SEND_WARNING}"));
    }
    match command {
        Command::Run { send } => run(*send, context),
        Command::Register(registration) => register(registration, context),
        Command::Unregister => unregister(context),
    }
}

fn run(send: bool, context: &Context) -> Result<Reply, Error> {
    let mut keeper = Keeper::load(&context.environment)?;
    keeper.config.cli = Some(context.program.clone());
    let run = block_on(keeper.run(send, store::timestamp(store::now())))?;
    let has_failed = matches!(run.outcome, KeeperOutcome::Failed { .. });
    Ok(Reply::new(&run, &run).passed(!has_failed))
}

fn register(registration: &Registration, context: &Context) -> Result<Reply, Error> {
    const ATTEMPT: &str = "The Keeper was not registered";

    // A scheduled run has nobody to tell of a bad configuration.
    let keeper = Keeper::load(&context.environment)?;
    let program = context.program.to_str();
    let program =
        program.ok_or_else(|| Error::failed(ATTEMPT)("this program's path is not Unicode"))?;
    let scheduler = Scheduler::native();
    let plan = scheduler.plan(program, registration.send, &keeper.config);
    let replaced = scheduler.registered(&context.environment);

    let registers = !registration.dry_run && scheduler != Scheduler::Manual;
    if registers && let Err(source) = plan.register(&context.environment) {
        let by_hand = by_hand(&plan);
        return Err(Error::failed(ATTEMPT)(NotRegistered { source, by_hand }));
    }

    let file = |(name, text): &(String, String)| (name.clone(), json!(text));
    let json = json!({
        "registered": registers,
        "mode": registration.mode(),
        "scheduler": scheduler,
        "command": plan.command,
        "replaced": replaced,
        "files": serde_json::Map::from_iter(plan.files.iter().map(file)),
    });
    let text = registration.describe(&plan, replaced.as_deref());
    Ok(Reply::new(json, text))
}

impl Registration {
    fn mode(&self) -> &'static str {
        if self.send { "send" } else { "remind" }
    }

    fn describe(&self, plan: &Plan, replaced: Option<&str>) -> String {
        let command = &plan.command;
        let replaced = replaced.unwrap_or("nothing");
        let mut text = if plan.scheduler == Scheduler::Manual {
            by_hand(plan)
        } else if self.dry_run {
            format!("Would register, for every day at 21:00: {command}\nWould replace: {replaced}")
        } else {
            format!("Registered, for every day at 21:00: {command}\nReplaced: {replaced}")
        };
        let does = if self.send {
            "it sends one prompt"
        } else {
            "it shows a reminder, and sends nothing"
        };
        text += &format!("\nMode: {}. On a day with no prompt, {does}.", self.mode());
        if self.dry_run {
            for (name, content) in &plan.files {
                text += &format!("\n\n# {name}\n{}", content.trim_end());
            }
        }
        text
    }
}

fn by_hand(plan: &Plan) -> String {
    let command = &plan.command;
    format!("Have your own scheduler run this every day at 21:00:\n{command}")
}

fn unregister(context: &Context) -> Result<Reply, Error> {
    let scheduler = Scheduler::native();
    let removed = scheduler.registered(&context.environment);
    let text = match &removed {
        Some(command) => {
            let unregistered = scheduler.unregister(&context.environment);
            unregistered.map_err(Error::failed("The Keeper is still registered"))?;
            format!("Removed: {command}")
        }
        None => "The Keeper was not registered.".to_owned(),
    };
    Ok(Reply::new(json!({"removed": removed}), text))
}
