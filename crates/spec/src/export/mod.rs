//! The table of kinds in other forms.

mod compat;
mod json_schema;
mod pulumi;
mod schema_diff;

pub use compat::{CompatRow, Status, compat};
pub use json_schema::file_schema;
pub use schema_diff::{Impact, SchemaChange, is_package_schema, schema_diff};
