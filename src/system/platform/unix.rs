//! Linux and macOS.

use std::io::{IsTerminal, Read};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{self, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{fs, io};

use machine::Pid;
use portable_pty::{Child, MasterPty};
use rustix::io::retry_on_intr;
use rustix::process::{
    Signal, WaitId, WaitIdOptions, WaitOptions, kill_process, kill_process_group, waitid, waitpid,
};
use tokio::signal::unix::{SignalKind, signal};

use crate::trace::OrTrace;

/// How long a killed child may take to be ready for reaping.
const REAPING: Duration = Duration::from_millis(300);

/// Time on a clock that stands still while the machine sleeps, as `Instant` does here.
pub(crate) fn awake_time() -> Duration {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed()
}

/// When a process started, and in which boot if that is what the time counts from.
///
/// Linux works out a start's date from the wall clock, so it moves whenever that is set.
pub(crate) fn birth(process: &sysinfo::Process) -> (u64, Option<String>) {
    static BOOT: LazyLock<Option<String>> = LazyLock::new(|| {
        let id = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
        Some(id.trim().to_owned())
    });

    let started = ticks_since_boot(process.pid()).unwrap_or_else(|| process.start_time());
    (started, BOOT.clone())
}

/// The `starttime` of `/proc/PID/stat`.
fn ticks_since_boot(pid: sysinfo::Pid) -> Option<u64> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    // The program's name is in parentheses, and can hold any character.
    let (_, after_name) = stat.rsplit_once(") ")?;
    after_name.split(' ').nth(19)?.parse().ok()
}

/// Freezes a process, so that it can neither fork nor react to the death of another.
pub(crate) fn suspend(pid: Pid) {
    send(pid, Signal::STOP);
}

/// A full-screen program that suspends itself first puts its terminal back into line mode. That is
/// the only sign: with no shell above it, the signal that should stop it may be dropped.
pub(crate) fn resume_if_suspended(terminal: &dyn MasterPty, leader: Pid) {
    let modes = terminal.get_termios().map(|modes| modes.local_flags.bits());
    if let Some(leader) = native(leader)
        && modes.is_some_and(|modes| modes & libc::ICANON != 0)
    {
        // This fails once the group is gone, and then its leader's exit is reported.
        let _ = kill_process_group(leader, Signal::CONT);
    }
}

pub(crate) fn kill(pid: Pid) {
    send(pid, Signal::KILL);
}

fn send(pid: Pid, signal: Signal) {
    if let Some(pid) = native(pid) {
        // The process may have ended by itself, or be another user's, as under `sudo`.
        let sent = kill_process(pid, signal).map_err(io::Error::from);
        sent.or_trace("signal a process");
    }
}

fn native(pid: Pid) -> Option<rustix::process::Pid> {
    rustix::process::Pid::from_raw(pid.0.try_into().ok()?)
}

/// A terminal child's process group, which also holds the descendants that lost their parent.
pub(crate) struct ProcessGroup(Option<rustix::process::Pid>);

impl ProcessGroup {
    /// Has `spawn` open a terminal and start a child in it, which leads a group of its own.
    pub(crate) fn around<T, E>(
        _is_strict: bool,
        spawn: impl FnOnce() -> Result<(Box<dyn Child + Send + Sync>, T), E>,
    ) -> Result<(Self, Box<dyn Child + Send + Sync>, T), E> {
        let (child, terminal) = spawn()?;
        let leader = child.process_id().map(Pid).and_then(native);
        Ok((Self(leader), child, terminal))
    }

    /// The session that the child leads. Its id is no other's until [`kill`](Self::kill).
    pub(crate) fn session(&self) -> Option<Pid> {
        Some(Pid(self.0?.as_raw_nonzero().get().cast_unsigned()))
    }

