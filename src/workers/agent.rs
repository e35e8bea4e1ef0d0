//! The extension inside a Worker: it tells the host how the agent is, and takes its orders.

use std::time::Instant;

use machine::Code;
use machine::text::one_line;
use machine::worker::{
    Activity, Body, HEARTBEAT, Lifecycle, Model, Order, Report, Usage, WorkerId,
};
use serde::Deserialize;
use store::{Job, Log, WorkerView};

use super::host::ID_VAR;
use super::tool_calls::ToolCall;
use super::{Controller, Spool, post};
use crate::Error;
use crate::jobs::Censorship;
use crate::system::{Environment, processes};
use crate::trace::OrTrace;

const LONGEST_ERROR: usize = 1000;

/// The agent as it is now.
#[derive(Deserialize)]
pub struct Pulse {
    /// How many turns it has begun. One may begin and settle between two pulses.
    turns: u32,
    busy: bool,
    model: Model,
    /// The calls of tools that have ended since the last pulse.
    calls: Vec<ToolCall>,
    /// The id of the call of a tool that waits for approval, and that call in words.
    approval: Option<(String, String)>,
    /// What its model calls have used so far.
    usage: Usage,
    /// The error that its last model call ended in.
    error: Option<String>,
}

/// What the host has been told. Only changes are posted.
pub(crate) struct LastPosted {
    turns: u32,
    activity: Activity,
    model: Model,
    /// The id of the call that waits for approval.
    approval: Option<String>,
    usage: Usage,
    /// The number of the last order that was given out.
    order_taken: u32,
    heartbeat_at: Instant,
}

impl LastPosted {
    /// What the host knows of an agent that has only said that it is ready.
    fn when_ready(model: Model) -> Self {
        Self {
            turns: 0,
            activity: Activity::Idle,
            model,
            approval: None,
            usage: Usage::default(),
            order_taken: 0,
            heartbeat_at: Instant::now(),
        }
    }
}

/// The Worker whose agent this process is.
pub(crate) fn own(environment: &Environment, log: &Log) -> Result<WorkerView, Error> {
    let id: Option<WorkerId> = environment
        .get(ID_VAR)
        .and_then(|id| id.to_str()?.parse().ok());
    // A program that the agent runs has its variables too, so the process must match as well.
    if let Some(id) = id
        && let Some(worker) = log.view(&id)?
        && worker.agent == Some(processes::this())
    {
        return Ok(worker);
    }
    let refusal = Code::Forbidden.because("This agent is not a Worker, so it has no controller.");
    Err(refusal.into())
}

/// Stars the secrets out of a report's commands. The rest is the Worker's answer.
pub(crate) fn hide_secrets(report: &mut Report, worker: &WorkerView, environment: &Environment) {
    if !report.tests.is_empty() {
        let mut censorship = censorship(worker, environment);
        for test in &mut report.tests {
            test.command = censorship.secrets().remove_from(test.command.clone());
        }
    }
}

/// A letter goes straight into the log, so the host can't do this. Few letters need it.
fn censorship(worker: &WorkerView, environment: &Environment) -> Censorship {
    let job = Job::from_stream(worker.clone());
    Censorship::of(job.target(), job.copy(), environment)
}

/// Posts what has changed, and returns the order to carry out now. An order is given out once.
///
/// `posted` follows each letter as it is posted, so that a failed post is tried again.
pub(crate) fn pulse(
    environment: &Environment,
    lead: &Controller<'_>,
    posted: &mut Option<LastPosted>,
    pulse: Pulse,
) -> Result<Option<Order>, Error> {
    let worker = own(environment, lead.log)?;
    if worker.state.lifecycle_state == Lifecycle::Disconnected {
        return Ok(None);
    }
    let say = |body| post(lead.log, &worker.id, body);
    let spool = Spool::of(lead.log.dir(), &worker.id);

    let posted = match posted {
        Some(posted) => posted,
        None => {
            say(Body::Ready(pulse.model.clone()))?;
            posted.insert(LastPosted::when_ready(pulse.model.clone()))
        }
    };
    if posted.model != pulse.model {
        say(Body::Model(pulse.model.clone()))?;
        posted.model = pulse.model;
    }
    // The host must hear of a turn even if it is over by now.
    if posted.turns != pulse.turns {
        say(Body::Activity(Activity::Busy))?;
        posted.turns = pulse.turns;
        posted.activity = Activity::Busy;
    }
    // The host looks for these before it takes a letter, so it has them by the end of their turn.
    if !pulse.calls.is_empty() {
        spool
            .send_calls(&pulse.calls)
            .or_trace("tell a Worker's host of its calls");
    }
    let hide = |words| {
        censorship(&worker, environment)
            .secrets()
            .remove_from(words)
    };
    let (call_id, call_in_words) = pulse.approval.unzip();
    if posted.approval != call_id {
        say(Body::Approval(call_in_words.map(hide)))?;
        posted.approval = call_id;
    }
    if posted.usage != pulse.usage {
        say(Body::Spent(pulse.usage))?;
        posted.usage = pulse.usage;
    }
    if !pulse.busy {
        if let Some(error) = pulse.error
            && posted.activity == Activity::Busy
        {
            say(Body::ProviderFailed(one_line(&hide(error), LONGEST_ERROR)))?;
        }
        let activity = activity_between_turns(lead)?;
        if posted.activity != activity {
            say(Body::Activity(activity))?;
            posted.activity = activity;
        }
    }
    if posted.heartbeat_at.elapsed() >= HEARTBEAT.into() {
        // The host tells the controller when heartbeats stay away.
        spool.beat().or_trace("send a Worker's heartbeat");
        posted.heartbeat_at = Instant::now();
    }

    let Some((number, order)) = &worker.order else {
        return Ok(None);
    };
    let must_wait = pulse.busy && matches!(order, Order::Prompt(_));
    if *number <= posted.order_taken || must_wait {
        return Ok(None);
    }
    say(Body::Took(*number))?;
    posted.order_taken = *number;
    Ok(Some(order.clone()))
}

/// A lead is not idle while one of its own Workers runs, or has news for it.
fn activity_between_turns(lead: &Controller<'_>) -> Result<Activity, Error> {
    let has_children = lead
        .supervised()?
        .iter()
        .any(|child| !child.worker.has_ended() || child.has_news());
    Ok(if has_children {
        Activity::WaitingChildren
    } else {
        Activity::Idle
    })
}
