//! Finds what is wrong with a report's path, before the run is paid for.

use std::path::{Path, PathBuf};

use crate::environment::Environment;
use crate::fault::{Fault, Result};
use crate::report::Format;

/// `inputs` are files that no report may replace.
pub fn checked(environment: &Environment, given: &Path, inputs: &[&str]) -> Result<(PathBuf, Format)> {
    let real = |path: &Path| environment.path(path).canonicalize().ok();
    let (format, path, shown) = (Format::of(given)?, environment.path(given), given.display());
    if real(given).is_some() && inputs.iter().any(|input| real(Path::new(input)) == real(given)) {
        return Err(Fault::suite(format!("--report {shown} would replace an input of this run. Give another name.")));
    }
    if path.is_dir() || path.ancestors().skip(1).any(Path::is_file) {
        return Err(Fault::suite(format!("--report {shown} cannot be a file there. Give another path.")));
    }
    Ok((path, format))
}
