//! Copies a folder so that no symbolic link in the copy leads to an original.
//!
//! What a link leads to outside the folder is copied to a second folder, under its whole path. The link thus still
//! leads outside the workspace, which a server may be tested for refusing.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use tempfile::TempDir;
use walkdir::{DirEntry, WalkDir};

use crate::support::files::MEGABYTE;

/// Room for a large `node_modules`, but not for a link to a home folder or a disk.
const MAX_LINKED_FILES: usize = 100_000;
const MAX_LINKED_MEGABYTES: u64 = 2000;

/// `source` is a real path. Gives the second folder, if one was needed.
pub fn copy(source: &Path, target: &Path) -> io::Result<Option<TempDir>> {
    // Named after the workspace, so that a recording's `{{workspace}}` covers its path too.
    let mut linked = target.as_os_str().to_owned();
    linked.push("-linked");
    let mut plan = CopyPlan {
        source,
        target,
        linked: linked.into(),
        items: Vec::new(),
        pending: Vec::new(),
        listed_outside: HashSet::new(),
        bytes_outside: 0,
    };
    plan.add_source()?;
    plan.carry_out()
}

enum Item {
    Folder,
    File,
    /// With the real path that it leads to.
    Link(PathBuf),
    /// A link that stays as it is.
    SharedLink(PathBuf),
}

/// All is listed before anything is copied, so that too much is refused at once.
struct CopyPlan<'a> {
    source: &'a Path,
    target: &'a Path,
    linked: PathBuf,
    /// By the original's path.
    items: Vec<(PathBuf, Item)>,
    /// Real paths outside the source that links lead to, and that are not listed yet.
    pending: Vec<PathBuf>,
    listed_outside: HashSet<PathBuf>,
    bytes_outside: u64,
}

impl CopyPlan<'_> {
    fn add_source(&mut self) -> io::Result<()> {
        let target = self.target;
        for entry in WalkDir::new(self.source).min_depth(1).into_iter().filter_entry(|entry| entry.path() != target) {
            let entry = entry?;
            self.add(&entry)?;
            while let Some(outside) = self.pending.pop() {
                self.add_outside(&outside, entry.path())?;
            }
        }
        Ok(())
    }

    /// `link` is the one in the source that led here.
    fn add_outside(&mut self, root: &Path, link: &Path) -> io::Result<()> {
        let mut walk = WalkDir::new(root).follow_root_links(false).into_iter();
        while let Some(entry) = walk.next() {
            // What is missing or closed to us is so to the trial too.
            let Ok(entry) = entry else { continue };
            let is_new = self.listed_outside.insert(entry.path().to_owned());
            if !is_new || entry.path() == self.source || entry.path() == self.target {
                if entry.file_type().is_dir() {
                    walk.skip_current_dir();
                }
                continue;
            }
            self.add(&entry)?;
            self.bytes_outside += entry.metadata().map_or(0, |found| found.len());
            if self.listed_outside.len() > MAX_LINKED_FILES || self.bytes_outside > MAX_LINKED_MEGABYTES * MEGABYTE {
                return Err(io::Error::other(format!(
                    "with {}, its links lead to over {MAX_LINKED_FILES} files or {MAX_LINKED_MEGABYTES} MB outside it, \
                     which each trial would copy. Remove that link; if trials may share the original, make the link \
                     in a `setup` step",
                    link.display()
                )));
            }
        }
        Ok(())
    }

    fn add(&mut self, entry: &DirEntry) -> io::Result<()> {
        let path = entry.path();
        let item = if entry.file_type().is_dir() {
            Item::Folder
        } else if cfg!(unix) && entry.file_type().is_symlink() {
            self.link_item(path)?
        } else if path.is_file() {
            Item::File
        } else {
            return Ok(());
        };
        self.items.push((path.to_owned(), item));
        Ok(())
    }

    fn link_item(&mut self, link: &Path) -> io::Result<Item> {
        let real = real_path(&link.with_file_name("").join(fs::read_link(link)?));
        if real.starts_with(self.source) {
            return Ok(Item::Link(real));
        }
        let is_device_or_socket = real.exists() && !real.is_file() && !real.is_dir();
        if is_device_or_socket || is_python_of_venv(link) {
            return Ok(Item::SharedLink(real));
        }
        self.pending.push(real.clone());
        Ok(Item::Link(real))
    }

    fn carry_out(&self) -> io::Result<Option<TempDir>> {
        let leads_outside = |item: &Item| matches!(item, Item::Link(real) if !real.starts_with(self.source));
        let mut linked = None;
        if self.items.iter().any(|(_, item)| leads_outside(item)) {
            linked = Some(private_folder(&self.linked)?);
        }
        for (original, item) in &self.items {
            let copy = self.copy_of(original);
            match item {
                Item::Folder => fs::create_dir_all(copy)?,
                Item::File => match fs::copy(original, copy) {
                    Err(error) if original.starts_with(self.source) || fs::File::open(original).is_ok() => {
                        return Err(error);
                    }
                    // A file outside that is closed to us is so to the trial too.
                    _ => {}
                },
                Item::Link(real) => {
                    // Writing through a link creates a missing file, if its folder exists.
                    if let Some(folder) = real.parent().filter(|folder| leads_outside(item) && folder.is_dir()) {
                        fs::create_dir_all(self.copy_of(folder))?;
                    }
                    make_link(&self.copy_of(real), &copy)?;
                }
                Item::SharedLink(real) => make_link(real, &copy)?,
            }
        }
        // A link led to a folder above the source, from where the way back down must lead into the workspace.
        if self.listed_outside.contains(self.source) {
            make_link(self.target, &self.under_linked(self.source))?;
        }
        Ok(linked)
    }

    fn copy_of(&self, original: &Path) -> PathBuf {
        match original.strip_prefix(self.source) {
            Ok(inside) => self.target.join(inside),
            Err(_) => self.under_linked(original),
        }
    }

    fn under_linked(&self, original: &Path) -> PathBuf {
        self.linked.join(original.strip_prefix("/").unwrap_or(original))
    }
}

