//! A report is a claim. The agent's own runs and the check can each stand against it.

use machine::evidence::Run;

use super::*;
use crate::check::{exit, plan};

fn ran(command: &str, code: i32) -> Input {
    Input::Ran(Run {
        exit_code: Some(code),
        ..Run::unknown(command.to_owned())
    })
}

fn says_tests_pass() -> Body {
    let passed = |command: &str| Test {
        command: command.into(),
        passed: true,
    };
    Body::Report(Report {
        tests: vec![passed("npm test"), passed("npm run lint")],
        ..report(Status::Completed)
    })
}

fn with_check() -> Story<Worker> {
    let mut story = Story::launching(&Start {
        check: Some(plan()),
        ..start()
    });
    story.gets("ready", Body::Ready(model("m"))).begins();
    story
}

fn being_checked() -> Story<Worker> {
    let mut story = with_check();
    story.reports(Status::Completed).skip_so_far().settles();
    story
}

#[test]
fn a_test_whose_last_run_failed_blocks_acceptance_until_it_passes() {
    let mut story = Story::running();
    story
        .input("a run fails", ran("cd app && npm test", 127))
        .input("an edit", Input::Edited)
        .gets("a report", says_tests_pass())
        .settles()
        .accepts();
    assert_eq!(story.refusal(), Some(Code::NotAcceptable));
    let committed = story.pushes()[0].report.clone().unwrap();
    assert_eq!(committed.contradicted, ["npm test"]);
    assert_eq!(committed.unseen, ["npm run lint"]);

    story
        .sends(Sending::Revision, "Mend it.")
        .begins()
        .input("a run passes", ran("npm test", 0))
        .gets("a report", says_tests_pass())
        .settles()
        .accepts();
    assert_eq!(story.state().task_state, TaskState::Accepted);
}

#[test]
fn a_report_waits_for_its_check_and_a_failed_one_blocks_acceptance() {
    let mut story = being_checked();
    story
        .accepts()
        .input("a person types", Input::Typed(1))
        .wait(60_000)
        .input("it is gone", Input::Checked(exit(None)))
        .accepts();
    assert_eq!(story.refusal(), Some(Code::NotAcceptable));
    assert_snapshot!(story.text);

    let mut story = being_checked();
    story
        .input("it passes", Input::Checked(exit(Some(0))))
        .accepts();
    assert_eq!(story.state().task_state, TaskState::Accepted);
}

#[test]
fn whatever_voids_the_report_ends_its_check() {
    for body in [
        Body::Stop,
        Body::Send(Sending::Note, "Also this.".into()),
        Body::Activity(Activity::Busy),
        Body::Close(Disposition::Abandoned),
    ] {
        let mut story = being_checked();
        story
            .gets("a letter", body)
            .input("it passed", Input::Checked(exit(Some(0))));
        assert!(story.actions.contains(&Action::EndCheck), "{}", story.text);
        assert!(!story.state().is_checking);
        assert!(story.pushes().iter().all(|push| push.report.is_none()));
    }
}

#[test]
fn a_question_is_not_checked() {
    let mut story = with_check();
    story.reports(Status::Question).settles();
    assert_eq!(story.state().task_state, TaskState::WaitingAnswer);
}

#[test]
fn a_providers_error_is_the_cause_of_one_missing_report() {
    let mut story = Story::running();
    story
        .gets("an error", Body::ProviderFailed("402 No credit".into()))
        .settles()
        .sends(Sending::Note, "Again.")
        .begins()
        .settles();
    let named = |push: &&Notice| push.summary.contains("402 No credit");
    assert_eq!(
        Vec::from_iter(story.pushes().iter().map(named)),
        [true, false]
    );
}
