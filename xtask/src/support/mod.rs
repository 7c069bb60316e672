//! What rigs and benchmarks share.

pub mod cache;
pub mod debian;
pub mod go;
pub mod namespace;
pub mod node;
pub mod process;
pub mod python;
pub mod server;
pub mod workspace;
