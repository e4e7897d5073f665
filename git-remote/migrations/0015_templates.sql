-- What launchers may create missions from. A mission keeps only its template's name, and outlives the template.
CREATE TABLE templates (
    name TEXT PRIMARY KEY,
    -- Counts the changes, so that a stale one can be refused.
    version BIGINT NOT NULL,
    repositories TEXT NOT NULL,
    -- Both NULL: the policy that a mission gets when none is named.
    policy TEXT,
    policy_text TEXT,
    -- A duration, as it was written.
    expires TEXT NOT NULL,
    labels TEXT NOT NULL,
    signing_keys TEXT NOT NULL,
    launchers TEXT NOT NULL,
    max_active BIGINT NOT NULL,
    created_by TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_by TEXT NOT NULL,
    updated_at BIGINT NOT NULL
);
CREATE UNIQUE INDEX templates_by_name ON templates (lower(name));

CREATE INDEX missions_by_creator ON missions (lower(created_by), created_at DESC, name);
CREATE INDEX missions_by_template ON missions (lower(template), created_at DESC, name);
CREATE INDEX open_missions_by_template ON missions (lower(template), expires_at)
    WHERE stopped_at IS NULL AND finished_at IS NULL;
