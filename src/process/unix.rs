//! Process groups.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use libc::{c_int, pid_t};

use super::grace::Grace;
use super::{procfs, watchdog};

pub struct Group {
    leader: pid_t,
    /// The groups that the leader's descendants made for themselves.
    strays: Vec<pid_t>,
    grace: Grace,
}

impl Group {
    pub fn spawn(command: &mut Command, grace: Grace) -> io::Result<(Child, Self)> {
        watchdog::start();
        let child = command.process_group(0).spawn()?;
        let leader = child.id().cast_signed();
        watchdog::watch(leader, grace);
        Ok((child, Self { leader, strays: Vec::new(), grace }))
    }

    /// Takes in the descendants that left the group, as browsers do. They can be found only while their parents live.
    pub fn adopt_strays(&mut self) {
        // The id of a group that has emptied may pass to a stranger.
        for id in self.strays.extract_if(.., |id| !signal_group(*id, 0)) {
            watchdog::forget(id);
        }
        for id in procfs::descendant_groups(self.leader) {
            if !self.strays.contains(&id) {
                watchdog::watch(id, self.grace);
                self.strays.push(id);
            }
        }
    }

    pub fn terminate(&self) {
        for id in self.ids() {
            signal_group(id, libc::SIGTERM);
            watchdog::note_terminated(id, self.grace);
        }
    }

    pub fn kill(&self) {
        for id in self.ids() {
            signal_group(id, libc::SIGKILL);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.ids().all(|id| !signal_group(id, 0) || procfs::holds_only_zombies(id))
    }

    fn ids(&self) -> impl Iterator<Item = pid_t> {
        std::iter::once(self.leader).chain(self.strays.iter().copied())
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        for id in self.ids() {
            watchdog::forget(id);
        }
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
