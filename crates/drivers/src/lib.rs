//! The clouds that lowtide can drive.
