//! The report as one offline page. All of it is written here as HTML; its script only filters and reveals it.

mod blocks;
mod charts;
mod evals;
mod page;
mod timeline;

pub use page::write;
