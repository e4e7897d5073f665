-- The repositories that missions have used, and what the watcher knows of each.
CREATE TABLE watched_repositories (
    repository TEXT PRIMARY KEY,
    due_at BIGINT NOT NULL,
    -- How many looks in a row GitHub has refused.
    refusals BIGINT NOT NULL,
    -- Counts the changes of `tips`. A listing is compared only with tips that were stored before it was asked for.
    version BIGINT NOT NULL,
    -- JSON. This and the next two columns are NULL until the first look.
    tips TEXT,
    first_listed_at BIGINT,
    listed_at BIGINT,
    -- When the forge's activity log was last asked for. A day later than that if the forge has none.
    activity_at BIGINT NOT NULL,
    -- A digest of the listing that was made when the log was last asked for.
    activity_digest TEXT
);
CREATE INDEX watched_repositories_due ON watched_repositories (due_at);

-- Former names of repositories that are watched under their new names.
CREATE TABLE former_names (repository TEXT PRIMARY KEY);

-- Entries of the forge's activity log: those not judged yet, and those up to two hours older than the newest,
-- so that none is judged twice.
CREATE TABLE activity (
    repository TEXT NOT NULL,
    id BIGINT NOT NULL,
    name TEXT NOT NULL,
    old_id TEXT,
    new_id TEXT,
    actor TEXT,
    by_app BIGINT NOT NULL,
    at BIGINT NOT NULL,
    judged BIGINT NOT NULL,
    -- The row of ref_moves, if the move was the gateway's own.
    own_move BIGINT,
    PRIMARY KEY (repository, id)
);
CREATE INDEX activity_unjudged ON activity (repository, at, id) WHERE judged = 0;
CREATE INDEX activity_by_own_move ON activity (own_move);

-- Moves that GitHub may have made for a landing request that it never answered, although the push did not land.
CREATE TABLE unconfirmed_moves (
    repository TEXT NOT NULL,
    name TEXT NOT NULL,
    old_id TEXT,
    new_id TEXT,
    ended_at BIGINT NOT NULL
);
CREATE INDEX unconfirmed_moves_by_repository ON unconfirmed_moves (repository, ended_at);

-- When `doctor --write` began to push to a repository.
CREATE TABLE doctor_runs (
    repository TEXT NOT NULL,
    began_at BIGINT NOT NULL
);

CREATE INDEX ref_moves_by_repository ON ref_moves (repository, seq);
