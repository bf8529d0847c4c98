//! Tool lists that are already prepared for a wire format.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::call::Toolset;
use super::format::{Format, ToolStyle};
use crate::record::Catalog;
use crate::support::sync::locked;

/// A server that names its workspace in a description has a new list for every trial.
const MAX_TOOLSETS: usize = 64;

/// The text is a catalog's id.
type Key = (String, Format, ToolStyle);

#[derive(Default)]
pub struct ToolsetCache(Mutex<HashMap<Key, Arc<Toolset>>>);

impl ToolsetCache {
    pub fn get(&self, catalog: Option<&Catalog>, format: Format, style: ToolStyle) -> Arc<Toolset> {
        let Some(catalog) = catalog.filter(|catalog| !catalog.tools.is_empty()) else { return Arc::default() };
        let mut toolsets = locked(&self.0);
        if toolsets.len() > MAX_TOOLSETS {
            toolsets.clear();
        }
        let key = (catalog.id.clone(), format, style);
        toolsets.entry(key).or_insert_with(|| Arc::new(format.toolset(catalog, style))).clone()
    }
}
