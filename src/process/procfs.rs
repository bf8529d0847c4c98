//! What Linux's /proc says about processes. On other systems these functions find nothing.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use libc::pid_t;

/// The port of a container that one of these starts belongs to a daemon. They fail if it is taken.
const CONTAINER_CLIENTS: [&str; 6] =
    ["docker", "docker-compose", "podman", "podman-compose", "podman-remote", "nerdctl"];
const LAUNCHERS: [&str; 11] = ["sh", "bash", "dash", "zsh", "npm", "npx", "pnpm", "yarn", "tsx", "uv", "uvx"];
/// The state of a socket in /proc/net/tcp.
const LISTENING: &str = "0A";

/// The groups that are led by a descendant of `root`.
pub fn descendant_groups(root: pid_t) -> Vec<pid_t> {
    let mut groups = Vec::new();
    let mut unvisited = children(root);
    while let Some(process) = unvisited.pop() {
        if group_of(process) == process {
            groups.push(process);
        }
        unvisited.extend(children(process));
    }
    groups
}

/// The process that `root` has started, if it is a known launcher, and so on. Any other is taken for the server, as
/// the official clients take it: its children may be helpers that it needs until it has saved.
pub fn behind_launchers(root: pid_t) -> Option<pid_t> {
    let stdin = |process| fs::read_link(format!("/proc/{process}/fd/0")).ok();
    let own = Some(stdin(root)?);
    let launched =
        |&parent: &pid_t| children(parent).into_iter().find(|&child| is_launcher(parent) && stdin(child) == own);
    std::iter::successors(Some(root), launched).last()
}

fn is_launcher(process: pid_t) -> bool {
    let command = fs::read_to_string(format!("/proc/{process}/cmdline")).unwrap_or_default();
    // npm writes its title there, with spaces.
    let mut words = command.split(['\0', ' ']).map(Path::new);
    let program = words.next().and_then(|first| if first.ends_with("node") { words.next() } else { Some(first) });
    program.is_some_and(|path| {
        path.ends_with("tsx/dist/cli.mjs") || LAUNCHERS.iter().any(|name| path.file_stem() == Some(name.as_ref()))
    })
}

/// In a container whose first process reaps no orphans, a dead member stays in its group for ever.
pub fn holds_only_zombies(group: pid_t) -> bool {
    let mut members = numbered_entries("/proc").filter(|&process| group_of(process) == group).peekable();
    members.peek().is_some() && members.all(is_dead)
}

/// Whether a socket that listens on `port` is known to be held by no member of `groups`.
pub fn has_listener_outside(groups: &[pid_t], port: u16) -> bool {
    let mut unexplained = listening_sockets(port);
    for process in numbered_entries("/proc").filter(|&process| groups.contains(&group_of(process))) {
        let name = fs::read_to_string(format!("/proc/{process}/comm")).unwrap_or_default();
        if CONTAINER_CLIENTS.contains(&name.trim()) {
            return false;
        }
        match open_files(process) {
            Ok(files) => unexplained.retain(|socket| !files.contains(socket)),
            // It runs as another user, as under sudo, and may hold any socket.
            Err(ErrorKind::PermissionDenied) if !is_dead(process) => return false,
            Err(_) => {}
        }
    }
    // A server may close a socket with which it only tried the port.
    listening_sockets(port).iter().any(|socket| unexplained.contains(socket))
}

/// As the links in /proc/PID/fd name them.
fn listening_sockets(port: u16) -> Vec<PathBuf> {
    let ending = format!(":{port:04X}");
    let mut sockets = Vec::new();
    for table in ["/proc/net/tcp", "/proc/net/tcp6"] {
        for row in fs::read_to_string(table).unwrap_or_default().lines() {
            if let [_, local_address, _, LISTENING, _, _, _, _, _, inode, ..] =
                row.split_whitespace().collect::<Vec<_>>()[..]
                && local_address.ends_with(&ending)
            {
                sockets.push(format!("socket:[{inode}]").into());
            }
        }
    }
    sockets
}

fn open_files(process: pid_t) -> Result<Vec<PathBuf>, ErrorKind> {
    let mut files = Vec::new();
    for entry in fs::read_dir(format!("/proc/{process}/fd")).map_err(|error| error.kind())?.flatten() {
        match fs::read_link(entry.path()) {
            Ok(file) => files.push(file),
            Err(error) if error.kind() == ErrorKind::PermissionDenied => return Err(error.kind()),
            Err(_) => {}
        }
    }
    Ok(files)
}

pub fn children(process: pid_t) -> Vec<pid_t> {
    let mut children = Vec::new();
    for thread in numbered_entries(&format!("/proc/{process}/task")) {
        let list = fs::read_to_string(format!("/proc/{process}/task/{thread}/children")).unwrap_or_default();
        children.extend(list.split_whitespace().filter_map(|id| id.parse::<pid_t>().ok()));
    }
    children
}

fn is_dead(process: pid_t) -> bool {
    is_zombie(process) || !Path::new(&format!("/proc/{process}")).exists()
}

pub fn is_zombie(process: pid_t) -> bool {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    // The main thread turns zombie first, while the others may still hold ports and locks.
    status.contains("\nState:\tZ") && (status.contains("\nThreads:\t1\n") || status.contains("\nThreads:\t0\n"))
}

fn numbered_entries(folder: &str) -> impl Iterator<Item = pid_t> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

pub fn group_of(process: pid_t) -> pid_t {
    // SAFETY: the call takes an integer and touches no memory of ours.
    unsafe { libc::getpgid(process) }
}
