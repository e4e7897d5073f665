-- One schema serves SQLite and PostgreSQL, so it uses only TEXT, BIGINT and BYTEA.
-- Times are milliseconds since 1970. Lists and records are JSON text.

CREATE TABLE missions (
    name TEXT PRIMARY KEY,
    repositories TEXT NOT NULL,
    policy_version BIGINT NOT NULL,
    signing_keys TEXT NOT NULL,
    created_by TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    stopped_at BIGINT
);
CREATE UNIQUE INDEX missions_by_name ON missions (lower(name));

CREATE TABLE policies (
    mission TEXT NOT NULL,
    version BIGINT NOT NULL,
    name TEXT NOT NULL,
    text TEXT NOT NULL,
    created_by TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (mission, version)
);

CREATE TABLE keys (
    id TEXT PRIMARY KEY,
    mission TEXT NOT NULL,
    digest TEXT NOT NULL UNIQUE,
    created_at BIGINT NOT NULL,
    -- NULL: the key lasts as long as its mission.
    expires_at BIGINT,
    revoked_at BIGINT
);
CREATE INDEX keys_by_mission ON keys (mission);

CREATE TABLE pushes (
    id TEXT PRIMARY KEY,
    mission TEXT NOT NULL,
    -- NULL for an undo, which a person makes.
    key_id TEXT,
    repository TEXT NOT NULL,
    policy_version BIGINT NOT NULL,
    -- A digest of mission, repository and ref updates, which finds the same push sent again.
    identity TEXT NOT NULL,
    state TEXT NOT NULL,
    code TEXT,
    reason TEXT,
    details TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    -- When the state last changed.
    updated_at BIGINT NOT NULL,
    -- When the sweeper must next look: a lease's end, a hold's end, or tidying that is left.
    due_at BIGINT,
    -- The process that holds the lease.
    worker TEXT
);
CREATE INDEX pushes_by_time ON pushes (created_at, id);
CREATE INDEX pushes_by_state ON pushes (state, created_at, id);
CREATE INDEX pushes_by_mission ON pushes (mission, created_at, id);
CREATE INDEX pushes_by_repository ON pushes (repository, created_at, id);
CREATE INDEX pushes_by_identity ON pushes (identity, created_at);
CREATE INDEX pushes_due ON pushes (due_at) WHERE due_at IS NOT NULL;

-- The whole review, as deflated JSON.
CREATE TABLE reports (
    push TEXT PRIMARY KEY,
    report BYTEA NOT NULL
);

CREATE TABLE held_packs (
    push TEXT NOT NULL,
    part BIGINT NOT NULL,
    data BYTEA NOT NULL,
    PRIMARY KEY (push, part)
);

CREATE TABLE held_refs (
    push TEXT NOT NULL,
    mission TEXT NOT NULL,
    repository TEXT NOT NULL,
    name TEXT NOT NULL,
    PRIMARY KEY (push, name)
);
CREATE INDEX held_refs_by_name ON held_refs (mission, repository, name);

-- The latest landing on each ref.
CREATE TABLE landings (
    repository TEXT NOT NULL,
    name TEXT NOT NULL,
    mission TEXT NOT NULL,
    tip TEXT NOT NULL,
    -- 1 while the mission's landings form an unbroken chain from the branch's creation.
    own BIGINT NOT NULL,
    -- The latest approved push of that chain.
    approval TEXT,
    PRIMARY KEY (repository, name)
);

-- Flagged versions of files that approved pushes held only in passing.
CREATE TABLE distrusted (
    repository TEXT NOT NULL,
    digest TEXT NOT NULL,
    version TEXT NOT NULL,
    PRIMARY KEY (repository, digest)
);

CREATE TABLE waivers (
    repository TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    PRIMARY KEY (repository, fingerprint)
);

CREATE TABLE meters (
    mission TEXT NOT NULL,
    name TEXT NOT NULL,
    started_at BIGINT NOT NULL,
    used BIGINT NOT NULL,
    PRIMARY KEY (mission, name)
);

-- Commits that a mission's clones probably have, newest first.
CREATE TABLE served (
    mission TEXT NOT NULL,
    repository TEXT NOT NULL,
    tips TEXT NOT NULL,
    PRIMARY KEY (mission, repository)
);

CREATE TABLE used_nonces (
    nonce TEXT PRIMARY KEY,
    expires_at BIGINT NOT NULL
);

-- What all replicas share, such as whether pushes are paused.
CREATE TABLE shared (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

CREATE TABLE audit (
    seq BIGINT PRIMARY KEY,
    at BIGINT NOT NULL,
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    mission TEXT,
    repository TEXT,
    push TEXT,
    detail TEXT NOT NULL,
    hash TEXT NOT NULL
);
CREATE INDEX audit_by_mission ON audit (mission, seq);
CREATE INDEX audit_by_push ON audit (push, seq);
