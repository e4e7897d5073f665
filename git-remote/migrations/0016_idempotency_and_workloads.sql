-- The API's requests that carried an Idempotency-Key, so that none is carried out twice.
CREATE TABLE keyed_requests (
    -- Of the caller and the key.
    digest TEXT PRIMARY KEY,
    -- The caller.
    person TEXT NOT NULL,
    -- A digest of the address and the body.
    content TEXT NOT NULL,
    state TEXT NOT NULL,
    -- The id of the key, token or link that the latest answer showed.
    issued TEXT,
    repeats BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX keyed_requests_by_person ON keyed_requests (person, created_at);
CREATE INDEX keyed_requests_by_age ON keyed_requests (created_at);
CREATE INDEX keyed_requests_by_expiry ON keyed_requests (expires_at);

-- The answers to those of them that show no secret. Backups leave out its rows.
CREATE TABLE keyed_answers (
    digest TEXT PRIMARY KEY,
    person TEXT NOT NULL,
    status BIGINT NOT NULL,
    body BYTEA NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX keyed_answers_by_person ON keyed_answers (person, created_at);
CREATE INDEX keyed_answers_by_age ON keyed_answers (created_at);
CREATE INDEX keyed_answers_by_expiry ON keyed_answers (expires_at);

-- Which workloads may exchange their OIDC token for a mission, as JSON. NULL: none.
ALTER TABLE templates ADD COLUMN trust TEXT;

-- The tokens that have been exchanged, until some time after they expire.
CREATE TABLE used_tokens (
    -- Of the token's issuer and id, or of its claims.
    digest TEXT PRIMARY KEY,
    mission TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX used_tokens_by_expiry ON used_tokens (expires_at);
