-- Signatures over the audit log up to entry `seq`. The private keys are never in the database.
CREATE TABLE audit_checkpoints (
    seq BIGINT NOT NULL,
    hash TEXT NOT NULL,
    at BIGINT NOT NULL,
    public_key TEXT NOT NULL,
    signature TEXT NOT NULL,
    PRIMARY KEY (seq, public_key)
);

CREATE INDEX audit_by_repository ON audit (repository, seq);
CREATE INDEX audit_by_action ON audit (action, seq);
