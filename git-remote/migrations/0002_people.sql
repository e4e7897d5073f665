-- The first admin has no row: that person is whoever holds the admin token.
CREATE TABLE people (
    name TEXT PRIMARY KEY,
    -- What an admin gave. NULL: only a provider's groups give this person a role.
    role TEXT,
    member_of TEXT NOT NULL,
    -- NULL: every repository.
    repositories TEXT,
    slack_id TEXT UNIQUE,
    issuer TEXT,
    subject TEXT,
    -- The role and groups that the latest sign-in gave, and until when.
    vouched TEXT,
    created_at BIGINT NOT NULL,
    disabled_at BIGINT
);
CREATE UNIQUE INDEX people_by_name ON people (lower(name));
CREATE UNIQUE INDEX people_by_identity ON people (issuer, subject);

-- API tokens, one-time links and browser sessions.
CREATE TABLE credentials (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    person TEXT NOT NULL,
    digest TEXT NOT NULL UNIQUE,
    created_at BIGINT NOT NULL,
    expires_at BIGINT
);
CREATE INDEX credentials_by_person ON credentials (person, kind, created_at);
CREATE INDEX credentials_by_expiry ON credentials (expires_at);
