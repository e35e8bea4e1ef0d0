//! Windows.

use std::io;
use std::io::Seek;
use std::os::windows::io::AsHandle;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::{self, Command, Stdio};
use std::time::Duration;

use machine::Pid;
use portable_pty::{Child, MasterPty};
use tokio::signal::windows::{CtrlC, ctrl_break, ctrl_c, ctrl_close};
use windows_sys::Win32::Foundation::{
    ERROR_COMMITMENT_LIMIT, ERROR_NO_SYSTEM_RESOURCES, ERROR_TOO_MANY_OPEN_FILES, FILETIME, HANDLE,
    HANDLE_FLAG_INHERIT, SetHandleInformation,
};
use windows_sys::Win32::System::Console::{
    ENABLE_VIRTUAL_TERMINAL_INPUT, ENABLE_VIRTUAL_TERMINAL_PROCESSING, GetConsoleMode,
    GetStdHandle, STD_ERROR_HANDLE, STD_HANDLE, STD_INPUT_HANDLE, STD_OUTPUT_HANDLE,
    SetConsoleMode,
};
use windows_sys::Win32::System::Pipes::PeekNamedPipe;
use windows_sys::Win32::System::Threading::{
    CREATE_BREAKAWAY_FROM_JOB, CREATE_NO_WINDOW, DETACHED_PROCESS, GetProcessTimes, OpenProcess,
    PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_TERMINATE, TerminateProcess,
};
use windows_sys::Win32::System::WindowsProgramming::QueryUnbiasedInterruptTime;

/// Time on a clock that stands still while the machine sleeps. `Instant` doesn't, here.
pub(crate) fn awake_time() -> Duration {
    let mut ticks = 0;
    // SAFETY: the pointer is to a live `u64`.
    unsafe { QueryUnbiasedInterruptTime(&mut ticks) };
    Duration::from_micros(ticks / 10)
}

/// When a process started, to the tick, because Windows hands a pid out again at once. The date is
/// fixed at its creation, so it needs no boot.
pub(crate) fn birth(process: &sysinfo::Process) -> (u64, Option<String>) {
    let [mut created, mut exited, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: no pointers are passed.
    let handle =
        unsafe { OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, 0, process.pid().as_u32()) };
    if let Ok(process) = owned(handle) {
        // SAFETY: the handle is open, and each pointer is to a live `FILETIME`.
        unsafe {
            GetProcessTimes(
                process.as_raw_handle(),
                &mut created,
                &mut exited,
                &mut kernel,
                &mut user,
            )
        };
    }
    let ticks = u64::from(created.dwHighDateTime) << 32 | u64::from(created.dwLowDateTime);
    (ticks, None)
}

/// Windows has no documented way to freeze a process. Its Job ends a whole tree instead.
pub(crate) fn suspend(_: Pid) {}

/// No program suspends itself here.
pub(crate) fn resume_if_suspended(_: &dyn MasterPty, _: Pid) {}

pub(crate) fn kill(pid: Pid) {
    // SAFETY: no pointers are passed.
    if let Ok(process) = owned(unsafe { OpenProcess(PROCESS_TERMINATE, 0, pid.0) }) {
        // SAFETY: the handle is open.
        unsafe { TerminateProcess(process.as_raw_handle(), 1) };
    }
}

