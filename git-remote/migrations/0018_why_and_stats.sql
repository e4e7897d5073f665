-- Pushes whose rows in the next two tables, or in those of ended holds, are missing or out of date. Every replica works through them.
CREATE TABLE unindexed_pushes (
    push TEXT PRIMARY KEY,
    repository TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    -- When it ended, if it is a hold that later pushes look for.
    hold_ended_at BIGINT
);
CREATE INDEX unindexed_pushes_by_time ON unindexed_pushes (created_at);
CREATE INDEX unindexed_ended_holds ON unindexed_pushes (repository, hold_ended_at) WHERE hold_ended_at IS NOT NULL;
INSERT INTO unindexed_pushes
SELECT id, repository, created_at, CASE WHEN state IN ('rejected', 'superseded') THEN updated_at END
FROM pushes WHERE state <> 'reviewing';

-- The new commits of each push, and the tips of its refs.
CREATE TABLE pushed_commits (
    id TEXT NOT NULL,
    repository TEXT NOT NULL,
    push TEXT NOT NULL,
    -- A pushed ref that reaches the commit. NULL if the push's report does not show which.
    name TEXT,
    -- 0 for a tip that was on one of the repository's branches before the push.
    is_new BIGINT NOT NULL,
    PRIMARY KEY (id, repository, push)
);

-- One row for each rule that asked for approval of a push that was held.
CREATE TABLE rule_holds (
    push TEXT NOT NULL,
    rule TEXT NOT NULL,
    mission TEXT NOT NULL,
    repository TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    -- `approved`, `rejected`, `waiting` or `undecided`.
    outcome TEXT NOT NULL,
    -- From the push's arrival to the vote that decided it. NULL unless it was approved or rejected.
    wait_seconds BIGINT,
    PRIMARY KEY (push, rule)
);

-- The statistics read only these two indexes, which are in the order that they group by: the day or hour first.
CREATE INDEX rule_holds_by_day
ON rule_holds ((created_at / 86400000), rule, outcome, mission, repository, created_at, wait_seconds);
CREATE INDEX pushes_by_hour ON pushes ((created_at / 3600000), state, mission, repository, created_at);

-- With one more column each, a list that is limited to some repositories skips the other rows without reading them.
DROP INDEX pushes_by_state;
CREATE INDEX pushes_by_state ON pushes (state, created_at, id, repository);
DROP INDEX pushes_by_mission;
CREATE INDEX pushes_by_mission ON pushes (mission, created_at, id, repository);
DROP INDEX pushes_by_repository;
CREATE INDEX pushes_by_repository ON pushes (repository, created_at, id, state);
