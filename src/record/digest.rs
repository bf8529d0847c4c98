//! Fingerprints of text.

use sha2::{Digest, Sha256};

/// A short, stable fingerprint. Reports and recordings store these, so the function must not change.
pub fn digest(text: &str) -> String {
    Sha256::digest(text).iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}
