//! The clouds that lowtide can drive.

pub mod aws;
pub mod call;
pub mod local;
