//! Turns Ctrl-C and its like into requests to stop a Task.
//!
//! They are heard on a thread of their own, so nothing that the Task waits for can hold them up.

use std::io;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use tokio::runtime::Runtime;
use tokio::sync::oneshot;

use super::{runtime, say};
use crate::Error;
use crate::system::{platform, processes};
use crate::tasks::Handle;

/// How long a Task that was told to stop at once may take. After that it is left to be Abandoned.
const LAST_CHANCE: Duration = Duration::from_secs(3);

/// Signals go to the Task until this is dropped.
pub(super) struct Forwarding(Option<(oneshot::Sender<()>, JoinHandle<()>)>);

impl Drop for Forwarding {
    /// The thread has a connection to the log, which must be closed before the process exits.
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            // If it has panicked, it has said so and let go of the connection.
            let _ = thread.join();
        }
    }
}

/// The first Ctrl-C cancels the Task. A second, or a request to exit, ends it at once.
pub(super) fn forward_to(task: Handle) -> Result<Forwarding, Error> {
    listen(runtime()?, task).map_err(Error::failed("Signals can't be heard"))
}

fn listen(runtime: Runtime, task: Handle) -> io::Result<Forwarding> {
    let inside = runtime.enter();
    let mut interrupts = platform::interrupts()?;
    let terminated = platform::terminated()?;
    drop(inside);

    let (stop, stopped) = oneshot::channel();
    let forward = async move {
        let two_interrupts = async {
            interrupts.recv().await;
            task.cancel();
            interrupts.recv().await;
        };
        tokio::select! {
            () = terminated => {}
            () = two_interrupts => {}
        }
        task.shut_down();

        tokio::time::sleep(LAST_CHANCE).await;
        processes::kill_tree(&[processes::this()]);
        // Otherwise it is the reader of its answer that is slow.
        if task.is_running() {
            say("The Task did not end in time, so it was abandoned and its freebuff ended.");
        }
        std::process::exit(1);
    };
    let thread = thread::Builder::new()
        .name("signals".to_owned())
        .spawn(move || {
            runtime.block_on(async {
                tokio::select! {
                    _ = stopped => {}
                    () = forward => {}
                }
            });
        })?;
    Ok(Forwarding(Some((stop, thread))))
}
