//! Tells a Worker's stream.

use machine::text::one_line;
use machine::worker::{Action, Body, Input, Worker};
use machine::{Event, Key, Stamped};

use crate::StepSummary;
use crate::narrate::{Narrated, changed, checked};

impl Narrated for Worker {
    fn add_to_steps(steps: &mut Vec<StepSummary>, event: &Stamped<Event<Self>>) {
        if let Event::Input(Input::Ran(run)) = &event.value {
            steps.push(StepSummary {
                at: Some(event.at),
                runs: vec![run.clone()],
                ..StepSummary::default()
            });
        }
    }

    fn describe(input: &Input) -> Option<String> {
        let line = match input {
            Input::Spawned(agent) => format!("the agent started, pid {}", agent.pid),
            Input::Letter(letter) => match &letter.body {
                Body::Send(kind, message) => {
                    format!("the controller's {}: {message}", kind)
                }
                Body::Stop => "the controller asked for a stop".to_owned(),
                Body::Close(disposition) => {
                    format!("the controller asked to close as {}", disposition)
                }
                Body::ProviderFailed(error) => format!("the model failed: {error}"),
                Body::Kill => "a person asked for a kill".to_owned(),
                Body::Report(report) => {
                    format!("the agent reported {}: {}", report.status, report.summary)
                }
                _ => return None,
            },
            Input::Changes(paths) => changed(paths.as_ref()?)?,
            Input::Ran(run) => format!("$ {run}"),
            Input::Checked(exit) => checked(exit),
            Input::Exited(status) => format!("the agent exited with status {status}"),
            Input::HungUp => "the host was hung up on".to_owned(),
            Input::LeadDied => "the lead was found dead".to_owned(),
            Input::OwnerDied => "the host was found dead".to_owned(),
            Input::Applied(None) => "its changes are in the project".to_owned(),
            Input::Silent => "the heartbeats have stopped".to_owned(),
            Input::Applied(_)
            | Input::Work(_)
            | Input::Original(_)
            | Input::Edited
            | Input::Heard => return None,
            Input::SpawnFailed(_) | Input::Resized(..) | Input::Typed(_) | Input::Killed => {
                return None;
            }
        };
        Some(one_line(&line, 160))
    }

    fn size(input: &Input) -> Option<(u16, u16)> {
        let &Input::Resized(columns, rows) = input else {
            return None;
        };
        Some((columns, rows))
    }

    fn key(action: &Action) -> Option<&Key> {
        let Action::Send(key) = action else {
            return None;
        };
        Some(key)
    }
}
