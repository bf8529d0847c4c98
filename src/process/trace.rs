//! The `--verbose` lines about one child process.

use std::ffi::OsStr;
use std::process::Command;

use crate::support::secrets;
use crate::support::trace::Trace;

const TOPIC: &str = "process";

#[derive(Clone)]
pub struct ProcessTrace {
    trace: Trace,
    pid: u32,
}

impl ProcessTrace {
    /// Writes the first line. It leaves out the command's environment.
    pub fn start(trace: &Trace, pid: u32, command: &Command) -> Self {
        trace.line(TOPIC, || format!("pid {pid} started {}", describe_command(command)));
        Self { trace: trace.clone(), pid }
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    pub fn is_on(&self) -> bool {
        self.trace.is_on()
    }

    /// `event` follows "pid 123".
    pub fn line(&self, event: impl FnOnce() -> String) {
        self.trace.line(TOPIC, || format!("pid {} {}", self.pid, event()));
    }
}

/// The folder comes first, since a long line is cut at its end.
fn describe_command(command: &Command) -> String {
    let mut words = vec![describe_word(command.get_program())];
    words.extend(command.get_args().map(describe_word));
    let folder = command.get_current_dir().unwrap_or(".".as_ref());
    format!("in {}: {}", folder.display(), words.join(" "))
}

/// Quotes as JSON does, because redaction sees through JSON's escapes and not through a shell's.
fn describe_word(word: &OsStr) -> String {
    let word = word.to_string_lossy();
    if word.is_empty() || word.contains(char::is_whitespace) {
        return serde_json::Value::from(word).to_string();
    }
    // With no flag to name it, a token is not among the known secrets.
    let may_be_token = !word.starts_with('-') && !word.contains(['/', '\\', '.']) && secrets::is_generated(&word);
    if may_be_token { "…".into() } else { word.into_owned() }
}
