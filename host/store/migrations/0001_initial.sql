-- One text for both engines: src/migrate.rs translates BLOB and RISING_KEY.
-- Times are milliseconds since the Unix epoch, and booleans are 0 or 1.

CREATE TABLE generation (value BIGINT NOT NULL);
INSERT INTO generation VALUES (0);

CREATE TABLE settings (name TEXT PRIMARY KEY, value BLOB NOT NULL);

CREATE TABLE servers (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    config BLOB NOT NULL,
    owned_by TEXT,
    catalog_id TEXT,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL
);

-- Servers and agents are referred to by name, with no foreign key: the config file declares some.
CREATE TABLE discoveries (
    server TEXT PRIMARY KEY,
    fingerprint TEXT NOT NULL,
    content BLOB NOT NULL,
    discovered_at BIGINT NOT NULL
);

CREATE TABLE server_tests (server TEXT PRIMARY KEY, result TEXT NOT NULL, tested_at BIGINT NOT NULL);

CREATE TABLE agents (
    name TEXT PRIMARY KEY,
    token_hash BLOB UNIQUE,
    config TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL
);

CREATE TABLE permission_grants (
    agent TEXT NOT NULL,
    server TEXT NOT NULL,
    tool TEXT NOT NULL,
    permission TEXT NOT NULL,
    granted_at BIGINT NOT NULL,
    PRIMARY KEY (agent, server, tool)
);

CREATE TABLE pins (
    server TEXT NOT NULL,
    tool TEXT NOT NULL,
    digest BLOB NOT NULL,
    definition BLOB NOT NULL,
    accepted_at BIGINT NOT NULL,
    PRIMARY KEY (server, tool)
);

CREATE TABLE accepted_screenings (
    server TEXT NOT NULL,
    tool TEXT NOT NULL,
    digest BLOB NOT NULL,
    accepted_at BIGINT NOT NULL,
    PRIMARY KEY (server, tool)
);

CREATE TABLE components (digest BLOB PRIMARY KEY, content BLOB NOT NULL);

CREATE TABLE plugins (
    name TEXT PRIMARY KEY,
    digest BLOB REFERENCES components,
    mode TEXT,
    settings BLOB,
    grants TEXT,
    updated_at BIGINT NOT NULL
);

CREATE TABLE plugin_versions (
    id RISING_KEY,
    plugin TEXT NOT NULL REFERENCES plugins ON DELETE CASCADE,
    digest BLOB NOT NULL REFERENCES components,
    version TEXT NOT NULL,
    added_at BIGINT NOT NULL,
    UNIQUE (plugin, digest)
);

CREATE TABLE approvals (
    id TEXT PRIMARY KEY,
    call_key BLOB NOT NULL,
    definition_digest BLOB NOT NULL,
    agent TEXT NOT NULL,
    person TEXT,
    conversation TEXT,
    server TEXT NOT NULL,
    tool TEXT NOT NULL,
    arguments BLOB NOT NULL,
    reason TEXT NOT NULL,
    policy TEXT,
    widenable BIGINT NOT NULL,
    turn TEXT,
    run TEXT,
    session TEXT,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    status TEXT NOT NULL,
    decided_at BIGINT,
    decided_by TEXT
);
CREATE UNIQUE INDEX approvals_open ON approvals (call_key) WHERE status IN ('pending', 'approved');
CREATE INDEX approvals_by_call ON approvals (call_key);
CREATE INDEX approvals_by_status ON approvals (status, created_at);
CREATE INDEX approvals_by_time ON approvals (created_at);

-- Several runs may wait for one shared approval.
CREATE TABLE approval_runs (
    run TEXT NOT NULL,
    approval TEXT NOT NULL REFERENCES approvals ON DELETE CASCADE,
    PRIMARY KEY (run, approval)
);
CREATE INDEX approval_runs_by_approval ON approval_runs (approval);

CREATE TABLE wide_grants (
    agent TEXT NOT NULL,
    scope TEXT NOT NULL,
    server TEXT NOT NULL,
    tool TEXT NOT NULL,
    definition_digest BLOB NOT NULL,
    approval TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (agent, scope, server, tool)
);

CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    agent TEXT NOT NULL,
    parent TEXT,
    status TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL
);
CREATE INDEX runs_by_status ON runs (status);

CREATE TABLE turns (
    id TEXT PRIMARY KEY,
    secret_hash BLOB NOT NULL UNIQUE,
    agent TEXT NOT NULL,
    run TEXT,
    binding BLOB NOT NULL,
    created_at BIGINT NOT NULL,
    last_used_at BIGINT NOT NULL,
    look_ups BIGINT NOT NULL DEFAULT 0,
    ended_at BIGINT
);
CREATE INDEX turns_by_run ON turns (run, ended_at);
CREATE INDEX turns_open ON turns (last_used_at) WHERE ended_at IS NULL;

CREATE TABLE ledger (
    run TEXT NOT NULL REFERENCES runs,
    call_key BLOB NOT NULL,
    started_at BIGINT NOT NULL,
    completed_at BIGINT,
    PRIMARY KEY (run, call_key)
);

-- What many calls have in common is stored once. The id is a hash of `facts`, which holds all of it
-- as JSON; the other columns serve filters. No call that uses a row is later than its `used_until`.
CREATE TABLE call_facts (
    id BIGINT PRIMARY KEY,
    used_until BIGINT NOT NULL,
    agent TEXT NOT NULL,
    conversation TEXT,
    project TEXT,
    turn TEXT,
    run TEXT,
    server TEXT,
    tool TEXT NOT NULL,
    method TEXT NOT NULL,
    outcome TEXT NOT NULL,
    policy TEXT,
    facts TEXT NOT NULL
);

-- Written for every call, so it is narrow and has no index or foreign key.
CREATE TABLE calls (
    id RISING_KEY,
    at BIGINT NOT NULL,
    duration_us BIGINT NOT NULL,
    facts BIGINT NOT NULL,
    arguments BLOB NOT NULL
);

CREATE TABLE changes (
    id RISING_KEY,
    at BIGINT NOT NULL,
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    subject TEXT NOT NULL,
    detail TEXT
);

CREATE TABLE imports (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    added BIGINT NOT NULL,
    updated BIGINT NOT NULL,
    unchanged BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    rolled_back_at BIGINT
);

-- An import that brings a newer version from the same `origin` leaves the older one `replaced`, for a rollback.
-- `first_digest` is what an edited note held before. The files beside this one index `terms` for each engine.
CREATE TABLE notes (
    seq RISING_KEY,
    id TEXT NOT NULL UNIQUE,
    replaced BIGINT NOT NULL DEFAULT 0,
    scope TEXT NOT NULL,
    import TEXT,
    origin BLOB,
    digest BLOB NOT NULL,
    first_digest BLOB,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    source TEXT NOT NULL,
    title TEXT NOT NULL,
    terms TEXT NOT NULL,
    content TEXT NOT NULL
);
CREATE INDEX notes_by_scope ON notes (scope, seq);
CREATE INDEX notes_by_import ON notes (import, seq) WHERE import IS NOT NULL;
CREATE INDEX notes_by_origin ON notes (origin) WHERE origin IS NOT NULL;
CREATE INDEX notes_by_digest ON notes (digest);
CREATE INDEX notes_by_first_digest ON notes (first_digest) WHERE first_digest IS NOT NULL;

-- Outside clients' recent look-ups in memory. A turn counts its own.
CREATE TABLE look_ups (agent TEXT NOT NULL, at BIGINT NOT NULL);
CREATE INDEX look_ups_by_agent ON look_ups (agent, at);
