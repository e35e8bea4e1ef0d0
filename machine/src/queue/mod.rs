//! One wait for the Lock, from the first look to the claim. `chart.rs` has its states.
//!
//! No process hands out turns. Each waiter looks at the queue for itself, and tries to take the
//! Lock when its own machine says so. The Lock alone keeps two Tasks apart, so a waiter that is
//! passed over, or two that try at once, can only change the order.
//!
//! A queued Task holds a [`Waiter`], whose inputs and decisions are part of the Task's stream. A
//! caller with no Task, such as `stop`, drives one with no stream.

mod chart;
mod events;
mod lookout;
mod sight;

pub use self::chart::{Claimant, Waiter};
pub use self::events::{Action, Input};
pub use self::lookout::Lookout;
pub use self::sight::{ActiveTask, Holder, Place, Sight, WaitingFor};
