//! Every decision lowtide makes, as pure functions.
