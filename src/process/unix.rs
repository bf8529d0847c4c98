//! Process groups.

use std::collections::BTreeSet;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use libc::{c_int, pid_t};
use listeners::SocketState;

use super::grace::Grace;
use super::trace::ProcessTrace;
use super::{procfs, watchdog};

pub struct Group {
    leader: pid_t,
    /// The groups that the leader's descendants made for themselves.
    detached: Vec<pid_t>,
    grace: Grace,
}

impl Group {
    pub fn spawn(command: &mut Command, grace: Grace) -> io::Result<(Child, Self)> {
        watchdog::start();
        let child = command.process_group(0).spawn()?;
        let leader = child.id().cast_signed();
        watchdog::watch(leader, grace);
        Ok((child, Self { leader, detached: Vec::new(), grace }))
    }

    /// Takes in the descendants that left the group, as browsers do. They can be found only while their parents live.
    pub fn track_detached(&mut self) {
        // The id of a group that has emptied may pass to an unrelated process.
        for id in self.detached.extract_if(.., |id| !has_members(*id)) {
            watchdog::forget(id);
        }
        for id in procfs::descendant_groups(self.leader) {
            if !self.detached.contains(&id) {
                watchdog::watch(id, self.grace);
                self.detached.push(id);
            }
        }
    }

    pub fn terminate(&self, trace: &ProcessTrace) {
        for id in self.ids() {
            if signal_group(id, libc::SIGTERM) {
                trace.line(|| format!("is being stopped: SIGTERM to process group {id}"));
            }
            watchdog::note_terminated(id, self.grace);
        }
    }

    /// Whoever listens on `port`, or else runs behind the launchers. Nobody where the system does not tell.
    fn servers(&self, port: Option<u16>) -> BTreeSet<pid_t> {
        match port {
            Some(port) => self.listeners(port),
            None => procfs::behind_launchers(self.leader).into_iter().collect(),
        }
    }

    pub fn name_server_to_watchdog(&self, port: Option<u16>) {
        if let Some(server) = self.servers(port).into_iter().find(|&server| server != self.leader) {
            watchdog::name_server(self.leader, self.grace, server);
        }
    }

    /// Sends SIGTERM to the server alone, and gives whom it went to.
    pub fn terminate_server(&self, port: Option<u16>, trace: &ProcessTrace) -> Vec<u32> {
        let servers = self.servers(port);
        for &server in &servers {
            signal_process(server, libc::SIGTERM);
            trace.line(|| format!("is being stopped: SIGTERM to process {server}"));
            self.ids().for_each(|id| watchdog::note_terminated(id, self.grace));
        }
        servers.into_iter().map(pid_t::cast_unsigned).collect()
    }

    /// Without the workers of another, which tells them itself.
    fn listeners(&self, port: u16) -> BTreeSet<pid_t> {
        let all = listeners::get_all().unwrap_or_default().into_iter();
        let on_port = all.filter(|one| one.socket.port() == port && one.state == SocketState::Listen);
        let mut members: BTreeSet<_> = on_port.map(|one| one.process.pid.cast_signed()).collect();
        members.retain(|&member| self.ids().any(|id| id == procfs::group_of(member)));
        &members - &members.iter().flat_map(|&member| procfs::children(member)).collect()
    }

    pub fn kill(&self, trace: &ProcessTrace) {
        for id in self.ids() {
            if signal_group(id, libc::SIGKILL) {
                trace.line(|| format!("is being stopped: SIGKILL to process group {id}"));
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.ids().all(|id| !has_members(id) || procfs::holds_only_zombies(id))
    }

    pub fn has_other_listener(&self, port: u16) -> bool {
        procfs::has_listener_outside(&self.ids().collect::<Vec<_>>(), port)
    }

    fn ids(&self) -> impl Iterator<Item = pid_t> {
        std::iter::once(self.leader).chain(self.detached.iter().copied())
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        for id in self.ids() {
            watchdog::forget(id);
        }
    }
}

pub fn is_running(process: u32) -> bool {
    signal_process(process.cast_signed(), 0) && !procfs::is_zombie(process.cast_signed())
}

fn signal_process(process: pid_t, signal: c_int) -> bool {
    // SAFETY: the call takes two integers and touches no memory of ours.
    unsafe { libc::kill(process, signal) == 0 }
}

fn has_members(id: pid_t) -> bool {
    signal_group(id, 0)
}

/// Whether the group had a member to receive it.
fn signal_group(id: pid_t, signal: c_int) -> bool {
    // SAFETY: the call takes two integers and touches no memory of ours.
    unsafe { libc::killpg(id, signal) == 0 }
}

pub fn clean_up() {
    watchdog::stop();
}

pub fn shell_command(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script]);
    command
}
