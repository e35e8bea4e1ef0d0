//! The Instance that is running now, as any process can see it in the log.

use machine::instance::Instance;
use machine::{HasTerminal, Id, Millis};
use replay::{Player, Recording};
use store::{Log, OpenStream, StreamName};

use crate::system::orphans::is_orphan;
use crate::system::processes;

/// The Instance whose process is alive. One that is out of our sight counts while its owner lives.
pub(crate) fn find(log: &Log) -> store::Result<Option<OpenStream<Instance>>> {
    for instance in log.open_streams::<Instance>()?.into_iter().rev() {
        let tree = &instance.view.processes;
        if tree.iter().any(processes::is_alive)
            || (!tree.iter().all(processes::is_known_dead) && !is_orphan(log, &instance)?)
        {
            return Ok(Some(instance));
        }
    }
    Ok(None)
}

/// Its screen, as of a second ago at the most.
pub(crate) fn screen(log: &Log, instance: &OpenStream<Instance>) -> Result<String, replay::Error> {
    // While it is lent, its output goes into its Task's stream.
    match &instance.view.task {
        Some(task) if instance.view.lent => latest_screen(log, task),
        _ => latest_screen(log, &instance.id),
    }
}

fn latest_screen<M: HasTerminal>(log: &Log, id: &Id<M>) -> Result<String, replay::Error> {
    let (mut player, ..) = Player::<M>::new(Recording::from_log(log, StreamName::of(id)))?;
    player.play(Millis(u64::MAX), |_| {})?;
    Ok(player.terminal().text())
}
