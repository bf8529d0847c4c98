//! Process groups.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::Mutex;

use libc::{c_int, pid_t};

use super::{procfs, watchdog};
use crate::sync::locked;

pub struct Group {
    leader: pid_t,
    /// The leader's group, then those that its descendants made for themselves.
    ids: Mutex<Vec<pid_t>>,
}

impl Group {
    pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        watchdog::start();
        let child = command.process_group(0).spawn()?;
        let leader = child.id().cast_signed();
        watchdog::watch(leader);
        Ok((child, Self { leader, ids: Mutex::new(vec![leader]) }))
    }

    /// Takes in the descendants that left the group, as browsers do. They can be found only while their parents live.
    pub fn adopt_strays(&self) {
        let mut ids = locked(&self.ids);
        for id in procfs::descendant_groups(self.leader) {
            if !ids.contains(&id) {
                watchdog::watch(id);
                ids.push(id);
            }
        }
    }

    pub fn terminate(&self) {
        self.signal(libc::SIGTERM);
    }

    pub fn kill(&self) {
        self.signal(libc::SIGKILL);
    }

    pub fn is_empty(&self) -> bool {
        locked(&self.ids).iter().all(|&id| !signal_group(id, 0) || procfs::holds_only_zombies(id))
    }

    fn signal(&self, signal: c_int) {
        for &id in locked(&self.ids).iter() {
            signal_group(id, signal);
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        locked(&self.ids).iter().copied().for_each(watchdog::forget);
    }
}

/// Whether the group had a member to receive it.
fn signal_group(id: pid_t, signal: c_int) -> bool {
    // SAFETY: the call takes two integers and touches no memory of ours.
    unsafe { libc::killpg(id, signal) == 0 }
}

pub fn finish() {
    watchdog::stop();
}

pub fn shell_command(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script]);
    command
}
