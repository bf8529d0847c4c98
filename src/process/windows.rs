//! Job objects. This file has never been run.

use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::process::{Child, Command};
use std::{io, ptr};

use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_BASIC_ACCOUNTING_INFORMATION, JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectBasicAccountingInformation,
    JobObjectExtendedLimitInformation, QueryInformationJobObject, SetInformationJobObject, TerminateJobObject,
};
use windows_sys::Win32::System::Threading::{CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW};

use super::grace::Grace;
use super::trace::ProcessTrace;

/// Windows kills the job when its handle closes, so the host's death needs no watchdog.
pub struct Group(OwnedHandle);

impl Group {
    pub fn spawn(command: &mut Command, _: Grace) -> io::Result<(Child, Self)> {
        // SAFETY: both arguments may be null.
        let handle = unsafe { CreateJobObjectW(ptr::null(), ptr::null()) };
        checked(!handle.is_null())?;
        // SAFETY: the handle is new, valid and ours alone.
        let job = Self(unsafe { OwnedHandle::from_raw_handle(handle) });

        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
        let class = JobObjectExtendedLimitInformation;
        let size = size_of_val(&limits) as u32;
        // SAFETY: the pointer and size describe `limits`, which is of the type that `class` names.
        checked(unsafe { SetInformationJobObject(handle, class, (&raw const limits).cast(), size) } != 0)?;

        let mut child = command.creation_flags(CREATE_NEW_PROCESS_GROUP | CREATE_NO_WINDOW).spawn()?;
        // SAFETY: both handles are open.
        let assigned = checked(unsafe { AssignProcessToJobObject(handle, child.as_raw_handle()) } != 0);
        // A process that has already exited cannot join a job, and does not need to.
        if assigned.is_err() && child.try_wait()?.is_none() {
            child.kill()?;
            assigned?;
        }
        Ok((child, job))
    }

    /// No descendant can leave a job.
    pub fn track_detached(&mut self) {}

    /// Windows has no signal that asks a process without a console to end, so the job runs on until `kill`.
    pub fn terminate(&self, _: &ProcessTrace) {}

    pub fn name_server_to_watchdog(&self, _: Option<u16>) {}

    pub fn terminate_server(&self, _: Option<u16>, _: &ProcessTrace) -> Vec<u32> {
        Vec::new()
    }

    pub fn kill(&self, trace: &ProcessTrace) {
        trace.line(|| "is being stopped: job terminated".into());
        // SAFETY: the handle is open.
        unsafe { TerminateJobObject(self.0.as_raw_handle(), 1) };
    }

    pub fn has_other_listener(&self, _: u16) -> bool {
        false
    }

    pub fn is_empty(&self) -> bool {
        let mut counts = JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
        let class = JobObjectBasicAccountingInformation;
        let size = size_of_val(&counts) as u32;
        // SAFETY: the pointer and size describe `counts`, which is of the type that `class` names.
        unsafe {
            QueryInformationJobObject(self.0.as_raw_handle(), class, (&raw mut counts).cast(), size, ptr::null_mut())
        };
        counts.ActiveProcesses == 0
    }
}

/// Asked only of what `terminate_server` gives.
pub fn is_running(_: u32) -> bool {
    false
}

fn checked(succeeded: bool) -> io::Result<()> {
    if succeeded { Ok(()) } else { Err(io::Error::last_os_error()) }
}

pub fn clean_up() {}

pub fn shell_command(script: &str) -> Command {
    let mut command = Command::new("cmd.exe");
    // With /S, cmd strips the outer quotes and takes the rest as written.
    command.args(["/D", "/V:ON", "/S", "/C"]).raw_arg(format!("\"{script}\""));
    command
}
