//! `keeper run`, `keeper register` and `keeper unregister`.

use anyhow::anyhow;
use serde_json::json;
use store::KeeperOutcome;

use super::{Context, Reply, block_on, say};
use crate::keeper::{Keeper, SEND_WARNING, Scheduler};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Show a reminder, unless freebuff has had a prompt today
    Run {
        /// Send one fixed read-only prompt instead. This can cost you the account
        #[arg(long)]
        send: bool,
    },
    /// Have the system do `keeper run` every day at 21:00
    Register {
        /// With --send
        #[arg(long)]
        send: bool,
        /// Only show what would be registered
        #[arg(long)]
        dry_run: bool,
    },
    /// Remove that registration
    Unregister,
}

pub(super) fn keeper(command: &Command, context: &Context) -> anyhow::Result<Reply> {
    let (environment, scheduler) = (&context.environment, Scheduler::native());
    if let Command::Run { send: true } | Command::Register { send: true, .. } = command {
        say(&format!("Warning: {SEND_WARNING}"));
    }
    match *command {
        Command::Run { send } => {
            let mut keeper = Keeper::load(environment)?;
            keeper.config.cli = Some(context.program.clone());
            let run = block_on(keeper.run(send, store::timestamp(store::now())))??;
            Ok(Reply::new(&run, &run).passed(!matches!(run.outcome, KeeperOutcome::Failed { .. })))
        }
        Command::Register { send, dry_run } => register(scheduler, send, dry_run, context),
        Command::Unregister => {
            let removed = scheduler.registered(environment);
            if removed.is_some() {
                scheduler.unregister(environment)?;
            }
            let text = removed
                .as_ref()
                .map_or("The Keeper was not registered.".to_owned(), |command| {
                    format!("Removed: {command}")
                });
            Ok(Reply::new(json!({"removed": removed}), text))
        }
    }
}

fn register(
    scheduler: Scheduler,
    send: bool,
    dry_run: bool,
    context: &Context,
) -> anyhow::Result<Reply> {
    // A scheduled run has nobody to tell of a bad configuration.
    let keeper = Keeper::load(&context.environment)?;
    let program = context
        .program
        .to_str()
        .ok_or_else(|| anyhow!("This program's path is not Unicode."))?;
    let (plan, replaced) = (
        scheduler.plan(program, send, &keeper.config),
        scheduler.registered(&context.environment),
    );
    let by_hand = format!(
        "Have your own scheduler run this every day at 21:00:\n{}",
        plan.command
    );

    let registers = !dry_run && scheduler != Scheduler::Manual;
    if registers {
        plan.register(&context.environment).map_err(|error| {
            anyhow!("The Keeper was not registered, because {error:#}. {by_hand}")
        })?;
    }
    let (mode, does) = if send {
        ("send", "it sends one prompt")
    } else {
        ("remind", "it shows a reminder, and sends nothing")
    };
    let (verb, replaces) = if dry_run {
        ("Would register", "Would replace")
    } else {
        ("Registered", "Replaced")
    };
    let mut lines = match scheduler {
        Scheduler::Manual => vec![by_hand],
        _ => vec![
            format!("{verb}, for every day at 21:00: {}", plan.command),
            format!("{replaces}: {}", replaced.as_deref().unwrap_or("nothing")),
        ],
    };
    lines.push(format!("Mode: {mode}. On a day with no prompt, {does}."));
    lines.extend(
        plan.files
            .iter()
            .filter(|_| dry_run)
            .map(|(name, text)| format!("\n# {name}\n{}", text.trim_end())),
    );

    let files: serde_json::Map<_, _> = plan
        .files
        .iter()
        .map(|(name, text)| (name.clone(), json!(text)))
        .collect();
    let json = json!({"registered": registers, "mode": mode, "scheduler": scheduler, "command": plan.command, "replaced": replaced, "files": files});
    Ok(Reply::new(json, lines.join("\n")))
}
