//! What Linux's /proc says about processes. On other systems these functions find nothing.

use std::fs;

use libc::pid_t;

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

/// In a container whose first process reaps no orphans, a dead member stays in its group for ever.
pub fn holds_only_zombies(group: pid_t) -> bool {
    let mut members = numbered_entries("/proc").filter(|&process| group_of(process) == group).peekable();
    members.peek().is_some() && members.all(is_dead)
}

fn children(process: pid_t) -> Vec<pid_t> {
    let mut children = Vec::new();
    for thread in numbered_entries(&format!("/proc/{process}/task")) {
        let list = fs::read_to_string(format!("/proc/{process}/task/{thread}/children")).unwrap_or_default();
        children.extend(list.split_whitespace().filter_map(|id| id.parse::<pid_t>().ok()));
    }
    children
}

fn is_dead(process: pid_t) -> bool {
    let Ok(status) = fs::read_to_string(format!("/proc/{process}/status")) else { return true };
    // The main thread turns zombie first, while the others may still hold ports and locks.
    status.contains("\nState:\tZ") && (status.contains("\nThreads:\t1\n") || status.contains("\nThreads:\t0\n"))
}

fn numbered_entries(folder: &str) -> impl Iterator<Item = pid_t> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

fn group_of(process: pid_t) -> pid_t {
    // SAFETY: the call takes an integer and touches no memory of ours.
    unsafe { libc::getpgid(process) }
}
