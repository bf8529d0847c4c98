//! Splitting a stream of bytes into lines of bounded size.

use crate::record::Fault;
use crate::support::files::MEGABYTE;

pub const MAX_MESSAGE_BYTES: usize = 64 * MEGABYTE as usize;

pub fn oversized() -> Fault {
    let megabytes = MAX_MESSAGE_BYTES as u64 / MEGABYTE;
    Fault::server(format!("The server sent a message over the limit of {megabytes} MB. Return less at a time."))
}

#[derive(Debug, PartialEq)]
pub enum Line {
    /// Without its line ending.
    Complete(Vec<u8>),
    /// Given as soon as the limit is passed. The rest of that line is skipped.
    TooLong,
}

#[derive(Default)]
pub struct Lines {
    partial: Vec<u8>,
    skipping: bool,
}

impl Lines {
    pub fn push(&mut self, chunk: &[u8]) -> Vec<Line> {
        self.push_within(chunk, MAX_MESSAGE_BYTES)
    }

    /// At the end of the stream: a last line that has no line ending.
    pub fn finish(&mut self) -> Option<Line> {
        self.push(b"\n").pop().filter(|line| *line != Line::Complete(Vec::new()))
    }

    fn push_within(&mut self, chunk: &[u8], max_bytes: usize) -> Vec<Line> {
        let mut lines = Vec::new();
        for piece in chunk.split_inclusive(|&byte| byte == b'\n') {
            let content = piece.strip_suffix(b"\n");
            if !self.skipping {
                self.partial.extend_from_slice(content.unwrap_or(piece));
            }
            if self.partial.len() > max_bytes {
                self.partial = Vec::new();
                self.skipping = true;
                lines.push(Line::TooLong);
            }
            if content.is_none() {
                continue;
            }
            if self.skipping {
                self.skipping = false;
            } else {
                self.partial.pop_if(|byte| *byte == b'\r');
                lines.push(Line::Complete(std::mem::take(&mut self.partial)));
            }
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn chunking_changes_no_line(texts in prop::collection::vec("[a-z]{0,12}", 0..8), size in 1usize..20) {
            let stream: String = texts.iter().map(|text| format!("{text}\n")).collect();
            let mut lines = Lines::default();
            let found: Vec<_> = stream.as_bytes().chunks(size).flat_map(|chunk| lines.push_within(chunk, 8)).collect();
            let line = |text: String| if text.len() > 8 { Line::TooLong } else { Line::Complete(text.into()) };
            prop_assert_eq!(found, texts.into_iter().map(line).collect::<Vec<_>>());
        }
    }
}
