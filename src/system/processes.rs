//! Finds and kills processes by who they are, never by pid alone.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use machine::{Pid, Process};
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::platform;

/// How long a killed process may take to go.
const DYING: Duration = Duration::from_millis(700);

/// This process.
pub fn this() -> Process {
    static THIS: LazyLock<Process> = LazyLock::new(|| identify_or_guess(Pid(std::process::id())));
    THIS.clone()
}

/// The running process that has this pid now.
pub fn identify(pid: Pid) -> Option<Process> {
    Table::of(pid).identify(pid)
}

/// One that has exited already gets a start that no later holder of its pid can match.
pub(crate) fn identify_or_guess(pid: Pid) -> Process {
    identify(pid).unwrap_or(Process {
        pid,
        started: u64::MAX,
        boot: None,
    })
}

/// Whether this very process is still running.
pub fn is_alive(process: &Process) -> bool {
    Table::of(process.pid).holds(process)
}

/// Whether this process has surely ended. From a container, one that is older than the container
/// may only be out of sight.
pub(crate) fn is_known_dead(process: &Process) -> bool {
    let predates_init = |init: Process| {
        process.boot.is_some() && init.boot == process.boot && init.started > process.started
    };
    !is_alive(process) && !identify(Pid(1)).is_some_and(predates_init)
}

/// Whether this process can be seen to be stopped, as by Ctrl-Z. On Windows none can, and a look
/// is costly.
pub(crate) fn is_stopped(process: &Process) -> bool {
    if cfg!(windows) {
        return false;
    }
    let table = Table::of(process.pid);
    let status = table.running(process.pid).map(sysinfo::Process::status);
    status == Some(ProcessStatus::Stop) && table.holds(process)
}

/// Whether the process that has this pid now had it at `time` already.
pub(crate) fn was_running_at(pid: Pid, time: SystemTime) -> bool {
    let table = Table::of(pid);
    let started = table
        .running(pid)
        .map(|process| SystemTime::UNIX_EPOCH + Duration::from_secs(process.start_time()));
    // Both times are rough: one is in whole seconds, and Linux works it out from the boot's.
    started.is_some_and(|started| started <= time + Duration::from_secs(2))
}

/// Whether the process with this pid is dead, and waits for its parent to notice.
pub(crate) fn is_unreaped(pid: Pid) -> bool {
    let table = Table::of(pid);
    table.running(pid).is_none()
        && table
            .0
            .is_some_and(|system| system.process(native(pid)).is_some())
}

/// A variable that all of a process's descendants inherit, even those that lose their parent.
#[derive(Clone)]
pub(crate) struct Mark {
    pub(crate) name: &'static str,
    pub(crate) value: String,
}

/// The living members of a process tree.
pub(crate) struct Tree {
    /// Parents come before their children.
    pub(crate) members: Vec<Process>,
    table: Table,
}

impl Tree {
    /// Those of `known` that are running, and all their descendants.
    pub(crate) fn of(known: &[Process]) -> Self {
        Self::search(known, None, None)
    }

    /// With a mark, also those that have left the tree. On Windows its Job Object holds them.
    fn search(known: &[Process], mark: Option<&Mark>, session: Option<Pid>) -> Self {
        let mut table = Table::read(ProcessesToUpdate::All);
        let mut members: Vec<_> = known
            .iter()
            .filter(|process| table.holds(process))
            .cloned()
            .collect();
        if cfg!(unix)
            && let Some(mark) = mark
        {
            let strays = table.strays(mark, session, &members);
            members.extend(strays);
        }
        // The list grows as it is walked, which puts parents before their children.
        let mut next = 0;
        while let Some(parent) = members.get(next).cloned() {
            // On Windows, an old process can name a parent whose pid has been reused since.
            let children: Vec<_> = table
                .children(parent.pid)
                .filter(|child| child.started >= parent.started && !members.contains(child))
                .collect();
            members.extend(children);
            next += 1;
        }
        Self { members, table }
    }

    /// The commands that run under those members which were started with this argument, or are
    /// `known` to be such.
    pub(crate) fn commands_under(&mut self, argument: &str, known: &[Pid]) -> Vec<Brokered> {
        let Some(system) = &mut self.table.0 else {
            return Vec::new();
        };
        let pids: Vec<_> = self
            .members
            .iter()
            .map(|member| native(member.pid))
            .collect();
        system.refresh_processes_specifics(
            ProcessesToUpdate::Some(&pids),
            false,
            basics().with_cmd(UpdateKind::Always),
        );
        let members = || pids.iter().filter_map(|&pid| system.process(pid));
        let brokered = |broker: &Process| {
            let pid = native(broker.pid);
            let is_broker = system.process(pid)?.cmd().iter().any(|arg| arg == argument);
            let children = members().filter(|member| member.parent() == Some(pid));
            (is_broker || known.contains(&broker.pid)).then(|| Brokered {
                broker: broker.clone(),
                line: children.map(command_line).find(|line| !line.is_empty()),
            })
        };
        self.members.iter().filter_map(brokered).collect()
    }
}

/// A command that runs under a process of its own.
pub(crate) struct Brokered {
    pub(crate) broker: Process,
    /// There is none if it can't be read.
    pub(crate) line: Option<String>,
}

/// What a process was asked to run, without the shell that runs it.
fn command_line(process: &sysinfo::Process) -> String {
    let line = match process.cmd() {
        [_shell, flag, line] if flag == "-c" => line.clone(),
        words => words.join(" ".as_ref()),
    };
    line.to_string_lossy().into_owned()
}

