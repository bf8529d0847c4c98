//! Holds the source to its layers: imports point one way, between folders and between files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use syn::visit::Visit;
use syn::{Ident, ItemMod, ItemUse, UseTree};
use walkdir::WalkDir;

/// Such as `["mcp", "transport", "stdio"]`.
type ModulePath = Vec<String>;

/// The paths that one file names, outside its tests.
#[derive(Default)]
struct References {
    paths: Vec<ModulePath>,
    /// What its `use` lines bring in, by name.
    imports: BTreeMap<String, ModulePath>,
}

impl References {
    fn add_use(&mut self, tree: &UseTree, mut path: ModulePath) {
        match tree {
            UseTree::Path(inner) => {
                path.push(inner.ident.to_string());
                self.add_use(&inner.tree, path);
            }
            UseTree::Group(group) => {
                for item in &group.items {
                    self.add_use(item, path.clone());
                }
            }
            UseTree::Glob(_) => self.paths.push(path),
            UseTree::Name(name) => self.add_import(path, &name.ident, &name.ident),
            UseTree::Rename(renamed) => self.add_import(path, &renamed.ident, &renamed.rename),
        }
    }

    fn add_import(&mut self, mut path: ModulePath, item: &Ident, known_as: &Ident) {
        if item != "self" {
            path.push(item.to_string());
        }
        self.imports.insert(known_as.to_string(), path.clone());
        self.paths.push(path);
    }
}

impl Visit<'_> for References {
    fn visit_item_use(&mut self, item: &ItemUse) {
        self.add_use(&item.tree, Vec::new());
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.paths.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        syn::visit::visit_path(self, path);
    }

    /// An inline module holds tests.
    fn visit_item_mod(&mut self, _: &ItemMod) {}

    /// `pub(super)` imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

struct Source(BTreeMap<ModulePath, References>);

impl Source {
    fn read() -> Self {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
        let mut files = BTreeMap::new();
        for entry in WalkDir::new(&root) {
            let file = entry.unwrap().into_path();
            let relative = file.strip_prefix(&root).unwrap().with_extension("");
            let mut module: ModulePath = relative.iter().map(|part| part.to_string_lossy().into_owned()).collect();
            module.retain(|part| part != "mod");
            let is_test = module.iter().any(|part| part.ends_with("tests")) || module == ["layers"];
            if file.extension().is_some_and(|ending| ending == "rs") && !is_test && module != ["lib"] {
                let mut references = References::default();
                references.visit_file(&syn::parse_file(&fs::read_to_string(&file).unwrap()).unwrap());
                files.insert(module, references);
            }
        }
        Self(files)
    }

    /// The file that defines what `from` names by `path`, behind any re-exports. None for another crate's items.
    fn resolve(&self, from: &[String], path: &[String]) -> Option<ModulePath> {
        let mut module = from.to_vec();
        for (at, segment) in path.iter().enumerate() {
            let child = [&module[..], std::slice::from_ref(segment)].concat();
            match segment.as_str() {
                "crate" => module.clear(),
                "super" => module.truncate(module.len() - 1),
                _ if self.0.contains_key(&child) => module = child,
                _ if at == 0 => return None,
                _ => {
                    let reexport = self.0.get(&module)?.imports.get(segment);
                    return reexport.and_then(|target| self.resolve(&module, target)).or(Some(module));
                }
            }
        }
        Some(module)
    }

    fn imports(&self) -> BTreeMap<ModulePath, BTreeSet<ModulePath>> {
        let mut imports = BTreeMap::new();
        for (file, references) in &self.0 {
            let targets = references.paths.iter().filter_map(|path| self.resolve(file, path));
            imports.insert(file.clone(), targets.filter(|target| target != file && !target.is_empty()).collect());
        }
        imports
    }
}

#[test]
fn a_folder_imports_only_from_those_before_it() {
    let lines = include_str!("lib.rs").lines();
    let order: Vec<_> = lines.filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';')).collect();
    let rank = |module: &ModulePath| order.iter().position(|folder| *folder == module[0]).unwrap();
    let imports = Source::read().imports();
    assert!(imports.values().map(BTreeSet::len).sum::<usize>() > 500, "the imports were not found");
    for (file, targets) in &imports {
        for target in targets {
            assert!(rank(target) <= rank(file), "{} imports {}", file.join("/"), target.join("/"));
        }
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let mut imports = Source::read().imports();
    // What is left after all files at an end of a chain are taken away, again and again, lies on a circle.
    loop {
        let files: BTreeSet<_> = imports.keys().cloned().collect();
        let imported: BTreeSet<_> = imports.values().flatten().cloned().collect();
        imports.retain(|file, targets| imported.contains(file) && !targets.is_disjoint(&files));
        if imports.len() == files.len() {
            break;
        }
    }
    let on_circles: Vec<_> = imports.keys().map(|file| file.join("/")).collect();
    assert!(on_circles.is_empty(), "these import each other: {on_circles:?}");
}
