//! Suites: their format, and reading one from YAML, JSON or a JavaScript object.

mod catch_all;
pub mod cell;
pub mod cell_lists;
mod cell_structure;
mod cell_tools;
mod cell_use;
mod conform;
mod directory;
pub mod discovery;
mod duration;
mod format;
mod forms;
mod keywords;
mod load;
mod mistake;
mod other_formats;
pub mod overlay;
mod references;
mod rows;
mod shell_text;
mod spec;
mod table;
mod template;
mod tree;
mod unknown_keys;
mod validate;
mod validate_checks;
pub mod validate_execute;
pub mod validate_matchers;

pub use directory::{Whereabouts, is_package, working_directory};
pub use duration::parse_timeout;
pub use format::*;
pub use keywords::with_implied_type;
pub use load::{Loaded, dispatcher, from_file, from_object, part};
pub use spec::*;
pub use template::{Mistyped, Variables, is_one_cell, placeholder_names, without_escapes};
