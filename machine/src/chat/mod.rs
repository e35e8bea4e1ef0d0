//! What freebuff writes about a chat: its log, line by line, and the questions in its save.

mod call;
mod cause;
mod denied;
mod line;
mod object;
mod question;
mod reader;
mod runs;
mod tools;
mod wording;

pub(crate) use self::cause::{Cause, Causes};
pub(crate) use self::line::UNDISCLOSED;
pub use self::line::{ChatLine, LINE_LIMIT, LoggedError};
pub use self::question::{Choice, Question};
pub use self::reader::{Drift, Reader};
pub(crate) use self::reader::{Meaning, Output};
pub use self::tools::{StartedJob, ToolUse};
pub(crate) use self::wording::LogWording;
