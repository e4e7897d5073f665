-- The refs of each hold that was rejected, was superseded or landed, so that a later push finds the holds that it follows.
-- Both tables are filled from `unindexed_pushes`.
CREATE TABLE ended_hold_refs (
    push TEXT NOT NULL,
    name TEXT NOT NULL,
    mission TEXT NOT NULL,
    repository TEXT NOT NULL,
    state TEXT NOT NULL,
    pushed_at BIGINT NOT NULL,
    PRIMARY KEY (push, name)
);
CREATE INDEX ended_hold_refs_by_name ON ended_hold_refs (mission, repository, name, state, pushed_at);

-- Digests of what each rejected or superseded hold brought. Each digest includes the repository.
CREATE TABLE ended_hold_digests (
    push TEXT NOT NULL,
    digest TEXT NOT NULL,
    state TEXT NOT NULL,
    pushed_at BIGINT NOT NULL,
    PRIMARY KEY (push, digest)
);
CREATE INDEX ended_hold_digests_rejected ON ended_hold_digests (digest, pushed_at) WHERE state = 'rejected';
