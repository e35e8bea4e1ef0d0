//! Masks what a Worker is told. Its screen is another agent's, so nothing but its structure stays.

use std::sync::Arc;

use machine::Millis;
use machine::mask::{Mask, Stage};
use machine::worker::{Body, Files, Input, Letter, Model, Report, Start, Test, Worker};
use store::WorkerView;

use super::{MaskedScreen, Redactor, anonymous, files};
use crate::{Error, Recording};

pub(super) struct WorkerRedactor(Mask, Stage);

impl Redactor for WorkerRedactor {
    type Machine = Worker;

    fn survey(mut recording: Recording) -> Result<(Self, Start), Error> {
        let (_, start) = recording.start::<Worker>()?;
        let Start {
            id,
            role,
            title,
            cwd,
            task,
            allowed_paths,
            scope,
            model,
            window,
            lead,
            controller,
            files,
        } = start;
        let mask = Mask::new(Arc::default());
        let start = Start {
            id,
            role,
            title: mask.text(&title),
            cwd: files::path(&mask, &cwd),
            task: mask.text(&task),
            allowed_paths: files::all(&mask, &allowed_paths),
            scope: files::all(&mask, &scope),
            model: self::model(&mask, model),
            window,
            lead: lead.map(anonymous),
            controller: controller.map(anonymous),
            files: files.map(
                |Files {
                     target,
                     copy,
                     first,
                 }| Files {
                    target: files::path(&mask, &target),
                    copy: copy.map(|copy| files::path(&mask, &copy)),
                    first: files::snapshot(first),
                },
            ),
        };
        Ok((Self(mask, Stage::Foreign), start))
    }

    fn screen_at(&mut self, _: Millis) -> (&mut Mask, &mut Stage) {
        (&mut self.0, &mut self.1)
    }

    fn input(&mut self, input: Input, _: &MaskedScreen) -> Input {
        let mask = &mut self.0;
        match input {
            Input::Spawned(process) => Input::Spawned(anonymous(process)),
            Input::SpawnFailed(cause) => Input::SpawnFailed(mask.text(&cause)),
            Input::Letter(Letter { event_id, body }) => Input::Letter(Letter {
                event_id,
                body: letter(mask, body),
            }),
            Input::Changes(paths) => Input::Changes(paths.map(|paths| files::all(mask, &paths))),
            Input::Work(work) => Input::Work(files::work(mask, &work)),
            Input::Applied(refusal) => {
                Input::Applied(refusal.map(|refusal| files::refusal(mask, refusal)))
            }
            Input::Resized(..)
            | Input::Typed(_)
            | Input::Silent
            | Input::Heard
            | Input::Exited(_)
            | Input::HungUp
            | Input::LeadDied
            | Input::Killed
            | Input::OwnerDied => input,
        }
    }

    fn ending(worker: &WorkerView) -> String {
        worker.state.to_string()
    }
}

fn letter(mask: &Mask, body: Body) -> Body {
    match body {
        Body::Send(kind, message) => Body::Send(kind, mask.text(&message)),
        Body::Ready(it) => Body::Ready(model(mask, it)),
        Body::Model(it) => Body::Model(model(mask, it)),
        Body::Wrote(paths) => {
            Body::Wrote(paths.iter().map(|path| files::path(mask, path)).collect())
        }
        Body::Approval(call) => Body::Approval(call.map(|call| mask.text(&call))),
        Body::Report(Report {
            status,
            summary,
            tests,
            open_problems,
        }) => Body::Report(Report {
            status,
            summary: mask.text(&summary),
            tests: tests
                .into_iter()
                .map(|Test { command, passed }| Test {
                    command: mask.text(&command),
                    passed,
                })
                .collect(),
            open_problems: files::all(mask, &open_problems),
        }),
        Body::Stop
        | Body::Close(_)
        | Body::Kill
        | Body::Heartbeat
        | Body::Took(_)
        | Body::Activity(_)
        | Body::Detach => body,
    }
}

/// A user can give a provider or a model any name.
fn model(
    mask: &Mask,
    Model {
        provider,
        model_id,
        thinking_level,
    }: Model,
) -> Model {
    let [provider, model_id, thinking_level] =
        [provider, model_id, thinking_level].map(|name| name.map(|name| mask.text(&name)));
    Model {
        provider,
        model_id,
        thinking_level,
    }
}
