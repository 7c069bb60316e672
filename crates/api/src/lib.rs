//! The messages of lowtide's REST API.
