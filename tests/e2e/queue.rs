//! The one queue of all processes, with `cancel`, `run --detach` and `wait`.
//!
//! These check that real processes see each other. The queue's rules and times are tested in
//! `machine/tests/machine/queue.rs`.

use std::fs;
use std::io::{BufRead, BufReader};

use serde_json::json;

use crate::support::*;

#[test]
fn tasks_run_in_the_order_of_their_submits() {
    let scratch = slow();
    let first = scratch.start_working("Be slow.");
    let active = scratch.json(&["status"])["activeTask"]["taskId"].take();
    let mut waiters = ["B.", "C.", "D."].map(|prompt| scratch.start_queued(prompt));

    let lapsed = scratch.json(&["wait", &waiters[2].1, "--timeout", "0"]);
    let waiting_for = format!("Task {}", active.as_str().unwrap());
    assert_has(
        &lapsed,
        json!({"phase": "queued", "position": 3, "waitingFor": waiting_for, "exit": 3}),
    );

    for (position, (waiter, _)) in (1..).zip(&mut waiters) {
        let mut told = String::new();
        BufReader::new(waiter.stderr.as_mut().unwrap())
            .read_line(&mut told)
            .unwrap();
        let place = format!("position {position} in the queue, waiting for {waiting_for}");
        assert!(told.contains(&place), "{told}");
    }

    scratch.release();
    assert_has(&finish(first), json!({"phase": "done"}));
    for (waiter, id) in waiters {
        assert_has(&finish(waiter), json!({"phase": "done", "position": null}));
        let timeline = scratch.text(&["show", &id, "--timeline"]);
        assert!(timeline.contains("[queue.first]"), "{timeline}");
    }
    assert_eq!(
        scratch.submitted(),
        ["Task: Be slow.", "Task: B.", "Task: C.", "Task: D."]
    );
    scratch.assert_clean();
}

#[test]
fn a_dead_waiter_and_a_cancelled_one_leave_the_queue() {
    let scratch = slow();
    let first = scratch.start_working("Be slow.");
    let [
        (mut killed, killed_id),
        (cancelled, cancelled_id),
        (last, last_id),
    ] = ["B.", "C.", "D."].map(|prompt| scratch.start_queued(prompt));
    killed.kill().unwrap();
    killed.wait().unwrap();
    assert_has(
        &scratch.json(&["cancel", &cancelled_id]),
        json!({"verdict": "cancelled", "exit": 0}),
    );
    assert_has(
        &finish(cancelled),
        json!({"verdict": "cancelled", "exit": 1}),
    );
    assert_has(
        &scratch.json(&["wait", &killed_id]),
        json!({"abandoned": true, "exit": 1}),
    );
    assert_has(
        &scratch.json(&["status"]),
        json!({"queue": {"taskIds": [last_id]}}),
    );

    scratch.release();
    for owner in [first, last] {
        assert_has(&finish(owner), json!({"phase": "done"}));
    }
    assert_eq!(scratch.submitted(), ["Task: Be slow.", "Task: D."]);
    scratch.assert_clean();
}

#[test]
fn cancel_takes_the_active_task_and_leaves_an_ended_one_as_it_is() {
    let scratch = slow();
    assert_has(
        &scratch.json(&["cancel"]),
        json!({"code": "no_active_task", "exit": 2}),
    );
    let first = scratch.start_working("Be slow.");
    let (second, second_id) = scratch.start_queued("B.");
    let cancelled = scratch.json(&["cancel"]);
    assert_has(&cancelled, json!({"verdict": "cancelled", "exit": 0}));
    assert_has(
        &finish(first),
        json!({"taskId": id(&cancelled), "verdict": "cancelled"}),
    );

    assert_has(&finish(second), json!({"phase": "done"}));
    assert!(
        scratch
            .text(&["cancel", &second_id])
            .contains("had ended already: done")
    );
    assert!(files(&scratch.path("plugin/cancels")).is_empty());
    scratch.assert_clean();
}

#[test]
fn a_halt_drops_the_tasks_of_every_process() {
    let scratch = gated(json!({"error": {"message": "REFUSAL", "status": 403}}));
    let first = scratch.start_working("Be slow.");
    let waiters = ["B.", "C."].map(|prompt| scratch.start_queued(prompt));
    scratch.release();
    assert_has(&finish(first), json!({"reason": "policy_refused"}));
    for (waiter, id) in waiters {
        assert_has(&finish(waiter), json!({"code": "halted", "exit": 2}));
        assert_has(
            &scratch.json(&["wait", &id]),
            json!({"code": "halted", "exit": 2}),
        );
    }
    assert_eq!(scratch.started().len(), 1);
}

#[test]
fn a_detached_task_outlives_its_caller_and_ends_as_run_would() {
    let scratch = slow();
    let first = scratch.json(&["run", "--detach", "Be slow, \"日本\"."]);
    assert_eq!(
        first,
        json!({"taskId": id(&first), "phase": "working", "exit": 0})
    );
    let second = scratch
        .text(&["run", "--detach", "--", "--json"])
        .trim()
        .to_owned();
    assert_has(
        &scratch.json(&["wait", "--timeout", "0"]),
        json!({"taskId": second, "position": 1, "exit": 3}),
    );

    scratch.release();
    assert_eq!(scratch.text(&["wait", id(&first)]), "The slow answer.\n");
    let ended = scratch.json(&["wait", &second]);
    assert_has(
        &ended,
        json!({"answer": "The stand-in received: Task: --json", "exit": 0}),
    );
    assert!(
        std::path::Path::new(ended["archivePath"].as_str().unwrap())
            .join("answer.md")
            .exists()
    );
    assert_eq!(scratch.submitted()[0], "Task: Be slow, \"日本\".");

    until("the Lock", || {
        scratch.json(&["status"])["lock"]["state"] == "free"
    });
    scratch.assert_clean();
}

