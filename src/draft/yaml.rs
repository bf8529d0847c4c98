//! A draft as YAML text. Whatever a server or a model wrote stays inside its scalar or its comment.

use serde_json::Value;

use super::evals::Draft;

pub struct Header<'a> {
    /// The path or URL of the suite's JSON Schema.
    pub schema: &'a str,
    pub server: &'a Value,
    pub model: Option<&'a str>,
    /// The model that wrote the tasks.
    pub drafted_by: Option<&'a str>,
}

pub fn render(header: &Header, drafts: &[Draft]) -> String {
    let origin = match header.drafted_by {
        Some(model) => format!("Drafted by {model} from the tool list alone. Check each task against your data."),
        None => {
            "Drafted without a model. A `call` eval needs no key; add `output: { contains: … }` to check its result."
                .into()
        }
    };
    let mut lines = vec![comment(&format!("yaml-language-server: $schema={}", header.schema)), comment(&origin)];
    lines.push(String::new());
    lines.extend(header.model.map(|model| format!("model: {}", scalar(model, false))));
    lines.extend([format!("server: {}", inline(header.server, false)), String::new(), "evals:".into()]);
    for (index, draft) in drafts.iter().enumerate() {
        lines.extend((index > 0).then(String::new));
        lines.extend(draft.notes.iter().map(|note| format!("  {}", comment(note))));
        let margin = if draft.is_active { "  " } else { "  # " };
        for (at, (key, value)) in draft.eval.as_object().into_iter().flatten().enumerate() {
            lines.push(format!("{margin}{} {key}: {}", if at == 0 { '-' } else { ' ' }, inline(value, false)));
        }
    }
    lines.join("\n") + "\n"
}

/// What YAML forbids, or may read as the end of a line.
fn is_unprintable(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn comment(text: &str) -> String {
    format!("# {}", text.replace(is_unprintable, " ").trim_end())
}

fn inline(value: &Value, in_brackets: bool) -> String {
    match value {
        Value::String(text) => scalar(text, in_brackets),
        Value::Array(items) => {
            format!("[{}]", items.iter().map(|item| inline(item, true)).collect::<Vec<_>>().join(", "))
        }
        Value::Object(fields) if !fields.is_empty() => {
            let pairs = fields.iter().map(|(key, field)| format!("{}: {}", scalar(key, true), inline(field, true)));
            format!("{{ {} }}", pairs.collect::<Vec<_>>().join(", "))
        }
        other => other.to_string(),
    }
}

/// Quoted unless it is plainly a string.
fn scalar(text: &str, in_brackets: bool) -> String {
    const KEYWORDS: [&str; 12] =
        ["true", "false", "null", "yes", "no", "on", "off", "y", "n", "nan", "inf", "infinity"];
    let marks = if in_brackets { " _-./" } else { " _-./,?!'()" };
    let is_plain = text.starts_with(|letter: char| letter.is_ascii_alphabetic())
        && !text.ends_with(' ')
        && !text.contains(" -")
        && text.chars().all(|letter| letter.is_alphanumeric() || marks.contains(letter))
        && !KEYWORDS.iter().any(|keyword| text.eq_ignore_ascii_case(keyword));
    if is_plain {
        return text.to_owned();
    }
    let escape =
        |letter: char| if is_unprintable(letter) { format!("\\u{:04x}", letter as u32) } else { letter.into() };
    Value::from(text).to_string().chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_text_reads_back_as_itself(text in "(?s)no|[a1]([a ,?!'().-]{0,6}|[a :#\"\\\\\n\r\0\u{85}\u{2028}\u{feff}{}-]{0,8})|.{0,8}") {
            let eval = json!({ "name": text, "call": { "tool": text, "args": { &text: [text] } } });
            let draft = |is_active| Draft { eval: eval.clone(), notes: vec![text.clone()], is_active, writes: false };
            let header = Header { schema: &text, server: &json!(text), model: None, drafted_by: Some(&text) };
            let read: Value = serde_saphyr::from_str(&render(&header, &[draft(false), draft(true)])).unwrap();
            prop_assert_eq!(read, json!({ "server": text, "evals": [eval] }));
        }
    }
}
