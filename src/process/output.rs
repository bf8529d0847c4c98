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
const SETTLING: Duration = Duration::from_millis(100);

#[derive(Default)]
struct Kept {
    bytes: VecDeque<u8>,
    overflowed: bool,
}

pub struct Output {
    kept: Arc<Mutex<Kept>>,
    ended: CancellationToken,
}

impl Output {
    pub fn tail_of(pipe: impl AsyncRead + Unpin + Send + 'static) -> Self {
        Self::keep(pipe, TAIL_BYTES)
    }

    pub fn keep(mut pipe: impl AsyncRead + Unpin + Send + 'static, max_bytes: usize) -> Self {
        let output = Self { kept: Arc::default(), ended: CancellationToken::new() };
        let (kept, ended) = (output.kept.clone(), output.ended.clone());
        tokio::spawn(async move {
            let mut chunk = Vec::with_capacity(TAIL_BYTES);
            while let Ok(1..) = pipe.read_buf(&mut chunk).await {
                let mut kept = locked(&kept);
                kept.bytes.extend(&chunk);
                chunk.clear();
                let excess = kept.bytes.len().saturating_sub(max_bytes);
                kept.bytes.drain(..excess);
                kept.overflowed |= excess > 0;
            }
            ended.cancel();
        });
        output
    }

    /// Waits for what a process that has exited wrote last.
    pub async fn settle(&self) {
        tokio::time::timeout(SETTLING, self.ended.cancelled()).await.ok();
    }

    /// All of it, unless there was too much.
    pub fn whole(&self) -> Option<String> {
        let (text, overflowed) = self.text();
        (!overflowed).then_some(text)
    }

    /// The last lines as a paragraph to append to a message; empty if there are none.
    pub fn last_lines(&self, secrets: &Secrets) -> String {
        let (text, overflowed) = self.text();
        let text = secrets.redact(&text);
        // Half a line could hold half a secret, which no redaction would find.
        let lines = text.lines().skip(overflowed.into()).filter(|line| !line.trim().is_empty() && !is_node_frame(line));
        let lines: Vec<_> = lines.map(|line| format!("\n  | {}", shortened(line))).collect();
        match lines.rchunks(TAIL_LINES).next() {
            Some(last) => format!("\nIts last lines on stderr:{}", last.concat()),
            None => String::new(),
        }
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
