//! The table of kinds in other forms.

mod compat;
mod json_schema;
mod pulumi;

pub use compat::{CompatRow, Status, compat};
pub use json_schema::file_schema;
