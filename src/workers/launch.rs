//! From the arguments of `worker_start` to a Worker that is ready.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use machine::worker::{Lifecycle, Role, Start, Topic, Worker, WorkerId};
use machine::{Code, JobId, Refusal};
use store::{Note, WorkerView};

use super::host::{Assignment, Opener, ROLE_VAR};
use super::{AgentCommand, Controller, NewWorker, until};
use crate::config::Config;
use crate::files::git_root;
use crate::jobs::ticket::{self, HandOver, Ticket};
use crate::jobs::{WorkerWishes, copies};
use crate::system::recorder::new_id;
use crate::system::{Environment, processes};
use crate::text::given;
use crate::{Error, jobs};

/// The host gives its agent a minute, which a person's typing can renew. This is for a host that
/// says nothing.
const READY: Duration = Duration::from_secs(600);

/// What a Worker takes from its controller's process.
pub(crate) struct Launcher<'a> {
    pub(crate) cwd: &'a Path,
    pub(crate) env: &'a BTreeMap<String, String>,
    /// The `pi-freebuff` binary.
    pub(crate) cli: &'a Path,
    pub(crate) agent: &'a AgentCommand,
}

impl Controller<'_> {
    /// Starts a Worker's host, and returns once that has opened its stream, with any warnings about
    /// its copy.
    pub(crate) async fn launch(
        &self,
        new: &NewWorker,
        launcher: &Launcher<'_>,
        publish: &impl Fn(String),
    ) -> Result<(WorkerId, Vec<String>), Error> {
        let environment: Environment = launcher.env.iter().collect();
        let is_lead = is_lead(&environment, new.role)?;
        let openers = Opener::all(&environment, launcher.cli)?;
        let id = new_id::<Worker>(self.log, JobId::WORKER_PREFIX)?;
        let mut start = Start {
            lead: is_lead.then(processes::this),
            ..new.start(id.clone(), launcher.cwd, &environment)?
        };

        let config = Config::load(&environment)?.with_cli(launcher.cli);
        let project = git_root(&start.cwd);
        let config = config.for_project(project, &start.cwd);
        let wanted = given(&new.check);
        let wanted = wanted
            .as_deref()
            .map(|command| (command, start.cwd.as_path()));
        start.check = jobs::check::plan(&config, project, wanted, config.check.as_ref())?;
        let job = id.clone().into();
        let wishes = WorkerWishes {
            cwd: start.cwd.clone(),
            isolate: new.isolate,
            setup: given(&new.setup),
        };
        let prepared = jobs::prepare_worker(self.log, &config, &job, wishes, publish).await?;
        start.files = prepared.files;

        let started = Note::WorkerStarted(id.clone(), self.session.to_owned());
        self.log.note(&started)?;
        let mut assignment = Assignment {
            agent: launcher.agent.arguments(launcher.cwd, &start.agent_cwd()),
            env: launcher
                .env
                .clone()
                .into_iter()
                .chain(launcher.agent.env.clone())
                .collect(),
            plugin_dir: self.log.dir().0.clone(),
            original: prepared.original,
            start,
        };
        let mut causes = String::new();
        for opener in openers {
            assignment.start.window = opener.window;
            let title = &assignment.start.title;
            let open = |ticket: &Ticket, errors| opener.open(&environment, title, ticket, errors);
            match ticket::hand_over(self.log, &job, &assignment, &opener.program, open).await? {
                HandOver::Taken => {
                    // Its first snapshot is the Target's newest now, so earlier Workers' can be
                    // thinned.
                    jobs::thinning::start_if_due(&config);
                    return Ok((id, prepared.warnings));
                }
                HandOver::Unknown(cause) => {
                    let why = format!("{causes}{cause} It may yet appear as Worker {id}.");
                    return Err(Code::DeliveryUnknown.because(why).into());
                }
                HandOver::Withdrawn(cause) => causes += &format!("{cause} "),
            }
        }
        self.give_up(&id)?;
        let why = format!("{causes}Nothing is running.");
        Err(Code::LaunchFailed.because(why).into())
    }

    /// Waits until a new Worker is ready.
    pub(crate) async fn ready(&self, id: &WorkerId) -> Result<WorkerView, Error> {
        let is_up = |worker: &WorkerView| worker.state.lifecycle_state != Lifecycle::Launching;
        let worker = until(self.log, id, READY, is_up).await?;
        let has_had_its_task = worker.state.run_id > 0;
        if !worker.has_ended() || has_had_its_task {
            return Ok(worker);
        }

        let mut inbox = self.log.inbox(id)?.into_iter();
        let end =
            inbox.find(|notice| matches!(notice.topic, Topic::LaunchFailed | Topic::ChildExit));
        let cause = end.map(|notice| notice.summary).unwrap_or_default();
        self.give_up(id)?;
        let why = format!("Worker {id} was never given its task. {cause}");
        Err(Code::LaunchFailed.because(why).into())
    }

    /// Lets go of a Worker that never had its task, and of its copy.
    fn give_up(&self, id: &WorkerId) -> store::Result<()> {
        copies::close(self.log, &id.clone().into())?;
        self.release(id)
    }
}

/// Whether the caller is a lead, unless it may not start an agent with this `role` at all.
fn is_lead(environment: &Environment, role: Role) -> Result<bool, Refusal> {
    match (environment.get(ROLE_VAR), role) {
        (None, _) => Ok(false),
        (Some(own), Role::Worker) if own == "lead" => Ok(true),
        _ => Err(Code::Forbidden
            .because("Only a top-level agent starts leads, and only it or a lead starts Workers.")),
    }
}
