//! Keeping outside text from acting on a terminal, a CI log or a page.

use std::borrow::Cow;

use unicode_width::UnicodeWidthChar;

use crate::support::text::replace_spans;

/// Any message, made safe for a terminal and a CI log. Line breaks are kept.
pub fn plain(text: &str) -> String {
    visible(text).split('\n').map(defuse).collect::<Vec<_>>().join("\n")
}

/// Characters that steer a terminal, reorder or hide text, or are forbidden in XML.
fn is_hidden(letter: char) -> bool {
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
        if is_hidden(letter) {
            shown.push_str(&format!("\\u{:04x}", u32::from(letter)));
        } else {
            shown.push(letter);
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
/// Azure's obeys `##vso[name]`, and TeamCity's `##teamcity[name]`. .NET compares text by culture, which can skip
/// characters that have no width.
pub fn command_breaks(line: &str) -> Vec<usize> {
    if !line.contains([':', '#']) {
        return Vec::new();
    }
    let mut breaks = Vec::new();
    if let Some(at) = line.find(|letter: char| has_width(letter) && !letter.is_whitespace())
        && seems_to_start_with(&line[at..], "::")
    {
        breaks.push(at + 1);
    }
    for (at, _) in line.match_indices('#') {
        if ["##[", "##vso[", "##teamcity["].iter().any(|command| seems_to_start_with(&line[at..], command)) {
            breaks.push(at + 1);
        }
    }
    breaks
}

fn has_width(letter: char) -> bool {
    letter.width() != Some(0)
}

/// Skips the characters that have no width. `mark` is ASCII.
fn seems_to_start_with(text: &str, mark: &str) -> bool {
    text.chars().filter(|&letter| has_width(letter)).take(mark.len()).eq(mark.chars())
}

pub fn defuse(line: &str) -> String {
    with_spaces(line, command_breaks(line))
}

/// `text` with a space put in at each of the byte offsets.
pub fn with_spaces(text: &str, offsets: impl IntoIterator<Item = usize>) -> String {
    replace_spans(text, offsets.into_iter().map(|at| at..at).collect(), |_| " ".to_owned())
}
