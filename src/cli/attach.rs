//! `workers attach`: a person's terminal on a Worker. Its screen comes from the log, and keys go by
//! its spool.

use std::io::{self, Write};
use std::time::Duration;

use machine::worker::{Worker, WorkerId};
use machine::{Code, Millis, Refusal};
use replay::{Player, Recording};
use store::StreamName;

use super::{Reply, block_on, watch};
use crate::Error;
use crate::ops::Ops;
use crate::system::console::{Console, Typed};
use crate::system::person;
use crate::system::processes::{self, Tree};
use crate::view::WorkerResult;
use crate::workers::Spool;

/// Ctrl-], as in telnet.
const LEAVE: u8 = 0x1d;
const REFRESH: Duration = Duration::from_millis(30);
/// A screen of our own, on which a paste is marked as one.
const ENTER_SCREEN: &str = "\x1b[?1049h\x1b[?2004h\x1b[?25l";

pub(super) fn attach(ops: &Ops, id: &WorkerId) -> Result<Reply, Error> {
    if ops.worker(id)?.has_ended() {
        let why = format!("Worker {id} has exited, so it can't be attached to.");
        return Err(Code::InvalidState.because(why).into());
    }
    let (player, _, start) =
        Player::<Worker>::new(Recording::from_log(&ops.log, StreamName::of(id)))?;
    let controllers = Tree::of(start.controller.as_slice()).members;
    if person::is_agents(&ops.context.environment) || controllers.contains(&processes::this()) {
        let why = "this was started by an agent. Run it in a terminal of your own";
        return Err(for_a_person(why).into());
    }

    block_on(async { relay(ops, id, player, Console::open().map_err(for_a_person)?).await })?;
    let result = WorkerResult::from(&ops.worker(id)?);
    Ok(Reply::new(&result, format!("Left Worker {result}")))
}

fn for_a_person(why: impl std::fmt::Display) -> Refusal {
    Code::Forbidden.because(format!("`attach` is for a person, and {why}."))
}

/// Runs until the person leaves, or the Worker ends.
async fn relay(
    ops: &Ops,
    id: &WorkerId,
    mut player: Player<Worker>,
    mut console: Console,
) -> Result<(), Error> {
    let spool = Spool::of(ops.log.dir(), id);
    let send = |typed| {
        let sent = spool.send(&typed);
        sent.map_err(Error::failed("A key could not be passed to the Worker"))
    };
    // The last row is the caption's.
    let resized =
        |(columns, rows): (u16, u16)| Typed::Resized((columns, rows.saturating_sub(1).max(1)));
    send(resized(console.size()))?;
    let mut out = io::BufWriter::with_capacity(1 << 16, io::stdout());
    write!(out, "{ENTER_SCREEN}").map_err(Error::Output)?;

    let mut drawn = None;
    loop {
        player.play(Millis(u64::MAX), |_| {})?;
        let worker = ops.worker(id)?;
        if worker.has_ended() {
            return Ok(());
        }
        let doing = worker.state.in_words();
        let caption = format!("Ctrl-] leaves. {}: {doing}", worker.title);
        let picture = Some((player.now(), caption.clone(), console.size()));
        if drawn != picture {
            watch::draw(&mut out, player.terminal(), &caption).map_err(Error::Output)?;
            drawn = picture;
        }

        match tokio::time::timeout(REFRESH, console.next()).await {
            Ok(Some(Typed::Keys(keys))) if !keys.contains(&LEAVE) => send(Typed::Keys(keys))?,
            Ok(Some(Typed::Resized(size))) => send(resized(size))?,
            Ok(_) => return Ok(()),
            Err(_nothing_typed) => continue,
        }
    }
}
