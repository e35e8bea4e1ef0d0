//! Masks a check, for Tasks and Workers alike. Each field is named, so that none gets through.

use machine::evidence::{Check, CheckExit, CheckPlan};
use machine::mask::Mask;

pub(super) fn plan(mask: &Mask, plan: CheckPlan) -> CheckPlan {
    CheckPlan {
        command: mask.text(&plan.command),
        folder: mask.text(&plan.folder),
        limit_ms: plan.limit_ms,
    }
}

pub(super) fn exit(mask: &Mask, exit: CheckExit) -> CheckExit {
    CheckExit {
        exit_code: exit.exit_code,
        output: mask.text(&exit.output),
    }
}

pub(super) fn check(mask: &Mask, check: Check) -> Check {
    Check {
        command: mask.text(&check.command),
        passed: check.passed,
        exit_code: check.exit_code,
        timed_out: check.timed_out,
        error: check.error.map(|error| mask.text(&error)),
        output: mask.text(&check.output),
    }
}