/// Like `canonicalize`, but the end of the path need not exist.
fn real_path(path: &Path) -> PathBuf {
    if let Ok(real) = path.canonicalize() {
        return real;
    }
    let mut parts = path.components();
    let Some(last) = parts.next_back() else { return PathBuf::new() };
    let mut real = real_path(parts.as_path());
    if last == Component::ParentDir {
        real.pop();
    } else {
        real.push(last);
    }
    real.canonicalize().unwrap_or(real)
}

/// An interpreter may find its libraries by its own place, so a copy of it might not start.
fn is_python_of_venv(link: &Path) -> bool {
    let is_python = link.file_name().is_some_and(|name| name.to_string_lossy().starts_with("python"));
    is_python && link.is_file() && link.with_file_name("../pyvenv.cfg").is_file()
}

/// Private, since the originals may have been guarded only by the folders above them.
fn private_folder(path: &Path) -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(path.file_name().unwrap_or_default()).rand_bytes(0);
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.tempdir_in(path.with_file_name(""))
}

#[cfg(unix)]
fn make_link(destination: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(destination, link)
}

/// Making a link takes a privilege on Windows, so the plan holds none there.
#[cfg(not(unix))]
fn make_link(_destination: &Path, _link: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

#[cfg(all(test, unix))]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const FOLDERS: [&str; 4] = ["fixture", "fixture/sub", "other", "other/sub"];

    fn contents(root: &Path) -> Vec<(PathBuf, Option<Vec<u8>>)> {
        let entries = WalkDir::new(root).sort_by_file_name().into_iter().map(|entry| entry.unwrap().into_path());
        entries.map(|path| (path.clone(), fs::read(path).ok())).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 96, ..crate::seeded() })]

        #[test]
        fn links_read_the_same_and_never_write_to_an_original(
            links in prop::collection::vec((0..4usize, 0..4usize, "file|missing|link[0-3]|missing/[.][.]/file|[.]{1,2}"), 1..5),
        ) {
            let originals = tempfile::tempdir().unwrap();
            let root = originals.path().canonicalize().unwrap();
            for folder in FOLDERS {
                fs::create_dir(root.join(folder)).unwrap();
                fs::write(root.join(folder).join("file"), folder).unwrap();
            }
            for (number, (from, to, name)) in links.iter().enumerate() {
                let upwards = "../".repeat(FOLDERS[*from].split('/').count());
                let destination = Path::new(&upwards).join(FOLDERS[*to]).join(name);
                make_link(&destination, &root.join(FOLDERS[*from]).join(format!("link{number}"))).unwrap();
            }
            let before = contents(&root);
            let source = root.join("fixture");
            let target = tempfile::tempdir().unwrap();
            let linked = copy(&source, target.path()).unwrap();

            for (path, bytes) in contents(&source).into_iter().filter(|(_, bytes)| bytes.is_some()) {
                prop_assert_eq!(fs::read(target.path().join(path.strip_prefix(&source).unwrap())).ok(), bytes);
            }
            for folder in linked.iter().chain([&target]) {
                for (path, _) in contents(folder.path()) {
                    fs::write(&path, "changed").ok();
                    fs::write(path.join("file"), "changed").ok();
                }
            }
            prop_assert_eq!(contents(&root), before);
        }
    }
}
