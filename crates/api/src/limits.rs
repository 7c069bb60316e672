//! What a request may ask for.

/// The largest request body.
pub const BODY_BYTES: usize = 8 << 20;

/// The longest that one request waits for something to happen. Longer waits are cut to this.
pub const WAIT_SECONDS: u64 = 60;

/// The most events in one page.
pub const EVENTS_PER_PAGE: u32 = 1000;

/// The longest idempotency key.
pub const IDEMPOTENCY_KEY_BYTES: usize = 256;

/// The longest notice or outage that an interruption may have: a week.
pub const INTERRUPTION_SECONDS: f64 = 604_800.0;
