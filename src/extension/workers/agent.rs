//! The extension inside a Worker: it tells the host how the agent is, and takes its orders.

use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use machine::Code;
use machine::worker::{Activity, HEARTBEAT, Lifecycle, Model, Order, Says, WorkerId};
use serde::Deserialize;
use store::{Log, WorkerView};

use super::Caller;
use crate::host::worker::ID_VAR;
use crate::host::{Error, processes};
use crate::workers::{Controller, post};

/// The agent as it is now.
#[derive(Deserialize)]
pub(in crate::extension) struct Pulse {
    /// How many turns it has begun. One may begin and settle between two pulses.
    turns: u32,
    busy: bool,
    model: Model,
}

/// What the host has been told. Only changes are posted.
struct Told {
    turns: u32,
    activity: Activity,
    model: Model,
    taken: u32,
    heartbeat: Instant,
}

static TOLD: Mutex<Option<Told>> = Mutex::new(None);

/// The Worker whose agent this process is. A program that the agent runs has its variables too.
pub(super) fn own(caller: &Caller, log: &Log) -> Result<WorkerView, Error> {
    let id = caller.env.get(ID_VAR).and_then(|id| id.parse::<WorkerId>().ok());
    let worker = id.map(|id| log.view(&id)).transpose()?.flatten();
    let worker = worker.filter(|worker| worker.agent == Some(processes::this()));
    Ok(worker
        .ok_or_else(|| Code::Forbidden.because("This agent is not a Worker, so it has no controller."))?)
}

/// Posts what has changed, and returns the order to carry out now. An order is given out once.
pub(super) fn pulse(caller: &Caller, lead: &Controller<'_>, pulse: Pulse) -> Result<Option<Order>, Error> {
    let worker = own(caller, &lead.log)?;
    if worker.standing.lifecycle_state == Lifecycle::Disconnected {
        return Ok(None);
    }
    let say = |says| post(&lead.log, &worker.id, says);
    let Pulse { turns, busy, model } = pulse;

    let mut told = TOLD.lock().unwrap_or_else(PoisonError::into_inner);
    if told.is_none() {
        say(Says::Ready(model.clone()))?;
    }
    let told = told.get_or_insert_with(|| Told {
        turns: 0,
        activity: Activity::Idle,
        model: model.clone(),
        taken: 0,
        heartbeat: Instant::now(),
    });

    if told.model != model {
        say(Says::Model(model.clone()))?;
        told.model = model;
    }
    if told.turns != turns {
        say(Says::Activity(Activity::Busy))?;
        (told.turns, told.activity) = (turns, Activity::Busy);
    }
    if !busy {
        let has_children = lead.held()?.iter().any(|child| !child.worker.has_ended() || child.has_news());
        let activity = if has_children { Activity::WaitingChildren } else { Activity::Idle };
        if told.activity != activity {
            say(Says::Activity(activity))?;
            told.activity = activity;
        }
    }
    if told.heartbeat.elapsed() >= HEARTBEAT.into() {
        say(Says::Heartbeat)?;
        told.heartbeat = Instant::now();
    }

    match &worker.order {
        Some((number, order)) if *number > told.taken && !(busy && matches!(order, Order::Prompt(_))) => {
            say(Says::Took(*number))?;
            told.taken = *number;
            Ok(Some(order.clone()))
        }
        _ => Ok(None),
    }
}
