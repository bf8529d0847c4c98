//! Finds what is wrong with a report's path, before the run is paid for.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::record::{Fault, Result};
use crate::report::{self, Format};
use crate::support::environment::Environment;
use crate::support::files;

/// Enough to get past the style sheet of an HTML report.
const START_BYTES: u64 = 128 * 1024;

/// How each format starts. When one changes, keep its old start too: the reports of earlier releases stay replaceable.
const REPORT_STARTS: [&str; 4] = [
    r#"\{\s*"version":\s*\d+,\s*"generator":\s*"[^"]*",\s*"command":\s*"[a-z]+",\s*"subject":"#,
    r#"<\?xml [^>]*>\s*<testsuites name="mcp-evals""#,
    r"## [^ ]+ MCP evals: ",
    r#"(?i:<!doctype html>).*<nav aria-label="Sections"><b>mcp-evals</b>"#,
];

/// `inputs` are files that no report may replace.
pub fn checked(environment: &Environment, given: &Path, inputs: &[&str]) -> Result<(PathBuf, Format)> {
    let format = Format::of(given)?;
    let path = environment.path(given);
    let refusal = |problem: &str| Fault::suite(format!("--report {} {problem}", given.display()));

    let real = |path: &Path| environment.path(path).canonicalize().ok();
    if path.exists() && inputs.iter().any(|input| real(Path::new(input)) == real(given)) {
        return Err(refusal("would replace an input of this run. Give another name."));
    }
    let is_below_a_file = path.ancestors().skip(1).any(Path::is_file);
    if is_below_a_file || (path.exists() && !path.is_file()) {
        return Err(refusal("cannot be a file there. Give another path."));
    }
    if path.exists() {
        let unreadable = |error| refusal(&format!("exists, and cannot be read: {error}. Give another name."));
        if !is_replaceable(&path).map_err(unreadable)? {
            return Err(refusal(
                "would replace a file that is not an mcp-evals report. Give another name, or remove that file.",
            ));
        }
    }
    files::probe_writable(&path).map_err(|error| {
        refusal(&format!("cannot be written: {error}. Make its folder writable, or give another path."))
    })?;
    Ok((path, format))
}

/// The first of `run.2.json`, `run.3.json` and so on that nothing has, for `run.json`.
pub fn free_name_beside(path: &Path) -> PathBuf {
    let ending = path.extension().unwrap_or_default().display();
    let mut names = (2_u64..).map(|number| path.with_extension(format!("{number}.{ending}")));
    names.find(|name| name.symlink_metadata().is_err()).expect("a folder holds only so many names")
}

/// Whether the file is empty or a report.
fn is_replaceable(path: &Path) -> io::Result<bool> {
    static EMPTY_OR_REPORT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!(r"(?s-u)\A\s*(?:\z|{})", REPORT_STARTS.join("|"))).expect("a fixed pattern")
    });
    let mut start = Vec::new();
    File::open(path)?.take(START_BYTES).read_to_end(&mut start)?;
    // A formatter may have put the keys of a committed JSON report in another order.
    Ok(EMPTY_OR_REPORT.is_match(&start) || report::read(path).is_ok())
}
