//! One snapshot on disk: sections, each a heading and its indented lines. A change to them needs a new `VERSION`.

use std::collections::BTreeMap;
use std::path::Path;

use crate::record::{Fault, Image, Result, ToolResult};
use crate::support::files::{self, MEGABYTE};

const TITLE: &str = "mcp-evals snapshot ";
const VERSION: u64 = 1;
const MAX_FILE_BYTES: u64 = 256 * MEGABYTE;
const INDENT: &str = "  ";

#[derive(Default)]
pub struct Contents {
    /// Each of `images` has a digest in place of its data.
    pub result: ToolResult,
    /// A line for each resource or link, with its URI and MIME type.
    pub resources: String,
    /// The saved values that stand in the result as they are, by path.
    pub saved: BTreeMap<String, String>,
}

pub enum Stored {
    Missing,
    Damaged,
    Whole(Box<Contents>),
}

/// The sections of a result, which are what is compared.
pub fn sections(Contents { result, resources, .. }: &Contents) -> String {
    let json = result.json_text();
    let text = json.as_ref().map_or_else(|| result.text.clone(), |json| format!("{json:#}"));
    let mut all = if result.is_error { "error:\n".to_owned() } else { String::new() };
    match &result.structured {
        None => all += &section("text", &text),
        structured if *structured == json => all += &section("text and structured", &text),
        Some(structured) => all += &(section("text", &text) + &section("structured", &format!("{structured:#}"))),
    }
    if !resources.is_empty() {
        all += &section("resources", resources);
    }
    for Image { mime_type, base64: digest } in &result.images {
        all += &section("binary", &format!("{digest} {mime_type}"));
    }
    all
}

/// Control characters are spelt out, so that git takes the file for text.
fn section(heading: &str, text: &str) -> String {
    let mut section = format!("{heading}:\n");
    for line in text.trim_end_matches([' ', '\t', '\r', '\n']).lines() {
        if !line.is_empty() {
            section += INDENT;
        }
        for letter in line.chars() {
            match letter {
                _ if letter.is_control() && letter != '\t' => section += &format!("\\u{:04x}", u32::from(letter)),
                _ => section.push(letter),
            }
        }
        section.push('\n');
    }
    section
}

/// `name` says whose snapshot it is, for a reader.
pub fn write(path: &Path, name: &str, contents: &Contents) -> Result<()> {
    let mut text = format!("{TITLE}{VERSION}\n{}{}", section("of", name), sections(contents));
    if !contents.saved.is_empty() {
        text += &section("saved", &format!("{:#}", serde_json::json!(contents.saved)));
    }
    files::replace(path, |file| file.write_all(text.as_bytes()))
}

pub fn read(path: &Path) -> Result<Stored> {
    if !path.exists() {
        return Ok(Stored::Missing);
    }
    let text = files::read_text(path, MAX_FILE_BYTES)?;
    let mut lines = text.lines();
    let version = lines.next().and_then(|title| title.strip_prefix(TITLE)?.trim().parse::<u64>().ok());
    if version.is_some_and(|version| version > VERSION) {
        let shown = path.display();
        return Err(Fault::suite(format!("The snapshot {shown} is from a later mcp-evals. Upgrade to use it.")));
    }
    Ok(version.and_then(|_| parse(lines)).map_or(Stored::Damaged, |contents| Stored::Whole(contents.into())))
}

fn parse<'a>(lines: impl Iterator<Item = &'a str>) -> Option<Contents> {
    let mut lines = lines.peekable();
    let Contents { mut result, mut resources, mut saved } = Contents::default();
    while let Some(heading) = lines.next() {
        let body = std::iter::from_fn(|| lines.next_if(|line| line.is_empty() || line.starts_with(INDENT)));
        let body = body.map(|line| line.strip_prefix(INDENT).unwrap_or(line)).collect::<Vec<_>>().join("\n");
        match heading {
            "of:" => {}
            "error:" => result.is_error = true,
            "text:" => result.text = body,
            "structured:" => result.structured = Some(serde_json::from_str(&body).ok()?),
            "text and structured:" => {
                result.structured = Some(serde_json::from_str(&body).ok()?);
                result.text = body;
            }
            "binary:" => {
                let (digest, mime_type) = body.split_once(' ').unwrap_or((&body, ""));
                result.images.push(Image { mime_type: mime_type.into(), base64: digest.into() });
            }
            "resources:" => resources = body,
            "saved:" => saved = serde_json::from_str(&body).ok()?,
            _ => return None,
        }
    }
    Some(Contents { result, resources, saved })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_text_reads_back_the_same(text in r#"(text:|error:|\n|\r|  | |\x1b|\x{85}|é|\[1\]|"){0,12}"#, is_error: bool) {
            let result = ToolResult { text, is_error, ..ToolResult::default() };
            let written = sections(&Contents { result, ..Contents::default() });
            let checked_out = written.replace('\n', "\r\n");
            prop_assert_eq!(sections(&parse(checked_out.lines()).unwrap()), written);
        }
    }
}
