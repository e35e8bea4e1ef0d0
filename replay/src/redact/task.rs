//! Masks what a Task is told. Each field is named, so that a new one can't get through unmasked.

use machine::chat::ChatLine;
use machine::mask::{LineMask, Mask, Stage};
use machine::queue::{self, Holder, Sight};
use machine::task::{Action, Attached, FollowUp, Input, Released, Start, Task};
use machine::{Event, Key, Millis, Phase, Prompt};
use store::TaskView;

use super::redactor::Redactor;
use super::screen::MaskedScreen;
use super::{evidence, files};
use crate::{Error, Recording, Standing};

pub(super) struct TaskRedactor {
    mask: Mask,
    lines: LineMask,
    stage: Stage,
    /// From when the screen may show the turn. Output can reach us before the Ack does, so this is
    /// our last Enter.
    turn_from: Option<Millis>,
}

impl Redactor for TaskRedactor {
    type Machine = Task;

    fn survey(mut recording: Recording) -> Result<(Self, Start), Error> {
        let (_, start) = recording.start::<Task>()?;
        let mut mask = Mask::new(start.policy.signatures.clone());
        mask.hide_task(&start);

        let mut stage = if start.follow_up.is_some() {
            Stage::Used
        } else {
            Stage::Fresh
        };
        let mut entered = Millis(0);
        let mut is_acked = false;
        let mut has_ended = false;
        while let Some(event) = recording.next_event::<Task>()? {
            match event.value {
                Event::Input(Input::Attached(Attached {
                    keyframe,
                    saved_model,
                    ..
                })) => {
                    stage = if keyframe.is_some() {
                        Stage::Used
                    } else {
                        stage
                    };
                    mask.allow_model(&saved_model.unwrap_or_default());
                }
                Event::Input(input) => hide(&mut mask, &input),
                Event::Decision(decision) => match decision.action {
                    Action::Send(Key::Enter) if !is_acked => entered = event.at,
                    Action::Phase(Phase::Working, _) | Action::Step(_) => is_acked = true,
                    action => has_ended |= matches!(action, Action::Ended(_)),
                },
                _ => continue,
            }
        }

        let masked = masked_start(&mask, &start);
        let lines = LineMask::new(&mask, &start.paste(), &masked.paste(), start.captured);
        Ok((
            Self {
                mask,
                lines,
                stage,
                turn_from: (is_acked || !has_ended).then_some(entered),
            },
            masked,
        ))
    }

    fn screen_at(&mut self, at: Millis) -> (&mut Mask, &mut Stage) {
        if self.turn_from.is_some_and(|from| at >= from) {
            self.stage = Stage::InTurn;
        }
        (&mut self.mask, &mut self.stage)
    }

    fn input(&mut self, input: Input, screen: &MaskedScreen) -> Input {
        let mask = &mut self.mask;
        match input {
            Input::Dropped(refusal) => Input::Dropped(files::refusal(mask, refusal)),
            Input::Queue(queue::Input::Saw(sight)) => {
                Input::Queue(queue::Input::Saw(masked_sight(mask, sight)))
            }
            Input::Warning(text) => Input::Warning(mask.text(&text)),
            Input::SpawnFailed(cause) => Input::SpawnFailed(mask.notice(&cause)),
            Input::LogFailed(cause) => Input::LogFailed(mask.notice(&cause)),
            Input::Attached(Attached {
                instance,
                pid,
                keyframe,
                rival,
                saved_model,
            }) => {
                let keyframe = keyframe.map(|_| screen.keyframe());
                let saved_model = saved_model.map(|id| mask.identifier(id));
                Input::Attached(Attached {
                    instance,
                    pid,
                    keyframe,
                    rival,
                    saved_model,
                })
            }
            Input::Snapshot(snapshot) => Input::Snapshot(Box::new(files::snapshot(*snapshot))),
            Input::Chat(chat, line) => Input::Chat(chat, Box::new(self.lines.line(mask, *line))),
            Input::UserError(text) => Input::UserError(mask.text(&text)),
            Input::Questions(questions) => Input::Questions(
                questions
                    .into_iter()
                    .map(|question| question.map(|text| mask.text(&text)))
                    .collect(),
            ),
            Input::Running(lines) => Input::Running(files::all(mask, &lines)),
            Input::WritesRefused(paths) => Input::WritesRefused(files::paths(mask, &paths)),
            Input::Released(Released {
                work,
                original,
                commands,
                killed_jobs,
                changed_files,
                freebuff_version,
            }) => Input::Released(Released {
                work: work.map(|work| files::work(mask, &work)),
                original: original.map(|original| files::original(mask, &original)),
                commands: files::all(mask, &commands),
                killed_jobs: files::all(mask, &killed_jobs),
                changed_files: changed_files.map(|paths| files::all(mask, &paths)),
                freebuff_version,
            }),
            Input::Checked(exit) => Input::Checked(evidence::exit(mask, exit)),
            Input::Queue(queue::Input::Missed)
            | Input::Continues(_)
            | Input::BuildsOn(_)
            | Input::Claimed
            | Input::CaughtUp
            | Input::LongLine
            | Input::Paused(_)
            | Input::Command(_)
            | Input::Exited(_)
            | Input::Cancel
            | Input::Shutdown
            | Input::OwnerDied => input,
        }
    }

