//! Refers to a variable from any place in a shell script, so that the shell takes its value as text.

use std::sync::LazyLock;

use regex::Regex;

/// What is open at a place in a script.
#[derive(Clone, Copy, PartialEq)]
enum Within {
    /// The script itself, `(…)` or `$(…)`.
    Command,
    Backticks,
    SingleQuotes,
    /// `$'…'`.
    DollarQuotes,
    DoubleQuotes,
    Arithmetic,
    HereDocument,
    /// `<<'END'`, in which nothing is expanded.
    QuotedHereDocument,
}

struct HereDocument {
    delimiter: String,
    is_quoted: bool,
    strips_tabs: bool,
}

/// Refuses a place where no variable would be expanded. `before` is the script up to there.
pub fn check_place(before: &str) -> Result<(), String> {
    if cfg!(unix) && within(before) == Within::QuotedHereDocument {
        return Err(
            "a placeholder cannot be filled in a here-document whose delimiter is quoted. Remove those quotes, \
                    or pass the value as an argument of the command."
                .into(),
        );
    }
    Ok(())
}

/// The text that stands for the variable `name` between `before` and `after`.
pub fn reference(name: &str, value: &str, before: &str, after: &str) -> Result<String, String> {
    if cfg!(windows) {
        let is_in_quotes = before.rsplit('\n').next().unwrap_or_default().matches('"').count() % 2 == 1;
        return Ok(if is_in_quotes { format!("!{name}!") } else { format!("\"!{name}!\"") });
    }
    check_place(before)?;
    let within = within(before);
    // There bash would evaluate other text as an expression, which can run a command.
    if (within == Within::Arithmetic || is_compared_as_number(before, after)) && value.parse::<i64>().is_err() {
        return Err("A placeholder in a shell's arithmetic needs a whole number, and its value is none.".into());
    }
    // A `$` or a backslash just before the placeholder is text, and must not join the reference.
    let is_escaped = |text: &str| text.chars().rev().take_while(|letter| *letter == '\\').count() % 2 == 1;
    let follows_dollar = before.strip_suffix('$').is_some_and(|rest| !is_escaped(rest));
    let backslash = if is_escaped(before) { "\\" } else { "" };
    Ok(match within {
        Within::SingleQuotes => format!("'\"${name}\"'"),
        Within::DollarQuotes => format!("{backslash}'\"${name}\"$'"),
        // That `$` starts a variable that is never set, whose default is a `$`.
        Within::HereDocument if follows_dollar => format!("{{MCP_EVALS_UNSET-\\$}}${{{name}}}"),
        _ if follows_dollar => format!("{{MCP_EVALS_UNSET-\\$}}${{{name}+\"${name}\"}}"),
        Within::HereDocument | Within::Arithmetic => format!("{backslash}${{{name}}}"),
        // One word, within double quotes or outside them.
        _ => format!("{backslash}${{{name}+\"${name}\"}}"),
    })
}

/// As in `[[ {{count}} -gt 0 ]]`.
fn is_compared_as_number(before: &str, after: &str) -> bool {
    let is_operator = |word: Option<&str>| matches!(word, Some("-eq" | "-ne" | "-lt" | "-le" | "-gt" | "-ge"));
    let is_in_brackets = before.rfind("[[ ") > before.rfind(" ]]");
    let word_before = before.trim_end_matches(['"', '\'']).split_whitespace().next_back();
    let word_after = after.trim_start_matches(['"', '\'']).split_whitespace().next();
    is_in_brackets && (is_operator(word_before) || is_operator(word_after))
}

/// What is open at the end of `script`.
fn within(script: &str) -> Within {
    let mut open = Vec::new();
    let mut documents = Vec::<HereDocument>::new();
    let mut starts_word = true;
    let mut rest = script;
    while let Some(letter) = rest.chars().next() {
        rest = &rest[letter.len_utf8()..];
        let current = open.last().copied().unwrap_or(Within::Command);
        let is_command = matches!(current, Within::Command | Within::Backticks);
        match (current, letter) {
            (Within::SingleQuotes | Within::DollarQuotes, '\'')
            | (Within::DoubleQuotes, '"')
            | (Within::Backticks, '`')
            | (Within::Command | Within::Arithmetic, ')') => {
                open.pop();
            }
            (Within::SingleQuotes, _) => {}
            (_, '\\') => rest = &rest[rest.chars().next().map_or(0, char::len_utf8)..],
            (Within::DollarQuotes, _) => {}
            (_, '`') => open.push(Within::Backticks),
            (_, '$') if skip(&mut rest, "((") => open.extend([Within::Arithmetic; 2]),
            (_, '$') if skip(&mut rest, "(") => open.push(Within::Command),
            (Within::Arithmetic, '(') => open.push(Within::Arithmetic),
            _ if !is_command => {}
            (_, '(') if skip(&mut rest, "(") => open.extend([Within::Arithmetic; 2]),
            (_, '(') => open.push(Within::Command),
            (_, '$') if skip(&mut rest, "'") => open.push(Within::DollarQuotes),
            (_, '\'') => open.push(Within::SingleQuotes),
            (_, '"') => open.push(Within::DoubleQuotes),
            (_, '#') if starts_word => rest = &rest[rest.find('\n').unwrap_or(rest.len())..],
            (_, '<') if skip(&mut rest, "<<") => {}
            (_, '<') if skip(&mut rest, "<") => documents.extend(HereDocument::opened_by(rest)),
            (_, '\n') => {
                for document in std::mem::take(&mut documents) {
                    match document.text_after(rest) {
                        Some(after) => rest = after,
                        None if document.is_quoted => return Within::QuotedHereDocument,
                        None => {
                            open.push(Within::HereDocument);
                            break;
                        }
                    }
                }
            }
            _ => {}
        }
        starts_word = " \t\n;&|(".contains(letter);
    }
    open.pop().unwrap_or(Within::Command)
}

/// Moves past `prefix`, if `rest` starts with it.
fn skip(rest: &mut &str, prefix: &str) -> bool {
    rest.strip_prefix(prefix).map(|after| *rest = after).is_some()
}

impl HereDocument {
    /// `text` follows a `<<`.
    fn opened_by(text: &str) -> Option<Self> {
        static WORD: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"\A-?[ \t]*((?:'[^']*'|"[^"]*"|[^\s;&|<>()'"])+)"#).expect("a fixed pattern")
        });
        let word = WORD.captures(text)?.get(1)?.as_str();
        let delimiter = word.replace(['\'', '"', '\\'], "");
        Some(Self { is_quoted: delimiter != word, delimiter, strips_tabs: text.starts_with('-') })
    }

    /// What follows the document's last line. None if `body` ends before that line.
    fn text_after<'a>(&self, mut body: &'a str) -> Option<&'a str> {
        loop {
            let (line, after) = body.split_once('\n')?;
            let line = if self.strips_tabs { line.trim_start_matches('\t') } else { line };
            if line == self.delimiter {
                return Some(after);
            }
            body = after;
        }
    }
}
