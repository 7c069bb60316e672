//! One module for each command.

pub mod apply;
pub mod cloud;
pub mod compat;
pub mod completions;
pub mod describe;
pub mod destroy;
pub mod events;
pub mod get;
pub mod import;
pub mod interrupt;
pub mod keep;
pub mod machine;
pub mod pack;
pub mod preview;
pub mod pulumi;
pub mod roll;
pub mod savings;
pub mod schema;
pub mod serve;
pub mod simulate;
pub mod stateful;
pub mod validate;
pub mod why;
