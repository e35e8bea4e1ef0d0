//! A trace of what pi-freebuff does besides its decisions, for finding out why something went
//! wrong.
//!
//! It is off unless [`VARIABLE`] names a file. A trace must be fit to post in public, so an event
//! has only our own wording, ids, numbers and the kinds of errors. An error's message is never in
//! it, since that can quote a path or a prompt.

use std::fs::File;
use std::io;
use std::panic::Location;

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// The variable that names the file to append the trace to.
pub const VARIABLE: &str = "PI_FREEBUFF_TRACE";

/// Starts this process's trace, if the variable asks for one.
pub fn start() {
    let Some(path) = std::env::var_os(VARIABLE).filter(|path| !path.is_empty()) else {
        return;
    };
    // A host runs in another folder than its caller, and may have nowhere to report a failure. A
    // trace that is missing shows that by itself.
    let Ok(file) = File::options().create(true).append(true).open(path) else {
        return;
    };
    // Other crates' events make no promise about what they hold.
    let ours =
        Targets::new().with_targets(["pi_freebuff", "store"].map(|name| (name, Level::DEBUG)));
    let lines = tracing_subscriber::fmt::layer().with_writer(file);
    let subscriber = tracing_subscriber::registry().with(lines).with(ours);
    if tracing::subscriber::set_global_default(subscriber).is_ok() {
        let version = env!("CARGO_PKG_VERSION");
        tracing::info!(version, pid = std::process::id(), "started");
    }
}

/// An error that can say what kind it is, without any of the user's text.
pub(crate) trait Cause {
    fn kind(&self) -> String;
}

impl Cause for io::Error {
    fn kind(&self) -> String {
        format!("io: {:?}", io::Error::kind(self))
    }
}

impl Cause for store::Error {
    fn kind(&self) -> String {
        store::Error::kind(self)
    }
}

impl Cause for machine::Refusal {
    fn kind(&self) -> String {
        self.code.to_string()
    }
}

/// For a failure that the caller can go on from.
pub(crate) trait OrTrace<T> {
    /// The value, or else nothing and a line in the trace. `attempt` follows the words "could not".
    fn or_trace(self, attempt: &'static str) -> Option<T>;
}

impl<T, E: Cause> OrTrace<T> for Result<T, E> {
    #[track_caller]
    fn or_trace(self, attempt: &'static str) -> Option<T> {
        let line = Location::caller();
        self.inspect_err(|error| tracing::warn!(cause = error.kind(), %line, "could not {attempt}"))
            .ok()
    }
}
