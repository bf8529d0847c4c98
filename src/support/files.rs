//! Reading users' files and replacing ours.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::record::{Fault, Result};

pub const MEGABYTE: u64 = 1024 * 1024;
/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// Reads UTF-8, or what a byte order mark announces.
pub fn read_text(path: &Path, max_bytes: u64) -> Result<String> {
    let shown = path.display();
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(max_bytes + 1).read_to_end(&mut bytes));
    read.map_err(|error| unreadable(path, &error))?;
    if bytes.len() as u64 > max_bytes {
        return Err(Fault::suite(format!("{shown} is over the limit of {} MB. Split it.", max_bytes / MEGABYTE)));
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        return Err(Fault::suite(format!("{shown} is not UTF-8 text. Save it as UTF-8.")));
    }
    Ok(text.into_owned())
}

/// The same as a stream, for a file of any size.
pub fn open_text(path: &Path) -> Result<impl Read + use<>> {
    let file = File::open(path).map_err(|error| unreadable(path, &error))?;
    Ok(BufReader::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file)))
}

fn unreadable(path: &Path, error: &io::Error) -> Fault {
    Fault::suite(match error.kind() {
        io::ErrorKind::NotFound => {
            format!("{} does not exist. Paths start from the working directory.", path.display())
        }
        _ => format!("Cannot read {}: {error}.", path.display()),
    })
}

/// For a message: from `folder`, if the path lies within it.
pub fn shown_from(path: &Path, folder: &Path) -> String {
    path.strip_prefix(folder).unwrap_or(path).display().to_string()
}

/// Only its user can look into it.
pub fn create_private_folder(folder: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)?;
    // A folder that was restored from a cache may have lost its mode.
    #[cfg(unix)]
    fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
    Ok(())
}

/// Creates or replaces a file, and its folders, so that a reader never sees half of it. A file keeps its mode, and a
/// symbolic link stays one: what it leads to is replaced.
pub fn replace(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    write_and_rename(path, write).map_err(|error| Fault::suite(format!("Cannot write {}: {error}.", path.display())))
}

fn write_and_rename(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let file = follow_links(path)?;
    let folder = folder_of(&file);
    fs::create_dir_all(folder)?;
    // Made by `File::create_new` so that it gets ordinary permissions, not a temporary file's.
    let mut temporary = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    // Before any text is written, since the old file may be private.
    if let Ok(old) = fs::metadata(&file) {
        copy_access(&old, temporary.as_file())?;
    }
    let mut writer = BufWriter::new(temporary.as_file_mut());
    write(&mut writer)?;
    writer.flush()?;
    drop(writer);
    temporary.persist(&file).map_err(|failure| failure.error)?;
    Ok(())
}

/// Fails where `replace` would, and leaves nothing behind. It makes a file, since permissions alone do not tell of a
/// read-only disk.
pub fn probe_writable(path: &Path) -> io::Result<()> {
    let file = follow_links(path)?;
    let mut folder = folder_of(&file);
    while folder.symlink_metadata().is_err() && folder != folder_of(folder) {
        folder = folder_of(folder);
    }
    // The kind alone, since the whole error names the temporary file.
    tempfile::tempfile_in(folder).map_err(|error| error.kind())?;
    Ok(())
}

/// Unlike `canonicalize`, this also follows a link to a file that does not exist yet.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut file = path.to_owned();
    for _ in 0..MAX_LINKS {
        match file.symlink_metadata() {
            Ok(found) if found.is_symlink() => file = folder_of(&file).join(fs::read_link(&file)?),
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => return Ok(file),
        }
    }
    Err(io::Error::other("its symbolic links form a loop"))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn copy_access(old: &fs::Metadata, new: &File) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        // Only root may give a file away, as it must in a container that writes into a user's checkout.
        if fchown(new, Some(old.uid()), Some(old.gid())).is_err() {
            fchown(new, None, Some(old.gid())).ok();
        }
    }
    // Some mounted disks have one mode for all files, and refuse to set any.
    if new.metadata()?.permissions() == old.permissions() {
        return Ok(());
    }
    new.set_permissions(old.permissions())
}
