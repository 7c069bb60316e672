//! The typed Rust SDK for lowtide.
//!
//! ```no_run
//! # async fn example() -> Result<(), lowtide_client::Error> {
//! use lowtide_client::{Client, api::ResourceFilter};
//!
//! let client = Client::from_env()?;
//! for resource in client.list(&ResourceFilter::default()).await? {
//!     println!("{} settled: {}", resource.label(), resource.status.settled);
//! }
//! # Ok(()) }
//! ```

#![warn(missing_docs)]

mod actions;
mod connection;
mod error;
mod local;
mod resources;
mod stacks;

pub use connection::Client;
pub use error::{Error, Result};
pub use local::default_data_dir;
pub use lowtide_api as api;
pub use lowtide_model as model;
pub use lowtide_spec as spec;
pub use resources::Lookup;
