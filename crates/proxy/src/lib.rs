//! Forwards traffic to machines, and holds it while they wake.
