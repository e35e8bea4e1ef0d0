//! Reads recorded streams back: to replay them, to look at them, and to pass them on.

mod compare;
mod export;
mod recording;

pub use compare::{Comparison, Divergence, Inconclusive, compare};
pub use export::export;
pub use recording::{Error, Recording};
