//! The `github` module.
