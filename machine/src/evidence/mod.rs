//! What shows whether an agent's work is good, whatever the agent says of it.
//!
//! A [`Run`] is a command of the agent's, with how it ended. A [`Check`] is a command of the caller's,
//! which the product runs itself once the agent has answered.

mod check;
mod command_line;
mod output;
mod run;
mod runs;

pub use self::check::{Check, CheckExit, CheckPlan, Interruption};
pub use self::output::{OUTPUT_READ, kept_output};
pub use self::run::Run;
pub(crate) use self::run::lines_or_runs;
pub use self::runs::Runs;
