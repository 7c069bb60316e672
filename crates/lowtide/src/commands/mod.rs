//! One module for each command.

pub mod compat;
pub mod completions;
pub mod schema;
pub mod validate;
