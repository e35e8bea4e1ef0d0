//! The notice that comes before the first Task.

use machine::Code;
use store::{Log, Note};

use crate::config::Config;
use crate::system::person::{Person, Question};
use crate::trace::OrTrace;
use crate::{Error, confinement};

const TERMS: &str = "\
pi-freebuff operates freebuff by script. freebuff's terms are reported to forbid that on free \
access. Its service can tell a Task from a person's typing, refuses some Tasks and counts strikes, \
so you risk your account. Read the terms first: https://freebuff.com/terms-of-service";
const MODELS: &str = "\
Some of its models may train on your data. An account that is set to spend without asking does so, \
whatever confirmCost says. This notice is shown once.";

const DECLINED: &str = "The user did not accept the notice on freebuff's terms, so nothing was \
                        sent. Don't retry unless they ask.";

fn notice(config: &Config) -> String {
    let reach = confinement::describe(config);
    format!(
        "{TERMS}\nfreebuff runs commands and edits files without asking. Here {reach}.\n{MODELS}"
    )
}

/// Asks whether to send the first Task, if there is a person to ask.
pub(super) fn ask_once(config: &Config, person: &Person) -> Result<(), Error> {
    if !person.is_present() {
        return Ok(());
    }
    let log = crate::log::open(&config.plugin_dir)?;
    if log.facts()?.terms_shown {
        return Ok(());
    }
    let question = Question {
        facts: &notice(config),
        question: "Send this Task to freebuff?",
        if_unanswered: Some("it goes ahead"),
    };
    match person.ask(&question) {
        Some(true) => Ok(log.note(&Note::TermsShown)?),
        Some(false) => Err(Code::Declined.because(DECLINED).into()),
        None => Ok(()),
    }
}

/// The notice, unless it has been shown before. From now on it counts as shown.
pub(super) fn take_notice(config: &Config, log: &Log) -> Option<String> {
    if log.facts().is_ok_and(|facts| facts.terms_shown) {
        return None;
    }
    // If the log can't take this, the notice is only shown once more.
    log.note(&Note::TermsShown)
        .or_trace("note that the terms were shown");
    Some(notice(config))
}
