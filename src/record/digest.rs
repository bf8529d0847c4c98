//! Fingerprints of text.

use sha2::{Digest, Sha256};

/// A short, stable fingerprint. Reports and recordings store these, so the function must not change.
pub fn digest(text: &str) -> String {
    let start = Sha256::digest(text).iter().take(8).fold(0, |start: u64, &byte| start << 8 | u64::from(byte));
    format!("{start:016x}")
}
