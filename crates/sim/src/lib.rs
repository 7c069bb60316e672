//! Replays spot markets through lowtide's planner, and through simpler policies to compare it with.
//!
//! A [`Trace`] says how much room each pool had. Only the simulated cloud reads that: a policy sees prices, and what
//! becomes of its own launches. Every policy leaves a list of machines, from which alone its [`Score`] is worked out.

mod baseline;
mod cloud;
mod replay;
mod score;
mod simulation;
mod timeline;
mod trace;

pub use baseline::Baseline;
pub use cloud::Rental;
pub use score::Score;
pub use simulation::{MAX_TARGET, Run, Setting, SetupError, Simulation, plain_fleet};
pub use trace::{MAX_MARKET_BYTES, Period, ReadError, Series, Trace};
