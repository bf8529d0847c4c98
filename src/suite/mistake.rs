//! A rule of the suite that is broken, and where.

pub struct Mistake {
    /// Such as `evals.0.output`.
    pub path: String,
    pub message: String,
}

pub fn ensure(holds: bool, path: &str, message: &str) -> Result<(), Mistake> {
    if holds { Ok(()) } else { Err(Mistake::new(path, message)) }
}

impl Mistake {
    pub fn new(path: impl Into<String>, message: impl Into<String>) -> Self {
        Self { path: path.into(), message: message.into() }
    }
}
