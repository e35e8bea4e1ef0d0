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
    GetStdHandle, ReadConsoleW, STD_ERROR_HANDLE, STD_HANDLE, STD_INPUT_HANDLE, STD_OUTPUT_HANDLE,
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

/// Each read from the console on standard input, in UTF-8, until that closes.
///
/// The standard library drops a Ctrl-Z that ends a read, so one alone would pass for the end of the
/// input. To Pi it is the key that undoes.
pub(crate) fn typed_keys() -> impl Iterator<Item = Vec<u8>> {
    const UNITS: usize = 2048;

    // It keeps half of a surrogate pair for the next read.
    let mut decoder = encoding_rs::UTF_16LE.new_decoder_without_bom_handling();
    let reads = std::iter::from_fn(move || {
        let mut units = [0_u16; UNITS];
        let mut count = 0;
        // SAFETY: the buffer has that many units, and it and `count` outlive the call.
        let is_open = unsafe {
            ReadConsoleW(
                io::stdin().as_raw_handle(),
                units.as_mut_ptr().cast(),
                UNITS as u32,
                &mut count,
                std::ptr::null(),
            )
        } != 0;
        let bytes = units[..count as usize]
            .iter()
            .flat_map(|unit| unit.to_le_bytes());
        // With room for the longest outcome, the decoder takes all of it.
        let mut keys = String::with_capacity(4 * UNITS);
        let _ = decoder.decode_to_string(&Vec::from_iter(bytes), &mut keys, false);
        is_open.then(|| keys.into_bytes())
    });
    // Ctrl-Break ends a read with nothing in it.
    reads.filter(|keys| !keys.is_empty())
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

#[cfg(test)]
mod tests {
    use std::fs::File;

    use windows_sys::Win32::System::Console::{
        INPUT_RECORD, INPUT_RECORD_0, KEY_EVENT, KEY_EVENT_RECORD, KEY_EVENT_RECORD_0,
        SetStdHandle, WriteConsoleInputW,
    };

    use super::*;

    /// Runs the calling test again, in a console of its own. Says whether this is that run.
    fn has_own_console() -> bool {
        const MARK: &str = "PI_FREEBUFF_TEST_CONSOLE";
        if std::env::var_os(MARK).is_some() {
            return true;
        }
        let mut again = Command::new(std::env::current_exe().unwrap());
        again.args(["--exact", std::thread::current().name().unwrap()]);
        let output = hide_window(again.env(MARK, "1")).output().unwrap();
        let said = String::from_utf8_lossy(&output.stdout);
        assert!(said.contains("ok. 1 passed"), "{said}");
        false
    }

    fn press(console: &File, unit: u16) {
        let key = KEY_EVENT_RECORD {
            bKeyDown: 1,
            wRepeatCount: 1,
            uChar: KEY_EVENT_RECORD_0 { UnicodeChar: unit },
            ..Default::default()
        };
        let record = INPUT_RECORD {
            EventType: KEY_EVENT as u16,
            Event: INPUT_RECORD_0 { KeyEvent: key },
        };
        // SAFETY: the handle is open, and the record and the count outlive the call.
        let is_written = unsafe { WriteConsoleInputW(console.as_raw_handle(), &record, 1, &mut 0) };
        assert_ne!(is_written, 0);
    }

    #[test]
    fn ctrl_z_is_a_key_like_any_other() {
        if !has_own_console() {
            return;
        }
        let console = File::options()
            .read(true)
            .write(true)
            .open("CONIN$")
            .unwrap();
        // SAFETY: the handle stays open for as long as it is read from.
        unsafe { SetStdHandle(STD_INPUT_HANDLE, console.as_raw_handle()) };
        crossterm::terminal::enable_raw_mode().unwrap();

        let mut reads = typed_keys();
        for keys in ["\x1a", "a\x1a", "é😀"] {
            keys.encode_utf16().for_each(|unit| press(&console, unit));
            assert_eq!(reads.next().as_deref(), Some(keys.as_bytes()));
        }
    }
}
