//! Names the screen that freebuff shows.
//!
//! The transcript can quote anything, so a screen is first cut into regions by its structure, and
//! the [`Signatures`] then look for wording in the regions that only freebuff itself writes.

mod layout;
mod model;
mod pattern;
mod reading;
mod signatures;

pub(crate) use self::layout::is_timer;
pub(crate) use self::model::Offer;
pub(crate) use self::pattern::Patterns;
pub use self::reading::{FreezeKey, Level, Reading, Screen};
pub use self::signatures::{BadSignatures, Signatures};
