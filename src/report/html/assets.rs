//! The page's one style sheet and one script, and the security policy that allows nothing else.

use std::sync::LazyLock;

use base64::Engine;
use regex::Regex;
use sha2::{Digest, Sha256};

const STYLES: [&str; 6] = [
    include_str!("style/base.css"),
    include_str!("style/sections.css"),
    include_str!("style/list.css"),
    include_str!("style/trial.css"),
    include_str!("style/choice.css"),
    include_str!("style/media.css"),
];

/// Each comes after those that it imports. They end up in one scope, so their top-level names must differ.
const MODULES: [&str; 9] = [
    include_str!("script/dom.mjs"),
    include_str!("script/theme.mjs"),
    include_str!("script/address.mjs"),
    include_str!("script/search.mjs"),
    include_str!("script/filters.mjs"),
    include_str!("script/list.mjs"),
    include_str!("script/labels.mjs"),
    include_str!("script/enlarge.mjs"),
    include_str!("script/main.mjs"),
];

pub fn style() -> String {
    joined(&STYLES)
}

/// A page that is one file has nothing to import from, so the modules lose their `import` and `export`.
pub fn script() -> String {
    static MODULE_SYNTAX: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^import [^;]*;\n|^export ").expect("a fixed pattern"));
    format!("'use strict';\n{}", MODULE_SYNTAX.replace_all(&joined(&MODULES), ""))
}

/// A browser hashes the text after it has turned CRLF, which a checkout on Windows may bring, into LF.
fn joined(files: &[&str]) -> String {
    files.concat().replace("\r\n", "\n")
}

/// Allows this style sheet, this script and inline images.
pub fn security_policy(style: &str, script: &str) -> String {
    let hash = |source: &str| base64::prelude::BASE64_STANDARD.encode(Sha256::digest(source));
    format!(
        "default-src 'none'; style-src 'sha256-{}'; script-src 'sha256-{}'; img-src data:; base-uri 'none'; \
         form-action 'none'",
        hash(style),
        hash(script)
    )
}
