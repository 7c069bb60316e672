-- Exactly one row. Every write updates it first, which fences the writer and orders the events.
CREATE TABLE installation (
    singleton BIGINT PRIMARY KEY CHECK (singleton = 1),
    id TEXT NOT NULL,
    key_id TEXT NOT NULL,
    epoch BIGINT NOT NULL,
    last_event BIGINT NOT NULL
);

CREATE TABLE resources (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    stack TEXT,
    name TEXT NOT NULL,
    version BIGINT NOT NULL,
    deleted BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    document BYTEA NOT NULL
);

CREATE TABLE memories (
    id TEXT PRIMARY KEY,
    memory BYTEA NOT NULL
);

-- Resources that were deleted and have been cleaned up.
CREATE TABLE retired (
    id TEXT PRIMARY KEY
);

-- An event names its resource in full, since it may outlive it.
CREATE TABLE events (
    seq BIGINT PRIMARY KEY,
    resource TEXT NOT NULL,
    stack TEXT,
    name TEXT NOT NULL,
    event TEXT NOT NULL
);

CREATE INDEX events_by_resource ON events (resource, seq);
CREATE INDEX events_by_stack ON events (stack, seq);

CREATE TABLE tokens (
    hash TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    created_at BIGINT NOT NULL
);
