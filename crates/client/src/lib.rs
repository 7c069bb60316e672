//! The typed Rust SDK for lowtide.
