//! Job Objects, by which Windows ends a terminal's processes when their owner dies.

use std::os::windows::io::{AsRawHandle, OwnedHandle, RawHandle};
use std::sync::{Mutex, PoisonError};
use std::{io, ptr};

use machine::Pid;
use portable_pty::Child;
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_BREAKAWAY_OK,
    JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE, JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation,
    SetInformationJobObject, TerminateJobObject,
};
use windows_sys::Win32::System::Threading::GetCurrentProcess;

use super::system::owned;
use crate::trace::OrTrace;

/// Which of the processes that a Job's members start stay outside it.
#[derive(Clone, Copy)]
enum Leavers {
    None = 0,
    ThoseWhoAsk = JOB_OBJECT_LIMIT_BREAKAWAY_OK as isize,
    All = (JOB_OBJECT_LIMIT_BREAKAWAY_OK | JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK) as isize,
}

/// The Job that this process itself is in. The PTY library can't start a child suspended or in a
/// Job, so for that moment this one keeps our children. Otherwise it keeps none.
static CRADLE: Mutex<Option<ProcessGroup>> = Mutex::new(None);

/// The system kills what is in it when this process dies.
pub(crate) struct ProcessGroup(OwnedHandle);

impl ProcessGroup {
    /// Has `spawn` open a terminal and start a child in it. The child and the terminal's host are
    /// in a Job of ours from their first instant. Git Bash leaves any Job that lets it, so only one
    /// that `is_strict` is sure to hold every descendant.
    pub(crate) fn around<T, E: From<io::Error>>(
        is_strict: bool,
        spawn: impl FnOnce() -> Result<(Box<dyn Child + Send + Sync>, T), E>,
    ) -> Result<(Self, Box<dyn Child + Send + Sync>, T), E> {
        let job = Self::new(if is_strict {
            Leavers::None
        } else {
            Leavers::ThoseWhoAsk
        })?;
        let mut cradle = CRADLE.lock().unwrap_or_else(PoisonError::into_inner);
        let cradle = match &mut *cradle {
            Some(cradle) => cradle,
            None => {
                let new = Self::new(Leavers::All)?;
                // SAFETY: it takes no arguments.
                new.add(unsafe { GetCurrentProcess() })?;
                cradle.insert(new)
            }
        };

        cradle.allow(Leavers::ThoseWhoAsk)?;
        let spawned = spawn().and_then(|(mut child, terminal)| {
            if let Err(error) = job.add(child.as_raw_handle().unwrap_or(ptr::null_mut())) {
                // It must not run outside the Job. The error to report is why it can't join.
                child
                    .kill()
                    .or_trace("kill a child that is outside its Job");
                return Err(error.into());
            }
            Ok((job, child, terminal))
        });
        cradle.allow(Leavers::All)?;
        spawned
    }

    /// There is none to search, since the Job holds them all.
    pub(crate) fn session(&self) -> Option<Pid> {
        None
    }

    pub(crate) fn kill(&self) {
        // SAFETY: the handle is open.
        unsafe { TerminateJobObject(self.0.as_raw_handle(), 1) };
    }

    fn new(leavers: Leavers) -> io::Result<Self> {
        // SAFETY: both arguments may be null.
        let job = Self(owned(unsafe {
            CreateJobObjectW(ptr::null(), ptr::null())
        })?);
        job.allow(leavers).map(|()| job)
    }

    fn allow(&self, leavers: Leavers) -> io::Result<()> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags =
            JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | leavers as u32;
        let class = JobObjectExtendedLimitInformation;
        let size = size_of_val(&limits) as u32;
        // SAFETY: the handle is open, and `limits` has the type and size that the class asks for.
        checked(unsafe {
            SetInformationJobObject(
                self.0.as_raw_handle(),
                class,
                (&raw const limits).cast(),
                size,
            )
        })
    }

    fn add(&self, process: RawHandle) -> io::Result<()> {
        // SAFETY: the Job's handle is open, and a bad handle for the process makes the call fail.
        checked(unsafe { AssignProcessToJobObject(self.0.as_raw_handle(), process) })
    }
}

fn checked(result: i32) -> io::Result<()> {
    if result == 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(())
    }
}