    /// Only now is the child reaped, so its group's id can't have become another's.
    pub(crate) fn kill(&self) {
        let Some(child) = self.0 else { return };
        // The group is usually empty by now, which is an error here.
        let _ = kill_process_group(child, Signal::KILL);
        // An answer waits for this, which is all but instant. `Wait` looks too seldom.
        let started = Instant::now();
        while matches!(waitpid(Some(child), WaitOptions::NOHANG), Ok(None))
            && started.elapsed() < REAPING
        {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

/// Waits for the child's exit status, without reaping it.
pub(crate) fn wait_for_exit(child: &mut dyn Child) -> Option<u32> {
    let pid = native(Pid(child.process_id()?))?;
    let wait = |options| retry_on_intr(|| waitid(WaitId::Pid(pid), options));
    // macOS tells of a stop even unasked. So every system is asked, and they all take one path.
    let status = loop {
        let status =
            wait(WaitIdOptions::EXITED | WaitIdOptions::STOPPED | WaitIdOptions::NOWAIT).ok()??;
        if !status.stopped() {
            break status;
        }
        // This takes the stop off the record, and no exit. It fails if the child has ended since.
        let _ = wait(WaitIdOptions::STOPPED | WaitIdOptions::NOHANG);
    };
    // A shell reports a signal in this way too.
    let by_signal = status.terminating_signal().map(|signal| 128 + signal);
    status.exit_status().or(by_signal)?.try_into().ok()
}

/// Whether the system was out of descriptors, processes or memory, which says nothing of the file
/// or the program that was asked for.
pub(crate) fn is_shortage(error: &io::Error) -> bool {
    matches!(
        error.raw_os_error(),
        Some(libc::EMFILE | libc::ENFILE | libc::EAGAIN | libc::ENOMEM)
    )
}

/// Keeps a helper program from opening a console window.
pub(crate) fn hide_window(command: &mut Command) -> &mut Command {
    command
}

/// Has each large block of memory go back to the system once it is freed. glibc would keep those of
/// a long answer's steps.
pub(crate) fn return_large_blocks() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: no pointers are passed.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20);
    }
}

/// Pids go round in order here, so one is not soon reused.
pub(crate) fn claim_on(_: Pid) -> Option<Stdio> {
    None
}

/// Starts a helper whose own children must outlive this process.
pub(crate) fn spawn_opener(command: &mut Command) -> io::Result<process::Child> {
    command.spawn()
}

/// Starts a program that has no part in this process's terminal and signals.
pub(crate) fn spawn_detached(command: &mut Command) -> io::Result<process::Child> {
    in_own_session(command).spawn()
}

fn in_own_session(command: &mut Command) -> &mut Command {
    // SAFETY: `setsid` is one system call, and safe between a fork and an exec.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) }
}

/// The command that runs `line` in `bash`, with no input and in a session of its own.
///
/// A watcher in its group kills that group when the pipe from us closes, as our death closes it.
pub(crate) fn shell_command(bash: &Path, line: &str) -> Command {
    const TETHERED: &str = r#"
        ( { read -r _; kill -KILL 0; } <&3 >/dev/null 2>&1 & ) 3<&0
        exec "$0" -c "$1" </dev/null"#;

    let mut command = Command::new("/bin/sh");
    command.args(["-c", TETHERED]).arg(bash).arg(line);
    in_own_session(command.stdin(Stdio::piped()));
    command
}

/// Whether bytes wait on standard input, which is no terminal. None of them is taken.
pub(crate) fn has_waiting_input() -> bool {
    let input = io::stdin();
    !input.is_terminal() && rustix::io::ioctl_fionread(input).is_ok_and(|waiting| waiting > 0)
}

/// Each read from the terminal on standard input, until that closes.
pub(crate) fn typed_keys() -> impl Iterator<Item = Vec<u8>> {
    let mut buffer = [0; 4096];
    std::iter::from_fn(move || match io::stdin().read(&mut buffer) {
        Ok(length @ 1..) => Some(buffer[..length].to_vec()),
        _ => None,
    })
}

/// Starts a helper that goes on to its end, whatever ends this process.
pub(crate) fn spawn_to_finish(command: &mut Command) -> io::Result<process::Child> {
    spawn_detached(command)
}

/// Listens from now on for a request to exit at once. A hangup is none under `nohup`.
pub(crate) fn terminated() -> io::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let hangup = if is_ignored(libc::SIGHUP) {
        None
    } else {
        Some(signal(SignalKind::hangup())?)
    };
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            Some(()) = async { hangup?.recv().await } => {}
        }
    })
}

fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: zero is a valid `sigaction`, and with no new action the call only fills that one in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Listens from now on for Ctrl-C.
pub(crate) fn interrupts() -> io::Result<tokio::signal::unix::Signal> {
    signal(SignalKind::interrupt())
}

/// While it lives, this process's terminal sends and takes escape sequences. Here it always does.
pub(crate) struct EscapeModes;

impl EscapeModes {
    pub(crate) fn enable() -> Self {
        Self
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::system::processes;

    #[test]
    fn a_stop_is_no_exit() {
        let mut shell = Command::new("sh");
        let mut child = shell.args(["-c", "kill -STOP $$; exit 7"]).spawn().unwrap();
        let process = processes::identify_or_guess(Pid(child.id()));
        while !processes::is_stopped(&process) {
            std::thread::yield_now();
        }
        std::thread::scope(|scope| {
            let waiter = scope.spawn(|| wait_for_exit(&mut child));
            // Only time can show that it goes on waiting.
            std::thread::sleep(Duration::from_millis(100));
            send(process.pid, Signal::CONT);
            assert_eq!(waiter.join().unwrap(), Some(7));
        });
        assert_eq!(child.wait().unwrap().code(), Some(7));
    }
}
