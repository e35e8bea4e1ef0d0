//! Runs freebuff under the Lock with no key of ours: for a probe, or for a person's capture.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use machine::instance::{Action, InstanceId};
use machine::screen::{Level, Reading, Screen};
use machine::task::{self, Task};
use machine::{Event, Id};
use serde::Serialize;
use store::{HolderKind, Log};
use tokio::time::{Instant, timeout};

use super::instance::{HostedInstance, User};
use super::run::Run;
use super::{Driver, Report};
use crate::Error;
use crate::config::Config;
use crate::freebuff::{Freebuff, Launch};
use crate::jobs::target;
use crate::system::console::Console;

/// How long a first screen must stay. The launcher needs that long to find out about an update.
const FIRST_SCREEN: Duration = Duration::from_secs(4);
const LONGEST_DOWNLOAD: Duration = Duration::from_secs(600);

/// What a capture recorded.
#[derive(Debug, Default, Serialize)]
pub struct Captured {
    /// The name by which `forget` knows it.
    #[serde(rename = "captureId")]
    pub id: Option<InstanceId>,
    /// The turns.
    pub tasks: Vec<Report>,
    /// One of each recognised screen, and every other screen that stayed.
    pub screens: Vec<Sighting>,
}

/// A screen that was seen.
#[derive(Debug, Serialize)]
pub struct Sighting {
    /// What it was taken for.
    pub screen: Screen,
    /// How well it matched.
    pub level: Level,
    /// The markers that it lacked.
    pub missing: Vec<String>,
    /// Its dump.
    pub file: Option<PathBuf>,
}

/// Starts freebuff in a folder of ours, lets it update, and reads its first screen.
pub async fn probe(config: &Config, log: &Log) -> Result<Reading, Error> {
    let before = Freebuff::of(config).version();
    let reading = first_screen(config, log).await?;
    // A newer launcher installs its update only at the end, and it is the new version that matters.
    if before.is_some() && Freebuff::of(config).version() != before {
        return first_screen(config, log).await;
    }
    Ok(reading)
}

async fn first_screen(config: &Config, log: &Log) -> Result<Reading, Error> {
    let directory = config.plugin_dir.practice_target()?;
    let (began, started) = (SystemTime::now(), Instant::now());
    let mut driver = start(HolderKind::Doctor, config, log, &directory, || {
        Ok(User::Probe)
    })
    .await?;

    let (mut screen, mut since, mut patience) = (
        Screen::Blank,
        started,
        Duration::from(config.policy.timings.ready_ms),
    );
    let mut text = String::new();
    while let Some(instance) = driver
        .instance
        .as_mut()
        .filter(|instance| !instance.has_ended())
    {
        timeout(Duration::from_millis(100), instance.idle())
            .await
            .unwrap_or(Ok(()))?;
        text = instance.screen();
        for action in instance.observed.drain(..) {
            if let Action::Saw(seen, _) = action {
                (screen, since) = (seen, Instant::now());
            }
        }
        if Freebuff::of(config).is_downloading(began) && started.elapsed() < LONGEST_DOWNLOAD {
            (since, patience) = (
                Instant::now(),
                started.elapsed() + config.policy.timings.ready_ms.into(),
            );
        }
        let is_starting = matches!(screen, Screen::Blank | Screen::Connecting | Screen::Waiting);
        if started.elapsed() >= patience || !is_starting && since.elapsed() >= FIRST_SCREEN {
            instance.regain_hour().await?;
            break;
        }
    }
    driver.close().await;
    Ok(config.policy.signatures.read(text))
}

/// Runs freebuff in this process's terminal until the person quits it, or `stop` comes.
pub async fn capture(
    config: &Config,
    log: &Log,
    directory: &Path,
    stop: impl Future<Output = ()>,
) -> Result<Captured, Error> {
    let person = || Console::open().map(User::Person).map_err(Error::Capture);
    let mut driver = start(HolderKind::Capture, config, log, directory, person).await?;
    let mut captured = Captured {
        id: driver.instance.as_ref().map(|it| it.id().clone()),
        ..Captured::default()
    };
    let result = tokio::select! {
        result = record(&mut driver, config, log, &mut captured) => result,
        () = stop => Ok(()),
    };
    driver.close().await;
    result.map(|()| captured)
}