/// Kills `known` and their descendants so that none gets to exit politely, and says whether there
/// were any. The whole tree is frozen first, and children die before their parents.
pub(crate) fn kill_tree(known: &[Process]) -> bool {
    kill_marked_tree(known, None, None)
}

/// The same, with the descendants that have left the tree. This process is always spared.
///
/// macOS hides the environment of its own programs, such as `sh`. So the `session` that the tree
/// began in is searched even if nothing in it shows the mark.
pub(crate) fn kill_marked_tree(
    known: &[Process],
    mark: Option<&Mark>,
    session: Option<Pid>,
) -> bool {
    let others = |known: &[Process]| {
        let mut members = Tree::search(known, mark, session).members;
        members.retain(|member| member.pid != this().pid);
        members
    };
    // A process can fork before it is frozen, so the search goes on until it finds nothing new.
    let mut frozen = Vec::new();
    let mut found = others(known);
    while !found.is_empty() {
        for process in &found {
            platform::suspend(process.pid);
        }
        frozen.append(&mut found);
        found = others(&frozen);
        found.retain(|process| !frozen.contains(process));
    }
    for process in frozen.iter().rev() {
        platform::kill(process.pid);
    }

    outwait(&frozen, DYING);
    !frozen.is_empty()
}

/// Kills in the same way, but spares `parent` itself.
pub(crate) fn kill_descendants(parent: &Process) {
    let mut descendants = Tree::of(std::slice::from_ref(parent)).members;
    descendants.retain(|member| member != parent);
    kill_tree(&descendants);
}

/// Returns when all have ended, or after `patience`.
pub(crate) fn outwait(processes: &[Process], patience: Duration) {
    // A kill takes about a millisecond, and an answer waits for it. `Wait` looks too seldom.
    let started = Instant::now();
    while processes.iter().any(is_alive) && started.elapsed() < patience {
        thread::sleep(Duration::from_millis(1));
    }
}

/// The system's processes at one moment.
struct Table(Option<System>);

impl Table {
    /// A table with only this process in it, which is much cheaper than a whole one.
    fn of(pid: Pid) -> Self {
        Self::read(ProcessesToUpdate::Some(&[native(pid)]))
    }

    fn read(which: ProcessesToUpdate<'_>) -> Self {
        Self(System::new().ok().map(|mut system| {
            system.refresh_processes_specifics(which, true, basics());
            system
        }))
    }

    fn running(&self, pid: Pid) -> Option<&sysinfo::Process> {
        let process = self.0.as_ref()?.process(native(pid))?;
        let has_ended = matches!(
            process.status(),
            ProcessStatus::Zombie | ProcessStatus::Dead
        );
        (!has_ended).then_some(process)
    }

    /// Whether this very process was running.
    fn holds(&self, process: &Process) -> bool {
        self.identify(process.pid).as_ref() == Some(process)
    }

    fn identify(&self, pid: Pid) -> Option<Process> {
        let (started, boot) = platform::birth(self.running(pid)?);
        Some(Process { pid, started, boot })
    }

    /// Those outside `members` that have the mark, are in `session`, or share one with a member or
    /// with a marked one. The session gives away a job whose environment is cleared or hidden.
    fn strays(&mut self, mark: &Mark, session: Option<Pid>, members: &[Process]) -> Vec<Process> {
        let Some(system) = &mut self.0 else {
            return Vec::new();
        };
        system.refresh_processes_specifics(
            ProcessesToUpdate::All,
            false,
            basics().with_environ(UpdateKind::Always),
        );
        let variable = OsString::from(format!("{}={}", mark.name, mark.value));
        let is_member = |process: &sysinfo::Process| {
            members
                .iter()
                .any(|member| native(member.pid) == process.pid())
        };
        let is_marked = |process: &sysinfo::Process| process.environ().contains(&variable);

        let all = || system.processes().values();
        let mut sessions: BTreeSet<sysinfo::Pid> = all()
            .filter(|process| is_member(process) || is_marked(process))
            .filter_map(sysinfo::Process::session_id)
            .chain(session.map(native))
            .collect();
        // Our own session holds the user's shell.
        let us = system.process(native(this().pid));
        if let Some(ours) = us.and_then(sysinfo::Process::session_id) {
            sessions.remove(&ours);
        }
        let shares_session = |process: &sysinfo::Process| {
            process
                .session_id()
                .is_some_and(|id| sessions.contains(&id))
        };

        let strays: Vec<Pid> = all()
            .filter(|process| !is_member(process))
            .filter(|process| is_marked(process) || shares_session(process))
            .map(pid_of)
            .collect();
        strays
            .into_iter()
            .filter_map(|pid| self.identify(pid))
            .collect()
    }

    fn children(&self, parent: Pid) -> impl Iterator<Item = Process> {
        let all = self.0.iter().flat_map(|system| system.processes().values());
        all.filter(move |process| process.parent() == Some(native(parent)))
            .filter_map(|child| self.identify(pid_of(child)))
    }
}

fn pid_of(process: &sysinfo::Process) -> Pid {
    Pid(process.pid().as_u32())
}

fn basics() -> ProcessRefreshKind {
    ProcessRefreshKind::nothing().without_tasks()
}

fn native(pid: Pid) -> sysinfo::Pid {
    sysinfo::Pid::from_u32(pid.0)
}