pub(super) fn owned(handle: HANDLE) -> io::Result<OwnedHandle> {
    if handle.is_null() {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: every caller passes a handle that was just opened for them.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

/// The system's heap does so by itself.
pub(crate) fn return_large_blocks() {}

/// A handle, to be a program's standard input. The pid is not reused while that program runs.
pub(crate) fn claim_on(pid: Pid) -> Option<Stdio> {
    // SAFETY: no pointers are passed.
    owned(unsafe { OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, 0, pid.0) })
        .ok()
        .map(Stdio::from)
}

/// Waits for the child's exit status.
pub(crate) fn wait_for_exit(child: &mut dyn Child) -> Option<u32> {
    child.wait().ok().map(|status| status.exit_code())
}

/// Whether the system was out of descriptors, processes or memory, which says nothing of the file
/// or the program that was asked for.
pub(crate) fn is_shortage(error: &io::Error) -> bool {
    let codes = [
        ERROR_TOO_MANY_OPEN_FILES,
        ERROR_NO_SYSTEM_RESOURCES,
        ERROR_COMMITMENT_LIMIT,
    ];
    let code = error.raw_os_error().map(i32::cast_unsigned);
    error.kind() == io::ErrorKind::OutOfMemory || code.is_some_and(|code| codes.contains(&code))
}

/// Keeps a helper program from opening a console window.
pub(crate) fn hide_window(command: &mut Command) -> &mut Command {
    command.creation_flags(CREATE_NO_WINDOW)
}

/// The command that runs `line` in `bash`, with no input and no window. Its Job ends it with us.
pub(crate) fn shell_command(bash: &Path, line: &str) -> Command {
    let mut command = Command::new(bash);
    hide_window(command.args(["-c", line]).stdin(Stdio::null()));
    command
}

/// Whether bytes wait on standard input, which is no terminal. None of them is taken.
pub(crate) fn has_waiting_input() -> bool {
    let input = io::stdin();
    let mut in_pipe = 0;
    let none = std::ptr::null_mut::<u32>();
    // SAFETY: with no buffer it only writes the count. A handle that is no pipe makes it fail.
    unsafe {
        PeekNamedPipe(
            input.as_raw_handle(),
            none.cast(),
            0,
            none,
            &raw mut in_pipe,
            none,
        )
    };
    let in_file = || {
        let mut file = std::fs::File::from(input.as_handle().try_clone_to_owned()?);
        let metadata = file.metadata()?;
        io::Result::Ok(metadata.is_file() && file.stream_position()? < metadata.len())
    };
    in_pipe > 0 || in_file().unwrap_or(false)
}

/// Starts a program that has no part in this process's console, pipes or Job.
pub(crate) fn spawn_detached(command: &mut Command) -> io::Result<process::Child> {
    for stream in [STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, STD_ERROR_HANDLE] {
        // SAFETY: no pointers are passed, and a stream with no handle makes the call fail.
        unsafe { SetHandleInformation(GetStdHandle(stream), HANDLE_FLAG_INHERIT, 0) };
    }
    spawn_outside_job(command, DETACHED_PROCESS)
}

/// Starts a helper, with no window, whose own children must outlive this process.
pub(crate) fn spawn_opener(command: &mut Command) -> io::Result<process::Child> {
    spawn_outside_job(command, CREATE_NO_WINDOW)
}

/// Starts a helper, with no window, that goes on to its end, whatever ends this process.
pub(crate) fn spawn_to_finish(command: &mut Command) -> io::Result<process::Child> {
    spawn_opener(command)
}

/// A Job that lets nobody leave refuses the start, and then the program has to stay in it.
fn spawn_outside_job(command: &mut Command, flags: u32) -> io::Result<process::Child> {
    match command
        .creation_flags(flags | CREATE_BREAKAWAY_FROM_JOB)
        .spawn()
    {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            command.creation_flags(flags).spawn()
        }
        spawned => spawned,
    }
}

/// Listens from now on for a request to exit at once.
pub(crate) fn terminated() -> io::Result<impl Future<Output = ()>> {
    let mut close = ctrl_close()?;
    let mut pause = ctrl_break()?;
    Ok(async move {
        tokio::select! {
            _ = close.recv() => {}
            _ = pause.recv() => {}
        }
    })
}

/// Listens from now on for Ctrl-C.
pub(crate) fn interrupts() -> io::Result<CtrlC> {
    ctrl_c()
}

/// While it lives, this process's console sends and takes escape sequences.
pub(crate) struct EscapeModes([(STD_HANDLE, u32); 2]);

impl EscapeModes {
    pub(crate) fn enable() -> Self {
        let wanted = [
            (STD_INPUT_HANDLE, ENABLE_VIRTUAL_TERMINAL_INPUT),
            (STD_OUTPUT_HANDLE, ENABLE_VIRTUAL_TERMINAL_PROCESSING),
        ];
        Self(wanted.map(|(stream, flag)| {
            let mut mode = 0;
            // SAFETY: the pointer is to a live `u32`, and a handle that is no console makes both
            // calls fail.
            unsafe {
                GetConsoleMode(GetStdHandle(stream), &mut mode);
                SetConsoleMode(GetStdHandle(stream), mode | flag);
            }
            (stream, mode)
        }))
    }
}

impl Drop for EscapeModes {
    fn drop(&mut self) {
        for (stream, mode) in self.0 {
            // SAFETY: no pointers are passed.
            unsafe { SetConsoleMode(GetStdHandle(stream), mode) };
        }
    }
}
