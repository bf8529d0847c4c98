//! The end of what a child writes to a pipe. The pipe is always drained, so that the child never stalls.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio_util::sync::CancellationToken;

use crate::support::secrets::Secrets;
use crate::support::sync::locked;
use crate::support::text;

const TAIL_BYTES: usize = 32 * 1024;
const TAIL_LINES: usize = 15;
const LINE_CHARS: usize = 400;
/// A process in the background may hold the pipe open for ever.
const END_WAIT: Duration = Duration::from_millis(100);

#[derive(Default)]
struct Kept {
    bytes: VecDeque<u8>,
    overflowed: bool,
}

impl Kept {
    fn push(&mut self, chunk: &[u8], max_bytes: usize) {
        self.bytes.extend(chunk);
        if self.bytes.len() > max_bytes {
            self.bytes.drain(..self.bytes.len() - max_bytes);
            self.overflowed = true;
        }
    }
}

pub struct Output {
    kept: Arc<Mutex<Kept>>,
    ended: CancellationToken,
}

impl Output {
    /// Keeps enough for `last_lines`. `observe` sees every chunk, and is dropped at the end of the pipe.
    pub fn tail_of(pipe: impl AsyncRead + Unpin + Send + 'static, observe: impl FnMut(&[u8]) + Send + 'static) -> Self {
        Self::start(pipe, TAIL_BYTES, observe)
    }

    pub fn up_to(pipe: impl AsyncRead + Unpin + Send + 'static, max_bytes: usize) -> Self {
        Self::start(pipe, max_bytes, |_| {})
    }

    fn start(
        mut pipe: impl AsyncRead + Unpin + Send + 'static,
        max_bytes: usize,
        mut observe: impl FnMut(&[u8]) + Send + 'static,
    ) -> Self {
        let kept = Arc::new(Mutex::new(Kept::default()));
        let ended = CancellationToken::new();
        let output = Self { kept: kept.clone(), ended: ended.clone() };
        tokio::spawn(async move {
            let mut chunk = Vec::with_capacity(TAIL_BYTES);
            while let Ok(1..) = pipe.read_buf(&mut chunk).await {
                locked(&kept).push(&chunk, max_bytes);
                observe(&chunk);
                chunk.clear();
            }
            drop(observe);
            ended.cancel();
        });
        output
    }

    /// Waits for what a process that has exited wrote last.
    pub async fn wait_for_end(&self) {
        tokio::time::timeout(END_WAIT, self.ended.cancelled()).await.ok();
    }

    /// All of it, unless there was too much.
    pub fn whole(&self) -> Option<String> {
        let (text, overflowed) = self.text();
        if overflowed { None } else { Some(text) }
    }

    /// The last lines as a paragraph to append to a message; empty if there are none.
    pub fn last_lines(&self, secrets: &Secrets) -> String {
        self.last_lines_on("stderr", secrets)
    }

    /// As `last_lines`, where the pipe is another `stream` than stderr.
    pub fn last_lines_on(&self, stream: &str, secrets: &Secrets) -> String {
        let (text, overflowed) = self.text();
        let text = secrets.redact(&text);
        let mut lines = text.lines();
        if overflowed {
            // Half a line could hold half a secret, which no redaction would find.
            lines.next();
        }
        let lines: Vec<&str> = lines.filter(|line| !line.trim().is_empty() && !is_node_frame(line)).collect();
        if lines.is_empty() {
            return String::new();
        }
        let mut paragraph = format!("\nIts last lines on {stream}:");
        for line in &lines[lines.len().saturating_sub(TAIL_LINES)..] {
            paragraph += "\n  | ";
            paragraph += &shortened(line);
        }
        paragraph
    }

    fn text(&self) -> (String, bool) {
        let mut kept = locked(&self.kept);
        (String::from_utf8_lossy(kept.bytes.make_contiguous()).into_owned(), kept.overflowed)
    }
}

/// Node's own stack frames would push the error itself out of view.
fn is_node_frame(line: &str) -> bool {
    line.trim_start().starts_with("at ") && (line.contains("(node:") || line.contains(" node:"))
}

fn shortened(line: &str) -> String {
    if line.len() > LINE_CHARS { text::excerpt(line, LINE_CHARS) } else { line.trim_end().to_owned() }
}
