//! Hands a Task to the freebuff CLI and gets the answer back, on a log that replays exactly.
//!
//! The `machine` crate decides. This crate tells it what happens, and carries out what it decides.
//! Each module has one subject, and imports only from the rows below its own:
//!
//! | Modules | Subject |
//! |---|---|
//! | [`cli`], [`tools`] | The two fronts: for a terminal, and for OMP |
//! | [`ops`] | What a caller can have done, once for all fronts |
//! | [`doctor`] | Checks against the installed freebuff |
//! | [`keeper`] | The daily run |
//! | [`tasks`], [`workers`] | The queue and a Task's host; a Worker's controller and host |
//! | [`view`] | One model of a result, as text, JSON and HTML |
//! | [`jobs`] | What Tasks and Workers share: what became of the files, undo, apply and copies |
//! | [`log`] | Opening the log, and migrating an older release's |
//! | `error` | What the modules above can fail with |
//! | `confinement` | Where an Instance may write |
//! | [`freebuff`], [`files`] | freebuff's folders, chat log and launch; snapshots, diff and undo |
//! | [`config`] | The settings |
//! | [`system`] | Terminals, processes and the clock |
//! | [`trace`], `text`, `progress` | What every module needs |

pub mod cli;
pub mod config;
pub mod doctor;
pub mod files;
pub mod freebuff;
pub mod jobs;
pub mod keeper;
pub mod log;
pub mod ops;
pub mod system;
pub mod tasks;
pub mod tools;
pub mod trace;
pub mod view;
pub mod workers;

mod confinement;
mod error;
mod progress;
mod text;

pub use self::error::Error;
