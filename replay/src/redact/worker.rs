//! Masks what a Worker is told. Its screen is another agent's, so nothing but its structure stays.

use std::sync::Arc;

use machine::Millis;
use machine::mask::{Mask, Stage};
use machine::worker::{Body, Files, Input, Letter, Model, Report, Start, Test, Worker};
use store::WorkerView;

use super::redactor::{Redactor, anonymous};
use super::screen::MaskedScreen;
use super::{evidence, files};
use crate::{Error, Recording, Standing};

pub(super) struct WorkerRedactor {
    mask: Mask,
    stage: Stage,
}

impl Redactor for WorkerRedactor {
    type Machine = Worker;

    fn survey(mut recording: Recording) -> Result<(Self, Start), Error> {
        let (_, start) = recording.start::<Worker>()?;
        // Each field is named, so that a new one can't get through unmasked.
        let Start {
            id,
            role,
            title,
            cwd,
            task,
            allowed_paths,
            scope,
            spelling,
            model,
            window,
            lead,
            controller,
            files,
            check,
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
            spelling,
            model: masked_model(&mask, model),
            window,
            lead: lead.map(anonymous),
            controller: controller.map(anonymous),
            files: files.map(|files| masked_files(&mask, files)),
            check: check.map(|plan| evidence::plan(&mask, plan)),
        };
        let stage = Stage::Foreign;
        Ok((Self { mask, stage }, start))
    }

    fn screen_at(&mut self, _: Millis) -> (&mut Mask, &mut Stage) {
        (&mut self.mask, &mut self.stage)
    }

    fn input(&mut self, input: Input, _: &MaskedScreen) -> Input {
        let mask = &self.mask;
        match input {
            Input::Spawned(process) => Input::Spawned(anonymous(process)),
            Input::SpawnFailed(cause) => Input::SpawnFailed(mask.text(&cause)),
            Input::Letter(Letter { event_id, body }) => Input::Letter(Letter {
                event_id,
                body: masked_body(mask, body),
            }),
            Input::Changes(paths) => Input::Changes(paths.map(|paths| files::all(mask, &paths))),
            Input::Work(work) => Input::Work(files::work(mask, &work)),
            Input::Original(original) => Input::Original(files::original(mask, &original)),
            Input::Applied(refusal) => {
                Input::Applied(refusal.map(|refusal| files::refusal(mask, refusal)))
            }
            Input::Ran(run) => Input::Ran(mask.run(run)),
            Input::Checked(exit) => Input::Checked(evidence::exit(mask, exit)),
            Input::Resized(..)
            | Input::Edited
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

    fn standing(worker: &WorkerView) -> Standing {
        Standing::Worker(worker.state)
    }
}

fn masked_body(mask: &Mask, body: Body) -> Body {
    match body {
        Body::Send(kind, message) => Body::Send(kind, mask.text(&message)),
        Body::Ready(model) => Body::Ready(masked_model(mask, model)),
        Body::Model(model) => Body::Model(masked_model(mask, model)),
        Body::Wrote(paths) => Body::Wrote(files::paths(mask, &paths)),
        Body::Approval(call) => Body::Approval(call.map(|call| mask.text(&call))),
        Body::Report(report) => Body::Report(masked_report(mask, report)),
        Body::ProviderFailed(error) => Body::ProviderFailed(mask.text(&error)),
        Body::Stop
        | Body::Spent(_)
        | Body::Close(_)
        | Body::Kill
        | Body::Heartbeat
        | Body::Took(_)
        | Body::Activity(_)
        | Body::Detach => body,
    }
}

fn masked_files(mask: &Mask, files: Files) -> Files {
    Files {
        target: files::path(mask, &files.target),
        copy: files.copy.map(|copy| files::path(mask, &copy)),
        first: files::snapshot(files.first),
    }
}

fn masked_report(mask: &Mask, report: Report) -> Report {
    let masked_test = |test: Test| Test {
        command: mask.text(&test.command),
        passed: test.passed,
    };
    Report {
        status: report.status,
        summary: mask.text(&report.summary),
        tests: report.tests.into_iter().map(masked_test).collect(),
        open_problems: files::all(mask, &report.open_problems),
    }
}

/// A user can give a provider or a model any name.
fn masked_model(mask: &Mask, model: Model) -> Model {
    let masked = |name: Option<String>| name.map(|name| mask.text(&name));
    Model {
        provider: masked(model.provider),
        model_id: masked(model.model_id),
        thinking_level: masked(model.thinking_level),
    }
}
