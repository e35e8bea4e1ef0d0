//! The machines in virtual time. Nothing here sleeps.

mod endings;
mod gates;
mod halt;
mod instance;
mod mask;
mod newest;
mod rewording;
mod screens;
mod signatures;
mod simulation;
mod snapshot;
mod story;
mod stray_text;
mod task;
mod worker;
