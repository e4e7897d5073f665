-- Moves of refs that the gateway did not make.
CREATE TABLE bypasses (
    -- The order in which they were seen.
    seq BIGINT PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    repository TEXT NOT NULL,
    -- The ref's full name.
    name TEXT NOT NULL,
    old_id TEXT,
    new_id TEXT,
    actor TEXT,
    -- 1 if the move was made under the App's identity.
    leaked_credential BIGINT NOT NULL,
    -- 1 once a ref listing has shown the move.
    listed BIGINT NOT NULL,
    -- 1 once the host's log of activity has shown it.
    logged BIGINT NOT NULL,
    seen_at BIGINT NOT NULL,
    -- The order in which they were last reported. It starts as `seq`, and grows if a leak is found later.
    report BIGINT NOT NULL UNIQUE,
    acknowledged_by TEXT,
    acknowledged_at BIGINT,
    note TEXT
);
-- A forge may have a ref whose name is too long for a row of PostgreSQL's indexes.
CREATE INDEX bypasses_by_ref ON bypasses (repository, substr(name, 1, 200), seq);
CREATE INDEX bypasses_by_new_id ON bypasses (new_id);
CREATE INDEX bypasses_by_repository ON bypasses (repository, report);
CREATE INDEX bypasses_open_by_repository ON bypasses (repository, seq) WHERE acknowledged_at IS NULL;
CREATE INDEX bypasses_open ON bypasses (report, leaked_credential) WHERE acknowledged_at IS NULL;
