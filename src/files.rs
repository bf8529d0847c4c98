//! Reading users' files and replacing ours.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use crate::fault::{Fault, Result};

pub const MEGABYTE: u64 = 1024 * 1024;

/// Reads UTF-8, or what a byte order mark announces.
pub fn read_text(path: &Path, max_bytes: u64) -> Result<String> {
    let shown = path.display();
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(max_bytes + 1).read_to_end(&mut bytes)).map_err(|error| {
        Fault::suite(match error.kind() {
            io::ErrorKind::NotFound => format!("{shown} does not exist. Paths start from the working directory."),
            _ => format!("Cannot read {shown}: {error}."),
        })
    })?;
    if bytes.len() as u64 > max_bytes {
        return Err(Fault::suite(format!("{shown} is over the limit of {} MB. Split it.", max_bytes / MEGABYTE)));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(Fault::suite(format!("{shown} is not UTF-8 text. Save it as UTF-8."))),
    }
}

/// Creates or replaces a file, and its folders, so that a reader never sees half of it.
pub fn replace(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let attempt = || {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        // Made by `File::create_new` so that it gets ordinary permissions, not a temporary file's.
        let mut draft = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        let mut writer = BufWriter::new(draft.as_file_mut());
        write(&mut writer)?;
        writer.flush()?;
        drop(writer);
        draft.persist(path).map(drop).map_err(|failure| failure.error)
    };
    attempt().map_err(|error: io::Error| Fault::suite(format!("Cannot write {}: {error}.", path.display())))
}