    fn standing(task: &TaskView) -> Standing {
        match task.outcome() {
            Some(outcome) => Standing::Ended(outcome.kind()),
            None => Standing::Running(task.phase.phase),
        }
    }
}

fn masked_start(mask: &Mask, start: &Start) -> Start {
    let Start {
        id,
        prompt,
        target,
        folder,
        check,
        copy,
        setup,
        read_only,
        writable,
        follow_up,
        captured,
        session,
        by_person,
        freebuff_version,
        policy,
    } = start.clone();
    let follow_up = follow_up.map(
        |FollowUp {
             task,
             chat,
             question,
             failed_check,
         }| FollowUp {
            task,
            chat,
            question: question.map(|text| mask.text(&text)),
            failed_check: failed_check.map(|check| evidence::check(mask, check)),
        },
    );
    Start {
        id,
        // Only an export that was made up can hold a prompt that is refused.
        prompt: Prompt::new(&mask.text(prompt.as_str()))
            .or_else(|_| Prompt::new("x"))
            .expect("that one is fine"),
        target: files::path(mask, &target),
        folder: mask.text(&folder),
        check: check.map(|plan| evidence::plan(mask, plan)),
        copy: copy.map(|copy| files::path(mask, &copy)),
        setup: setup.map(|plan| evidence::plan(mask, plan)),
        read_only,
        writable: writable.map(|paths| files::paths(mask, &paths)),
        follow_up,
        captured,
        session: session.map(|id| mask.text(&id)),
        by_person,
        freebuff_version,
        policy,
    }
}

fn masked_sight(mask: &Mask, sight: Sight) -> Sight {
    Sight {
        active: sight.active,
        holder: sight.holder.map(|holder| Holder {
            pid: holder.pid,
            // Another program can write anything here.
            kind: holder.kind.map(|kind| mask.text(&kind)),
            is_watching: holder.is_watching,
            is_own_process: holder.is_own_process,
        }),
        is_leased: sight.is_leased,
        is_silent: sight.is_silent,
        ahead: sight.ahead,
        first: sight.first,
        stopped_ahead: sight.stopped_ahead,
    }
}

/// Hides the words that the model has used.
fn hide(mask: &mut Mask, input: &Input) {
    let texts: Vec<_> = match input {
        Input::Chat(_, line) => {
            let ChatLine {
                prompt,
                full_response,
                runs,
                paths,
                missed,
                ..
            } = &**line;
            prompt
                .iter()
                .chain(full_response)
                .chain(runs.iter().map(|run| &run.command))
                .chain(runs.iter().flat_map(|run| &run.output))
                .chain(paths.iter().chain(missed).map(|(_, path)| path))
                .cloned()
                .collect()
        }
        Input::Questions(questions) => questions.iter().map(ToString::to_string).collect(),
        Input::Running(lines) => lines.clone(),
        Input::Released(Released {
            work: Some(work), ..
        }) => work
            .changes
            .iter()
            .map(|change| change.path.clone())
            .collect(),
        _ => Vec::new(),
    };
    for text in texts {
        mask.hide(&text);
    }
}
