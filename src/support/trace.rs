//! `--verbose`: a line for each process, MCP message and model call.

use std::sync::Arc;
use std::time::Instant;

use super::secrets::Secrets;
use super::text;

const MAX_LINE_CHARS: usize = 2000;

/// Does nothing by default.
#[derive(Clone, Default)]
pub struct Trace(Option<Arc<Sink>>);

struct Sink {
    started: Instant,
    secrets: Secrets,
    write: Box<dyn Fn(String) + Send + Sync>,
}

impl Trace {
    /// `write` gets each line redacted, and with no line break in it.
    pub fn to(secrets: Secrets, write: impl Fn(String) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(Sink { started: Instant::now(), secrets, write: Box::new(write) })))
    }

    /// For work that is needed only to write lines.
    pub fn is_on(&self) -> bool {
        self.0.is_some()
    }

    /// `topic` is one word, such as `mcp`. `message` is called only if the trace is on.
    pub fn line(&self, topic: &str, message: impl FnOnce() -> String) {
        let Some(sink) = &self.0 else { return };
        // Redacting comes first, since a cut could halve a secret.
        let message = text::excerpt(&sink.secrets.redact(&message()), MAX_LINE_CHARS);
        (sink.write)(format!("[{:.3}] {topic}: {message}", sink.started.elapsed().as_secs_f64()));
    }
}
