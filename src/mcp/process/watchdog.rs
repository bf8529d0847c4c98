//! A small shell that ends our process groups when the host dies with no chance to, as on SIGKILL.
//!
//! It reads `+ ID` and `- ID` lines. The host's death closes the pipe, and what is still listed then is killed.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::sync::Mutex;

use libc::pid_t;

use super::unix::shell_command;
use crate::sync::locked;

const SCRIPT: &str = r#"# mcp-evals watchdog
trap '' HUP INT TERM
groups=' '
while read -r sign id; do
  case "$sign$groups" in
    +*) groups="$groups$id " ;;
    *" $id "*) groups="${groups%% $id *} ${groups#* $id }" ;;
  esac
done
[ "$groups" = ' ' ] && exit
for id in $groups; do kill -s TERM -- "-$id"; done
sleep 0.2
for id in $groups; do kill -s KILL -- "-$id"; done"#;

static WATCHDOG: Mutex<Option<Child>> = Mutex::new(None);

/// Servers still run on a system with no shell; they only lose this last line of defence.
pub fn start() {
    let mut watchdog = locked(&WATCHDOG);
    if watchdog.is_none() {
        let mut command = shell_command(SCRIPT);
        command.env_clear().env("PATH", "/usr/bin:/bin").current_dir("/");
        // Its own group keeps it out of reach of a signal to the host's.
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        *watchdog = command.spawn().ok();
    }
}

pub fn watch(group: pid_t) {
    tell('+', group);
}

pub fn forget(group: pid_t) {
    tell('-', group);
}

pub fn stop() {
    let watchdog = locked(&WATCHDOG).take();
    if let Some(mut watchdog) = watchdog {
        // `wait` closes its stdin first.
        watchdog.wait().ok();
    }
}

fn tell(sign: char, group: pid_t) {
    if let Some(pipe) = locked(&WATCHDOG).as_mut().and_then(|watchdog| watchdog.stdin.as_mut()) {
        pipe.write_all(format!("{sign} {group}\n").as_bytes()).ok();
    }
}
