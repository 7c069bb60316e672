//! Totals for the server's metrics.

/// What became of a rule's requests since the proxy learned of it. Each only grows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    /// Every request routed to the rule.
    pub requests: u64,
    /// Those from ignored callers.
    pub ignored: u64,
    /// Those that had to wait for a machine.
    pub held: u64,
    /// Those whose caller hung up while they waited.
    pub abandoned: u64,
    /// Those that got a 503: the queue was full, the deadline passed or the proxy stopped.
    pub refused: u64,
    /// Those that got a 502, or whose response the machine broke off.
    pub failed: u64,
    /// Attempts that were made again, because a machine refused or dropped a connection.
    pub retries: u64,
}
