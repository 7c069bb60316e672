//! lowtide's REST API, and the wiring behind it.
