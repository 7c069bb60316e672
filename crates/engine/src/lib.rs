//! The loop that observes, plans, records and acts.
