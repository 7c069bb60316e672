//! lowtide against moto. `cargo xtask rig-aws [FILTER]` runs these; `xtask/rigs/aws/README.md` explains the rig.

mod credentials;
mod machines;
mod rig;