async fn start(
    kind: HolderKind,
    config: &Config,
    log: &Log,
    directory: &Path,
    user: impl FnOnce() -> Result<User<'static>, Error>,
) -> Result<Driver, Error> {
    let launch = Launch::new(config, &target::resolve(directory, config)?);
    let mut driver = Driver::new(kind);
    driver.claim(log, config.policy.timings.claim_ms).await?;
    driver.clear_machine(log)?;
    let instance = HostedInstance::spawn(log, config, launch, user()?)?;
    if let (Some(lock), Some(pid)) = (&mut driver.lock, instance.pid()) {
        lock.show_instance(pid)?;
    }
    driver.instance = Some(instance);
    Ok(driver)
}

async fn record(
    driver: &mut Driver,
    config: &Config,
    log: &Log,
    captured: &mut Captured,
) -> Result<(), Error> {
    while let Some(instance) = driver
        .instance
        .as_mut()
        .filter(|instance| !instance.has_ended())
    {
        instance.idle().await?;
        let (target, mut turn) = (instance.launch.target.clone(), false);
        for action in std::mem::take(&mut instance.observed) {
            match action {
                Action::Saw(_, Level::Pass) => {
                    let screen = instance.screen();
                    captured.note(config, screen, Level::Pass, |it| {
                        instance.dumps.write(it, false)
                    });
                }
                Action::Dump(_, screen) => {
                    captured.note(config, screen, Level::Fail, |it| {
                        instance.dumps.write(it, false)
                    });
                }
                _ => turn |= action == Action::TurnBegan,
            }
        }

        if turn {
            let mut task = super::task::capture(log, config, target)?;
            let result = tokio::select! {
                never = task.attend() => never,
                result = Run::new(driver, &mut task).observe() => result,
            };
            let report = task.conclude(result);
            for (screen, worst) in report.task_id.iter().flat_map(|id| screens_of(log, id)) {
                if let Some(instance) = &mut driver.instance {
                    captured.note(config, screen, worst, |it| instance.dumps.write(it, true));
                }
            }
            captured.tasks.push(report);
            // The Task took the news of the exit.
            if !driver
                .instance
                .as_ref()
                .is_some_and(HostedInstance::is_running)
            {
                driver.end_instance(machine::instance::Why::Exited);
            }
        }
    }
    Ok(())
}

/// The screens of a Task that are worth noting, each with the worst level at which it is.
fn screens_of(log: &Log, id: &Id<Task>) -> Vec<(String, Level)> {
    let mut screens = Vec::new();
    let Ok((mut player, ..)) =
        replay::Player::<Task>::new(replay::Recording::from_log(log, store::StreamName::of(id)))
    else {
        return screens;
    };
    for event in log.events(id).map_while(Result::ok) {
        let Event::Decision(decision) = event.value else {
            continue;
        };
        match decision.action {
            task::Action::Saw(_, Level::Pass) if player.play(event.at, |_| {}).is_ok() => {
                screens.push((player.terminal().text(), Level::Pass));
            }
            task::Action::Dump(_, screen) => screens.push((screen, Level::Fail)),
            _ => {}
        }
    }
    screens
}

impl Captured {
    /// Dumps `screen` if it is news, unless it reads worse than `worst` and so was caught half drawn.
    fn note(
        &mut self,
        config: &Config,
        screen: String,
        worst: Level,
        dump: impl FnOnce(&str) -> io::Result<PathBuf>,
    ) {
        let Reading {
            screen,
            level,
            missing,
            text,
            ..
        } = config.policy.signatures.read(screen);
        let is_known = level == Level::Pass
            && self
                .screens
                .iter()
                .any(|it| (it.screen, it.level) == (screen, level));
        if level <= worst && !is_known && screen != Screen::Blank {
            let file = dump(&text).ok();
            self.screens
                .retain(|it| it.file != file || file.is_none() || it.screen != screen);
            self.screens.push(Sighting {
                screen,
                level,
                missing,
                file,
            });
        }
    }
}
