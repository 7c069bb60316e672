//! The clouds that lowtide can drive.

pub mod local;
