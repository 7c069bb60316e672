//! The local cloud, with real processes.
#![cfg(target_os = "linux")]

mod crashes;
mod endings;
mod restarts;
mod rig;
mod running;
