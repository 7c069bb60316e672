//! Generators, rigs and benchmarks.

fn main() {}
