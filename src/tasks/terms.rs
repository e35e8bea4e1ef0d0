//! The notice that comes before the first Task.

use machine::Code;
use store::{Log, Note};

use crate::Error;
use crate::config::Config;
use crate::system::person::{Person, Question};

const NOTICE: &str = "\
pi-freebuff operates freebuff by script. freebuff's terms are reported to forbid that on free access. Its service can \
tell a Task from a person's typing, refuses some Tasks and counts strikes, so you risk your account. Read the terms \
first: https://freebuff.com/terms-of-service
freebuff has no sandbox: it runs commands and edits files without asking. Some of its models may train on \
your data. An account that is set to spend without asking does so, whatever confirmCost says. This notice is shown once.";

/// Asks whether to send the first Task, if there is a person to ask.
pub(crate) fn ask_once(config: &Config, person: &Person) -> Result<(), Error> {
    // If the log can't be used, the Task is about to say so.
    let is_due = |log: &Log| log.facts().is_ok_and(|facts| !facts.terms_shown);
    let Some(log) = person
        .is_present()
        .then(|| crate::log::open(&config.plugin_dir).ok())
        .flatten()
        .filter(is_due)
    else {
        return Ok(());
    };
    match person.ask(&Question {
        facts: NOTICE,
        question: "Send this Task to freebuff?",
        is_optional: true,
    }) {
        Some(true) => Ok(log.note(&Note::TermsShown)?),
        Some(false) => {
            let why = "The user did not accept the notice on freebuff's terms, so nothing was sent. Don't retry unless they ask.";
            Err(Code::Declined.because(why).into())
        }
        None => Ok(()),
    }
}

/// Passes the notice to `show`, unless it has been shown before.
pub(crate) fn show_once(log: &Log, show: impl FnOnce(&str)) -> store::Result<()> {
    if log.facts()?.terms_shown {
        return Ok(());
    }
    show(NOTICE);
    log.note(&Note::TermsShown)
}
