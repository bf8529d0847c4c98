//! Keeping outside text from acting on a terminal, a CI log or a page.

use std::borrow::Cow;

use unicode_width::UnicodeWidthChar;

use crate::support::text::replace_spans;

/// Any message, made safe for a terminal and a CI log. Line breaks are kept.
pub fn plain(text: &str) -> String {
    visible(text).split('\n').map(defuse).collect::<Vec<_>>().join("\n")
}

/// Characters that steer a terminal, reorder or hide text, or are forbidden in XML.
pub fn is_hidden(letter: char) -> bool {
    match letter {
        '\n' | '\t' => false,
        '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}' => true,
        '\u{feff}' | '\u{fffe}' | '\u{ffff}' => true,
        _ => letter.is_control(),
    }
}

/// Spells out each hidden character as its JSON escape.
pub fn visible(text: &str) -> Cow<'_, str> {
    if !text.contains(is_hidden) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len() + 16);
    for letter in text.replace("\r\n", "\n").chars() {
        match is_hidden(letter) {
            true => shown.push_str(&format!("\\u{:04x}", u32::from(letter))),
            false => shown.push(letter),
        }
    }
    shown.into()
}

pub fn one_line(text: &str) -> String {
    visible(text).replace(['\n', '\t'], " ")
}

/// Where a space must go in one finished line, in ascending order, so that no CI runner takes it for a command.
///
/// GitHub's runner obeys `::name::` after leading blanks and `##[name]` anywhere (actions/runner, ActionCommand.cs);
/// Azure's obeys `##vso[name]`. .NET compares text by culture, which can skip characters that have no width.
pub fn command_breaks(line: &str) -> Vec<usize> {
    if !line.contains([':', '#']) {
        return Vec::new();
    }
    let seen = |from: usize| line[from..].char_indices().filter(|(_, letter)| letter.width() != Some(0));
    let starts = |from: usize, mark: &str| seen(from).map(|(_, letter)| letter).take(mark.len()).eq(mark.chars());
    let first = seen(0).find(|(_, letter)| !letter.is_whitespace()).map(|(at, _)| at);
    let leading = first.filter(|&at| starts(at, "::"));
    let inner = line.match_indices('#').map(|(at, _)| at).filter(|&at| starts(at, "##[") || starts(at, "##vso["));
    leading.into_iter().chain(inner).map(|at| at + 1).collect()
}

pub fn defuse(line: &str) -> String {
    with_spaces(line, command_breaks(line))
}

/// `text` with a space put in at each of the byte offsets.
pub fn with_spaces(text: &str, offsets: impl IntoIterator<Item = usize>) -> String {
    replace_spans(text, offsets.into_iter().map(|at| at..at).collect(), |_| " ".to_owned())
}
