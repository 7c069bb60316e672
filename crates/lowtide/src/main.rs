//! Cuts a cloud bill without cutting availability.

fn main() {}
