//! The Pulumi provider for the packages `spotinst`, `harness` and `lowtide`.
//!
//! It knows no kind of resource by name: all that it does follows from the table of kinds.

mod engine;
mod ignore;
mod install;
mod plugin;
mod project;
mod properties;
pub mod protocol;
mod provider;
mod secrets;
mod service;
mod settings;
mod setup_error;

pub use install::install;
pub use plugin::{package_of, run, serve};
pub use project::Project;
pub use settings::Environment;
pub use setup_error::SetupError;
