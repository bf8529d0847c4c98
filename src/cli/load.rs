//! Reads a suite's file.

use std::path::{Path, PathBuf};

use super::console::Context;
use super::operands::SuiteFile;
use crate::record::{Fault, Result};
use crate::runner;
use crate::suite::discovery::{DATA_ENDINGS, SCRIPT_ENDINGS, ending_of};
use crate::suite::{self, Loaded};

/// An eval file's API calls as it loads come back with `context_id`.
pub async fn load(context: &Context, file: &SuiteFile, context_id: u64) -> Result<Loaded> {
    let SuiteFile { path, shown, .. } = file;
    let folders = folders_for(path, &context.environment.cwd);
    let ending = ending_of(path);
    let loading = async {
        let mut loaded = if DATA_ENDINGS.contains(&ending.as_str()) {
            suite::from_file(path, shown, &folders)?
        } else if SCRIPT_ENDINGS.contains(&ending.as_str()) {
            suite::from_object(context.console.load(path, context_id).await?, shown, &folders)?
        } else {
            return Err(Fault::suite(format!(
                "{shown} is not a suite. Give a .yaml, .json, .ts or .js file first, then the server."
            )));
        };
        let checks = runner::load_functions(&mut loaded.suite, &folders, &*context.console).await;
        checks.map_err(|fault| Fault::suite(format!("{shown}: {fault}")))?;
        loaded.suite.path = Some(path.clone());
        Ok(loaded)
    };
    context.interrupt.run_until_cancelled(loading).await.ok_or_else(|| Fault::suite("Interrupted."))?
}

/// Where a suite's rows and checks are looked for: its own folder, its package's, and the working directory.
pub fn folders_for(suite: &Path, cwd: &Path) -> Vec<PathBuf> {
    let package = suite.ancestors().find(|folder| suite::is_package(folder));
    suite.parent().into_iter().chain(package).chain([cwd]).map(Path::to_owned).collect()
}
