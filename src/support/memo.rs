//! Keeps what is slow to compile, since rows and trials bring the same pattern or schema again and again.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::sync::locked;

/// Rows may also bring a new one each, and those must not pile up.
const MAX_KEPT: usize = 1000;

pub struct Memo<T>(Mutex<BTreeMap<String, T>>);

impl<T: Clone> Memo<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    pub fn get_or_compile(&self, source: &str, compile: impl FnOnce() -> T) -> T {
        if let Some(known) = locked(&self.0).get(source) {
            return known.clone();
        }
        let compiled = compile();
        let mut kept = locked(&self.0);
        if kept.len() >= MAX_KEPT {
            kept.clear();
        }
        kept.insert(source.into(), compiled.clone());
        compiled
    }
}
