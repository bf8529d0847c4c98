//! A small shell that ends our process groups when the host leaves without doing so: on SIGKILL, or a second Ctrl-C.
//!
//! A line `ID WAIT:WAIT` lists a group with its waits before SIGTERM and SIGKILL, and a bare `ID` takes it off the
//! list. A further `:PID` names a server behind a launcher, which gets its SIGTERM first.
//! The host's exit closes this pipe and the stdin of every server, so the waits start then. Where /proc allows,
//! the watchdog takes over reading a server's output, since a write to a pipe with no reader may end it as it saves.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use libc::pid_t;

use super::grace::Grace;
use crate::support::sync::locked;

const SCRIPT: &str = r#"# mcp-evals watchdog
trap '' HUP INT TERM
groups=' '
while read -r id waits; do
  case "$groups" in
    *" $id:"*) rest="${groups#* $id:}"; groups="${groups%% $id:*} ${rest#* }" ;;
  esac
  if [ -n "$waits" ]; then groups="$groups$id:$waits "; fi
done
outlasts() {
  ticks=$2
  while kill -s 0 -- "$1"; do
    if [ "$ticks" -le 0 ]; then return 0; fi
    sleep 0.1
    ticks=$((ticks - 1))
  done
  return 1
}
end_group() {
  if [ "$2" != sent ]; then
    outlasts "-$1" "$2" || return
    if [ -n "$4" ] && [ "$(ps -o pgid= -p "$4" | tr -d ' ')" = "$1" ]; then
      kill -s TERM "$4"
      outlasts "$4" "$3" || outlasts "-$1" 5 || return
    fi
    kill -s TERM -- "-$1" || return
  fi
  outlasts "-$1" "$3" && kill -s KILL -- "-$1"
}
drain_and_end() {
  readers=
  for pipe in "/proc/$1/fd/1" "/proc/$1/fd/2"; do
    if [ -p "$pipe" ]; then cat "$pipe" & readers="$readers:$!"; fi
  done
  end_group "$@"
  kill -s KILL ${readers#:}
}
for group in $groups; do
  (IFS=:; drain_and_end $group) &
done
wait"#;
/// The script's unit of waiting.
const TICK: Duration = Duration::from_millis(100);

static WATCHDOG: Mutex<Option<Child>> = Mutex::new(None);

/// Servers still run on a system with no shell; they can then outlive a host that is killed.
pub fn start() {
    let mut watchdog = locked(&WATCHDOG);
    if watchdog.is_none() {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", SCRIPT]);
        command.env_clear().env("PATH", "/usr/bin:/bin").current_dir("/");
        // Its own group keeps it out of reach of a signal to the host's.
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        *watchdog = command.spawn().ok();
    }
}

pub fn watch(group: pid_t, grace: Grace) {
    send_line(&format!("{group} {}:{}\n", ticks(grace.before_terminate), ticks(grace.before_kill)));
}

pub fn name_server(group: pid_t, grace: Grace, server: pid_t) {
    send_line(&format!("{group} {}:{}:{server}\n", ticks(grace.before_terminate), ticks(grace.before_kill)));
}

/// Keeps the watchdog from sending a second SIGTERM.
pub fn note_terminated(group: pid_t, grace: Grace) {
    send_line(&format!("{group} sent:{}\n", ticks(grace.before_kill)));
}

pub fn forget(group: pid_t) {
    send_line(&format!("{group}\n"));
}

pub fn stop() {
    let watchdog = locked(&WATCHDOG).take();
    if let Some(mut watchdog) = watchdog {
        // `wait` closes its stdin first.
        watchdog.wait().ok();
    }
}

fn ticks(wait: Duration) -> u128 {
    wait.as_millis().div_ceil(TICK.as_millis())
}

fn send_line(line: &str) {
    if let Some(watchdog) = locked(&WATCHDOG).as_mut()
        && let Some(pipe) = &mut watchdog.stdin
    {
        pipe.write_all(line.as_bytes()).ok();
    }
}
