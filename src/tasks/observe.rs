//! Runs freebuff under the Lock with no key of ours: for a probe, or for a person's capture.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use machine::Event;
use machine::instance::{Action, InstanceId, Why};
use machine::screen::{Level, Reading, Screen};
use machine::task::{self, Task, TaskId};
use replay::{Player, Recording};
use serde::Serialize;
use store::{HolderKind, Log, StreamName};
use tokio::time::{Instant, timeout};

use super::Driver;
use super::instance::{HostedInstance, User};
use super::run::Run;
use super::task::HostedTask;
use crate::Error;
use crate::config::Config;
use crate::confinement::{self, Access};
use crate::files::{SecretFiles, canonical};
use crate::freebuff::{Freebuff, Launch};
use crate::jobs::target;
use crate::system::console::Console;
use crate::trace::OrTrace;
use crate::view::TaskResult;

/// How long a first screen must stay. The launcher needs that long to find out about an update.
const FIRST_SCREEN: Duration = Duration::from_secs(4);
const LONGEST_DOWNLOAD: Duration = Duration::from_secs(600);
/// How often a probe checks its clocks and the download.
const LOOK: Duration = Duration::from_millis(100);

/// What a capture recorded.
#[derive(Debug, Default, Serialize)]
pub struct Captured {
    /// The name by which `forget` knows it.
    #[serde(rename = "captureId")]
    pub id: Option<InstanceId>,
    /// A Task for each turn that the person started.
    pub tasks: Vec<TaskResult>,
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
    /// Where its masked text was saved, if that could be done.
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
    let began = SystemTime::now();
    let started = Instant::now();
    let mut driver = start(HolderKind::Doctor, config, log, &directory, || {
        Ok(User::Probe)
    })
    .await?;

    let ready_within = Duration::from(config.policy.timings.ready_ms);
    let mut patience = ready_within;
    let mut screen = Screen::Blank;
    let mut shown_since = started;
    let mut text = String::new();
    while let Some(instance) = &mut driver.instance
        && !instance.has_ended()
    {
        timeout(LOOK, instance.idle()).await.unwrap_or(Ok(()))?;
        text = instance.screen();
        for action in instance.observed.drain(..) {
            if let Action::Saw(seen, _) = action {
                screen = seen;
                shown_since = Instant::now();
            }
        }
        // The clocks start again when a download ends, since a new freebuff starts then.
        if Freebuff::of(config).is_downloading(began) && started.elapsed() < LONGEST_DOWNLOAD {
            shown_since = Instant::now();
            patience = started.elapsed() + ready_within;
        }
        let is_starting = matches!(screen, Screen::Blank | Screen::Connecting | Screen::Waiting);
        let has_settled = !is_starting && shown_since.elapsed() >= FIRST_SCREEN;
        if has_settled || started.elapsed() >= patience {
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
        id: driver
            .instance
            .as_ref()
            .map(|instance| instance.id().clone()),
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
    let target = target::resolve(directory, config)?;
    let config = &config.for_project(&target, &canonical(directory));
    let writable = confinement::writable(config, &target, Access::Write);
    let launch = Launch::new(config, &target, writable);
    let mut driver = Driver::new(kind);
    driver.claim(log, config.policy.timings.claim_ms).await?;
    driver.clear_machine(log)?;
    let secret_files = SecretFiles::of(&target, None, &config.environment);
    let instance = HostedInstance::spawn(log, config, launch, user()?, secret_files)?;
    if let (Some(lock), Some(pid)) = (&mut driver.lock, instance.pid()) {
        lock.show_instance(pid)?;
    }
    driver.instance = Some(instance);
    Ok(driver)
}

/// Notes each screen and records each turn, until the Instance has ended.
async fn record(
    driver: &mut Driver,
    config: &Config,
    log: &Log,
    captured: &mut Captured,
) -> Result<(), Error> {
    while let Some(instance) = &mut driver.instance
        && !instance.has_ended()
    {
        instance.idle().await?;
        let mut has_turn_begun = false;
        for action in std::mem::take(&mut instance.observed) {
            let reading = match action {
                Action::Saw(_, Level::Pass) => recognised(config, instance.screen()),
                Action::Dump(_, screen) => Some(config.policy.signatures.read(screen)),
                _ => {
                    has_turn_begun |= action == Action::TurnBegan;
                    None
                }
            };
            if let Some(reading) = reading {
                captured.note(reading, |text| instance.dumps.mask(text, false).write());
            }
        }
        if has_turn_begun {
            let task = super::task::capture(log, config, &instance.launch)?;
            record_turn(driver, config, task, captured).await;
        }
    }
    Ok(())
}

async fn record_turn(
    driver: &mut Driver,
    config: &Config,
    mut task: HostedTask,
    captured: &mut Captured,
) {
    let log = task.log().clone();
    let id = task.recorder.journal.id().clone();
    let result = tokio::select! {
        never = task.attend() => never,
        result = Run::new(driver, &mut task).observe() => result,
    };
    captured.tasks.push(task.conclude(result));

    let Some(instance) = &mut driver.instance else {
        return;
    };
    for reading in screens_of(&log, config, &id) {
        captured.note(reading, |text| instance.dumps.mask(text, true).write());
    }
    // The Task took the news of the exit.
    if !instance.is_running() {
        driver.end_instance(Why::Exited);
    }
}

/// The screens of a Task that are worth noting. A stream that can't be read to its end only gives
/// fewer, and the Task's result says what is wrong with the log.
fn screens_of(log: &Log, config: &Config, id: &TaskId) -> Vec<Reading> {
    let mut screens = Vec::new();
    let Ok((mut player, ..)) = Player::<Task>::new(Recording::from_log(log, StreamName::of(id)))
    else {
        return screens;
    };
    for event in log.events(id).map_while(Result::ok) {
        let Event::Decision(decision) = event.value else {
            continue;
        };
        match decision.action {
            task::Action::Saw(_, Level::Pass) if player.play(event.at, |_| {}).is_ok() => {
                screens.extend(recognised(config, player.terminal().text()));
            }
            task::Action::Dump(_, screen) => screens.push(config.policy.signatures.read(screen)),
            _ => {}
        }
    }
    screens
}

/// Reads a screen that a machine has recognised, unless it has since been caught half drawn.
fn recognised(config: &Config, screen: String) -> Option<Reading> {
    let reading = config.policy.signatures.read(screen);
    (reading.level == Level::Pass).then_some(reading)
}

impl Captured {
    /// Dumps a screen if it is news.
    fn note(&mut self, reading: Reading, dump: impl FnOnce(&str) -> io::Result<PathBuf>) {
        let Reading {
            screen,
            level,
            missing,
            text,
            ..
        } = reading;
        let is_same = |seen: &Sighting| seen.screen == screen && seen.level == level;
        if screen == Screen::Blank || level == Level::Pass && self.screens.iter().any(is_same) {
            return;
        }
        // The sighting is worth having without its file.
        let file = dump(&text).or_trace("write a dump");
        // A dump is named by its freeze key, so this one may have replaced an earlier one.
        if file.is_some() {
            self.screens
                .retain(|seen| seen.file != file || seen.screen != screen);
        }
        self.screens.push(Sighting {
            screen,
            level,
            missing,
            file,
        });
    }
}
