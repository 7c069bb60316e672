//! Forwards traffic to machines, and holds it while they wake.

mod counters;
mod proxy;
mod settings;

pub use counters::Counters;
pub use proxy::Proxy;
pub use settings::Settings;
