-- Landed pushes whose tips are not yet in `commit_statuses`. A row is written with the record of the landing.
CREATE TABLE unplanned_statuses (
    push TEXT PRIMARY KEY,
    landed_at BIGINT NOT NULL
);
CREATE INDEX unplanned_statuses_by_time ON unplanned_statuses (landed_at);

-- The status that each landed tip has at the forge, or is to get.
CREATE TABLE commit_statuses (
    repository TEXT NOT NULL,
    commit_id TEXT NOT NULL,
    -- The push whose review it reports.
    push TEXT NOT NULL,
    description TEXT NOT NULL,
    -- JSON: the refs that the gateway last pointed at the commit.
    refs TEXT NOT NULL,
    -- `waiting`, `posted`, `replaced`, `given_up` or `dropped`.
    state TEXT NOT NULL,
    -- Why the latest try failed.
    error TEXT,
    -- How many other tips of the same push were queued before it.
    place BIGINT NOT NULL,
    queued_at BIGINT NOT NULL,
    -- The next try, or the time by which the present one has ended.
    due_at BIGINT NOT NULL,
    failing_since BIGINT,
    PRIMARY KEY (repository, commit_id)
);
CREATE INDEX waiting_statuses ON commit_statuses (place, queued_at, due_at) WHERE state = 'waiting';
CREATE INDEX waiting_statuses_by_repository ON commit_statuses (repository, failing_since) WHERE state = 'waiting';

-- The last hour's requests that the forge counts as creating content: statuses, pull requests, comments, edits and reruns.
CREATE TABLE content_writes (
    id TEXT PRIMARY KEY,
    at BIGINT NOT NULL
);
CREATE INDEX content_writes_by_time ON content_writes (at);
