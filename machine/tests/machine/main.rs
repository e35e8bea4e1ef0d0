//! The machines in virtual time. Nothing here sleeps.

mod instance;
mod screens;
mod signatures;
mod simulation;
mod story;
mod task;
mod worker;
