//! Short names for a server that hold no credential.

use std::path::Path;

use crate::support::secrets;

/// What stands between a program and the script or package that it runs.
const LAUNCHER_WORDS: [&str; 5] = ["-y", "--yes", "-m", "-u", "run"];
const MAX_SEGMENT_LENGTH: usize = 11;

/// The program and the script or package that it runs. Other arguments may be credentials.
pub fn command_label(command: &str, args: &[String]) -> String {
    let program = Path::new(command).file_name().map_or(command.into(), |name| name.to_string_lossy());
    match args.iter().find(|arg| !LAUNCHER_WORDS.contains(&arg.as_str())) {
        Some(subject) if is_name(subject) => format!("{program} {subject}"),
        _ => program.into_owned(),
    }
}

fn is_name(arg: &str) -> bool {
    let may_be_token = !arg.contains(['/', '\\', '.']) && secrets::is_generated(arg);
    !arg.starts_with('-') && !arg.contains(['=', ' ']) && !arg.contains("://") && !may_be_token
}

/// Without the credentials, the query, and each part of the path that could be a token.
pub fn url_label(url: &str) -> String {
    let bare = url.split(['?', '#']).next().unwrap_or_default();
    let Some((scheme, rest)) = bare.split_once("://") else { return bare.to_owned() };
    let mut segments = rest.split('/');
    let authority = segments.next().unwrap_or_default();
    let host = authority.rsplit('@').next().unwrap_or_default();
    let mut label = format!("{scheme}://{host}");
    for segment in segments {
        let is_variable = segment.starts_with("${") && segment.ends_with('}');
        let is_plain = segment.len() <= MAX_SEGMENT_LENGTH && secrets::is_readable(segment);
        label.push('/');
        label.push_str(if is_variable || is_plain { segment } else { "…" });
    }
    label
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_leave_credentials_out() {
        assert_eq!(url_label("https://me:p@ss@example.com/a@b/mcp?key=1#x"), "https://example.com/a@b/mcp");
        assert_eq!(url_label("https://example.com/v1/k3x9q2/${TEAM}/mcp"), "https://example.com/v1/…/${TEAM}/mcp");
        let label =
            |args: &[&str]| command_label("/usr/bin/npx", &args.iter().map(|&arg| arg.into()).collect::<Vec<_>>());
        assert_eq!(label(&["-y", "@acme/server", "hunter2"]), "npx @acme/server");
        assert_eq!(label(&["a8f3k2m9x7q1b5"]), "npx");
        assert_eq!(label(&["--token", "hunter2"]), "npx");
        assert_eq!(label(&["postgres://me:hunter2@db"]), "npx");
    }
}