#[test]
fn a_detached_task_that_never_starts_is_reported_as_run_would() {
    let scratch =
        Scratch::new(json!({})).with(json!({"command": {"application": "no-such-freebuff"}}));
    assert_has(
        &scratch.json(&["run", "--detach", " "]),
        json!({"code": "bad_prompt", "exit": 2}),
    );
    assert_has(
        &scratch.json(&["run", "--detach", "--follow-up", "9", "A."]),
        json!({"code": "unknown_task", "exit": 2}),
    );
    assert_has(
        &scratch.json(&["run", "--detach", "A."]),
        json!({"reason": "spawn_failed", "exit": 1}),
    );
}

#[test]
fn a_waiter_says_which_other_program_it_waits_for() {
    let scratch = Scratch::new(json!({}));
    let pid = std::process::id();
    fs::create_dir(scratch.path("plugin")).unwrap();
    fs::write(
        scratch.path("plugin/lock.json"),
        json!({"ownerPid": pid}).to_string(),
    )
    .unwrap();
    let task = scratch.json(&["run", "--detach", "A."]);
    assert_has(&task, json!({"phase": "queued", "position": 0}));
    assert_says(&task["waitingFor"], &format!("pid {pid} (another program)"));

    fs::remove_file(scratch.path("plugin/lock.json")).unwrap();
    assert_has(&scratch.json(&["wait"]), json!({"phase": "done"}));
}

#[test]
fn a_waiter_whose_process_lets_go_of_it_is_abandoned() {
    let scratch = Scratch::new(json!({}));
    let (idler, _) =
        pi_freebuff::tasks::submit(scratch.config(), scratch.request("Never driven.")).unwrap();
    assert_has(
        &scratch.json(&["status"]),
        json!({"queue": {"depth": 1}, "abandoned": []}),
    );

    // Its process lives on, but it has let go of the Task.
    drop(idler);
    assert_has(
        &scratch.json(&["tasks"])["tasks"][0],
        json!({"abandoned": true}),
    );
}

#[cfg(unix)]
mod stopped {
    use rustix::process::Signal;

    use super::*;

    /// Stops a process at a moment when it isn't writing to the log.
    fn stop(scratch: &Scratch, process: &std::process::Child) {
        let turnstile = fs::File::open(scratch.path("plugin/events.db-writer")).unwrap();
        turnstile.lock().unwrap();
        signal(process, Signal::STOP);
    }

    #[test]
    fn a_stopped_waiter_is_passed_over_and_keeps_its_task() {
        let scratch = slow();
        let first = scratch.start_working("Be slow.");
        let [(stopped, _), (last, last_id)] =
            ["B.", "C."].map(|prompt| scratch.start_queued(prompt));
        stop(&scratch, &stopped);
        scratch.release();
        for owner in [first, last] {
            assert_has(&finish(owner), json!({"phase": "done"}));
        }
        let timeline = scratch.text(&["show", &last_id, "--timeline"]);
        assert!(timeline.contains("[queue.pass_stopped]"), "{timeline}");

        signal(&stopped, Signal::CONT);
        assert_has(&finish(stopped), json!({"phase": "done"}));
        assert_eq!(
            scratch.submitted(),
            ["Task: Be slow.", "Task: C.", "Task: B."]
        );
    }

    #[test]
    fn a_stopped_owner_is_named_and_its_task_can_still_be_cancelled() {
        let scratch = slow().with(json!({"timings": {"claimMs": 300}}));
        let owner = scratch.start_working("Be slow.");
        stop(&scratch, &owner);
        let refusal = scratch.run("B.");
        assert_has(&refusal, json!({"code": "lock_busy"}));
        assert_says(
            &refusal["message"],
            &format!("pid {}, seems to be stopped", owner.id()),
        );

        let cancelled = scratch.json(&["cancel"]);
        assert_has(&cancelled, json!({"phase": "working", "exit": 0}));
        assert!(
            cancelled["warnings"]
                .to_string()
                .contains("Its freebuff was ended"),
            "{cancelled}"
        );
        assert_eq!(scratch.running(), []);

        signal(&owner, Signal::CONT);
        assert_has(&finish(owner), json!({"verdict": "cancelled"}));
        scratch.assert_clean();
    }
}

/// The caller is in a Job that dies with it, as a Worker's commands are.
#[cfg(windows)]
#[test]
fn a_detached_task_outlives_its_callers_job() {
    use std::io::Write;
    use std::os::windows::io::AsRawHandle;
    use std::ptr::null;

    use windows_sys::Win32::System::JobObjects::*;

    let scratch = slow();
    let mut caller = scratch
        .command(&["run", "--json", "--detach", "-"])
        .stdin(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_BREAKAWAY_OK;
    // SAFETY: the handles are open, and `limits` has the type and size that the class asks for.
    let job = unsafe {
        let job = CreateJobObjectW(null(), null());
        let size = size_of_val(&limits) as u32;
        SetInformationJobObject(
            job,
            JobObjectExtendedLimitInformation,
            (&raw const limits).cast(),
            size,
        );
        assert_ne!(AssignProcessToJobObject(job, caller.as_raw_handle()), 0);
        job
    };
    caller
        .stdin
        .take()
        .unwrap()
        .write_all(b"A slow one.")
        .unwrap();
    let task = finish(caller);
    // SAFETY: the handle is open.
    unsafe { TerminateJobObject(job, 1) };

    scratch.release();
    assert_has(
        &scratch.json(&["wait", id(&task)]),
        json!({"phase": "done"}),
    );
}
