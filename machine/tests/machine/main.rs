//! The machines in virtual time. Nothing here sleeps.

mod cancel;
mod check;
mod endings;
mod failures;
mod files;
mod gates;
mod halt;
mod instance;
mod mask;
mod newest;
mod queue;
mod replay;
mod rewording;
mod screens;
mod signatures;
mod simulation;
mod snapshot;
mod story;
mod stray_text;
mod submit;
mod task;
mod terminal;
mod watchdog;
mod worker;
