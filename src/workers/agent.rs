//! The extension inside a Worker: it tells the host how the agent is, and takes its orders.

use std::path::PathBuf;
use std::time::Instant;

use machine::Code;
use machine::worker::{Activity, Body, HEARTBEAT, Lifecycle, Model, Order, WorkerId};
use serde::Deserialize;
use store::{Log, WorkerView};

use super::host::ID_VAR;
use super::{Controller, Spool, post};
use crate::Error;
use crate::system::{Environment, processes};

/// The agent as it is now.
#[derive(Deserialize)]
pub struct Pulse {
    /// How many turns it has begun. One may begin and settle between two pulses.
    turns: u32,
    busy: bool,
    model: Model,
    /// The files that its edit tools have written since the last pulse.
    wrote: Vec<PathBuf>,
    /// The id of the call of a tool that waits for approval, and that call in words.
    approval: Option<(String, String)>,
}

/// What the host has been told. Only changes are posted.
pub(crate) struct LastPosted {
    turns: u32,
    activity: Activity,
    model: Model,
    approval: Option<String>,
    taken: u32,
    heartbeat: Instant,
}

/// The Worker whose agent this process is. A program that the agent runs has its variables too.
pub(crate) fn own(environment: &Environment, log: &Log) -> Result<WorkerView, Error> {
    let worker = match environment
        .get(ID_VAR)
        .and_then(|id| id.to_str()?.parse::<WorkerId>().ok())
    {
        Some(id) => log.view(&id)?,
        None => None,
    };
    let worker = worker.filter(|worker| worker.agent == Some(processes::this()));
    Ok(worker.ok_or_else(|| {
        Code::Forbidden.because("This agent is not a Worker, so it has no controller.")
    })?)
}

/// Posts what has changed, and returns the order to carry out now. An order is given out once.
pub(crate) fn pulse(
    environment: &Environment,
    lead: &Controller<'_>,
    posted: &mut Option<LastPosted>,
    pulse: Pulse,
) -> Result<Option<Order>, Error> {
    let worker = own(environment, &lead.log)?;
    if worker.state.lifecycle_state == Lifecycle::Disconnected {
        return Ok(None);
    }
    let say = |body| post(&lead.log, &worker.id, body);
    let Pulse {
        turns,
        busy,
        model,
        wrote,
        approval,
    } = pulse;

    if posted.is_none() {
        say(Body::Ready(model.clone()))?;
    }
    let posted = posted.get_or_insert_with(|| LastPosted {
        turns: 0,
        activity: Activity::Idle,
        model: model.clone(),
        approval: None,
        taken: 0,
        heartbeat: Instant::now(),
    });

    if posted.model != model {
        say(Body::Model(model.clone()))?;
        posted.model = model;
    }
    if posted.turns != turns {
        say(Body::Activity(Activity::Busy))?;
        (posted.turns, posted.activity) = (turns, Activity::Busy);
    }
    if !worker.has_first_format {
        if !wrote.is_empty() {
            say(Body::Wrote(wrote))?;
        }
        let (id, call) = approval.unzip();
        if posted.approval != id {
            say(Body::Approval(call))?;
            posted.approval = id;
        }
    }
    if !busy {
        let has_children = lead
            .supervised()?
            .iter()
            .any(|child| !child.worker.has_ended() || child.has_news());
        let activity = if has_children {
            Activity::WaitingChildren
        } else {
            Activity::Idle
        };
        if posted.activity != activity {
            say(Body::Activity(activity))?;
            posted.activity = activity;
        }
    }
    if posted.heartbeat.elapsed() >= HEARTBEAT.into() {
        if worker.has_first_format {
            say(Body::Heartbeat)?;
        } else {
            // A missed heartbeat speaks for itself.
            let _ = Spool::of(lead.log.dir(), &worker.id).beat();
        }
        posted.heartbeat = Instant::now();
    }

    match &worker.order {
        Some((number, order))
            if *number > posted.taken && !(busy && matches!(order, Order::Prompt(_))) =>
        {
            say(Body::Took(*number))?;
            posted.taken = *number;
            Ok(Some(order.clone()))
        }
        _ => Ok(None),
    }
}
