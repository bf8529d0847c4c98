//! Takes JSON's and URLs' escapes out of text, and remembers where they stood.
//!
//! Each writer escapes other characters, so a secret is looked for in the decoded text, not in a list of its forms.

/// Enough for a percent-encoded URL in JSON text that was itself twice put into JSON.
const MAX_LAYERS: usize = 4;

/// A text with one layer of escapes taken out.
pub struct Layer {
    pub bytes: Vec<u8>,
    ends: Vec<EscapeEnd>,
}

struct EscapeEnd {
    decoded: usize,
    escaped: usize,
}

/// Each layer decodes the one before it. A text without escapes has none.
pub fn layers(text: &[u8]) -> Vec<Layer> {
    let mut layers: Vec<Layer> = Vec::new();
    while layers.len() < MAX_LAYERS {
        let Some(next) = Layer::of(layers.last().map_or(text, |last| &last.bytes)) else { break };
        layers.push(next);
    }
    layers
}

/// With one layer taken out, where that leaves text.
pub fn decoded(text: &str) -> String {
    Layer::of(text.as_bytes()).and_then(|layer| String::from_utf8(layer.bytes).ok()).unwrap_or_else(|| text.into())
}

impl Layer {
    fn of(text: &[u8]) -> Option<Self> {
        let mut layer = Self { bytes: Vec::new(), ends: Vec::new() };
        let mut done = 0;
        for at in memchr::memchr2_iter(b'\\', b'%', text) {
            if at < done {
                continue;
            }
            let Some((escaped, length)) = read_escape(&text[at..]) else { continue };
            layer.bytes.extend_from_slice(&text[done..at]);
            match escaped {
                Escaped::Byte(byte) => layer.bytes.push(byte),
                Escaped::Letter(letter) => layer.bytes.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes()),
            }
            done = at + length;
            layer.ends.push(EscapeEnd { decoded: layer.bytes.len(), escaped: done });
        }
        if layer.ends.is_empty() {
            return None;
        }
        layer.bytes.extend_from_slice(&text[done..]);
        Some(layer)
    }

    /// Where an offset into this layer lies in the text that it was decoded from.
    pub fn escaped_offset(&self, offset: usize) -> usize {
        let earlier = &self.ends[..self.ends.partition_point(|end| end.decoded <= offset)];
        earlier.last().map_or(offset, |end| end.escaped + (offset - end.decoded))
    }
}

enum Escaped {
    Byte(u8),
    Letter(char),
}

/// The escape that `text` starts with, and its length.
fn read_escape(text: &[u8]) -> Option<(Escaped, usize)> {
    let byte = match text {
        [b'%', ..] => return Some((Escaped::Byte(hexadecimal(text.get(1..3)?)? as u8), 3)),
        [b'\\', b'u', ..] => return read_unicode_escape(text),
        [b'\\', same @ (b'"' | b'\'' | b'\\' | b'/'), ..] => *same,
        [b'\\', b'n', ..] => b'\n',
        [b'\\', b'r', ..] => b'\r',
        [b'\\', b't', ..] => b'\t',
        [b'\\', b'b', ..] => 0x08,
        [b'\\', b'f', ..] => 0x0c,
        _ => return None,
    };
    Some((Escaped::Byte(byte), 2))
}

fn read_unicode_escape(text: &[u8]) -> Option<(Escaped, usize)> {
    const LENGTH: usize = r"\u0000".len();
    let units = text.chunks_exact(LENGTH).map_while(|escape| hexadecimal(escape.strip_prefix(br"\u")?));
    let letter = char::decode_utf16(units).next()?.ok()?;
    Some((Escaped::Letter(letter), letter.len_utf16() * LENGTH))
}

fn hexadecimal(digits: &[u8]) -> Option<u16> {
    digits.iter().try_fold(0, |number, digit| Some(number * 16 + char::from(*digit).to_digit(16)? as u16))
}
