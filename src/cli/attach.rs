//! `workers attach`: a person's terminal on a Worker. Its screen comes from the log, and keys go by its spool.

use std::io::{self, Write};
use std::time::Duration;

use machine::worker::Worker;
use machine::{Code, Millis, Refusal};
use replay::{Player, Recording};
use store::{Log, StreamName, WorkerView};

use super::{Context, Reply, block_on, watch};
use crate::system::console::{Console, Typed};
use crate::system::person;
use crate::system::processes::{self, Tree};
use crate::workers::{self, Row, Spool};

/// Ctrl-], as in telnet.
const LEAVE: u8 = 0x1d;
const REFRESH: Duration = Duration::from_millis(30);
/// A screen of our own, on which a paste is marked as one.
const ENTER_SCREEN: &str = "\x1b[?1049h\x1b[?2004h\x1b[?25l";

pub(super) fn attach(log: &Log, worker: &WorkerView, context: &Context) -> anyhow::Result<Reply> {
    if worker.has_ended() {
        return Err(Code::InvalidState
            .because(format!(
                "Worker {} has exited, so it can't be attached to.",
                worker.id
            ))
            .into());
    }
    let (player, _, start) =
        Player::<Worker>::new(Recording::from_log(log, StreamName::of(&worker.id)))?;
    let is_agents = person::is_agents(&context.environment)
        || Tree::of(start.controller.as_slice())
            .members
            .contains(&processes::this());
    if is_agents {
        return Err(
            for_a_person("this was started by an agent. Run it in a terminal of your own").into(),
        );
    }

    block_on(async {
        let console = Console::open().map_err(for_a_person)?;
        relay(log, worker, player, console).await
    })??;
    let row = Row::from(&workers::view(log, &worker.id)?);
    Ok(Reply::new(&row, format!("Left Worker {row}")))
}

fn for_a_person(why: impl std::fmt::Display) -> Refusal {
    Code::Forbidden.because(format!("`attach` is for a person, and {why}."))
}

/// Runs until the person leaves, or the Worker ends.
async fn relay(
    log: &Log,
    worker: &WorkerView,
    mut player: Player<Worker>,
    mut console: Console,
) -> anyhow::Result<()> {
    let (spool, mut out) = (
        Spool::of(log.dir(), &worker.id),
        io::BufWriter::with_capacity(1 << 16, io::stdout()),
    );
    // The last row is the caption's.
    let resized =
        |(columns, rows): (u16, u16)| Typed::Resized((columns, rows.saturating_sub(1).max(1)));
    spool.send(&resized(console.size()))?;
    out.write_all(ENTER_SCREEN.as_bytes())?;

    let mut drawn = None;
    loop {
        player.play(Millis(u64::MAX), |_| {})?;
        let now = workers::view(log, &worker.id)?;
        if now.has_ended() {
            return Ok(());
        }
        let caption = format!("Ctrl-] leaves. {}: {}", now.title, now.state.in_words());
        let picture = Some((player.now(), caption.clone(), console.size()));
        if std::mem::replace(&mut drawn, picture.clone()) != picture {
            watch::draw(&mut out, player.terminal(), &caption)?;
            out.flush()?;
        }

        match tokio::time::timeout(REFRESH, console.next()).await {
            Ok(Some(Typed::Keys(keys))) if !keys.contains(&LEAVE) => {
                spool.send(&Typed::Keys(keys))?
            }
            Ok(Some(Typed::Resized(size))) => spool.send(&resized(size))?,
            Ok(_) => return Ok(()),
            Err(_) => continue,
        }
    }
}
