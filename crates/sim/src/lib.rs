//! Replays spot markets through lowtide's planner.
