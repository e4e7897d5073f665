-- Work that is due: each push's next step, and notifications that have not been delivered yet.
CREATE TABLE jobs (
    -- The push's id, unless the job is a notification. A notification's id is the same on every try.
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    push TEXT NOT NULL,
    -- The order of notifications. 0 for other jobs.
    seq BIGINT NOT NULL,
    -- The Slack channel. Empty for other kinds; the webhook's address is a secret setting.
    channel TEXT NOT NULL,
    -- The webhook's payload. Empty for other kinds; a Slack card shows the push as it is when sent.
    body TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    tries BIGINT NOT NULL,
    -- The next try, or the end of the present lease.
    due_at BIGINT NOT NULL,
    -- The token of that lease.
    worker TEXT
);
CREATE INDEX jobs_due ON jobs (kind, due_at);
CREATE INDEX jobs_by_push ON jobs (push, kind, channel, seq);
CREATE INDEX jobs_by_seq ON jobs (seq);

INSERT INTO jobs SELECT id, medium, push, seq, channel, body, created_at, tries, due_at, NULL FROM outbox;
DROP TABLE outbox;

INSERT INTO jobs
SELECT id,
    CASE state WHEN 'reviewing' THEN 'fail_review' WHEN 'held' THEN 'expire' WHEN 'landing' THEN 'land' ELSE 'clean_up' END,
    id, 0, '', '', updated_at, 0, due_at, worker
FROM pushes WHERE due_at IS NOT NULL;
DROP INDEX pushes_due;
ALTER TABLE pushes DROP COLUMN due_at;
ALTER TABLE pushes DROP COLUMN worker;

-- Every move of a ref that the gateway has made. Rows are only ever appended.
CREATE TABLE ref_moves (
    seq BIGINT PRIMARY KEY,
    repository TEXT NOT NULL,
    name TEXT NOT NULL,
    old_id TEXT,
    new_id TEXT,
    action TEXT NOT NULL,
    mission TEXT NOT NULL,
    push TEXT NOT NULL,
    is_undo BIGINT NOT NULL,
    -- 1 while the mission's moves form an unbroken series from the branch's creation.
    own BIGINT NOT NULL,
    -- The latest approved push of that series.
    approval TEXT,
    pushed_at BIGINT NOT NULL,
    landed_at BIGINT NOT NULL
);
CREATE INDEX ref_moves_by_ref ON ref_moves (repository, name, seq);
CREATE INDEX ref_moves_by_mission ON ref_moves (mission, landed_at);
CREATE INDEX ref_moves_by_push ON ref_moves (push);

-- The earlier moves are in the landed pushes' JSON, which the two databases cannot read by the same SQL.
-- This row makes the gateway copy them when it starts. `landings` held only the latest move of each ref.
INSERT INTO shared VALUES ('upgrade:ref_moves', '');
DROP TABLE landings;

-- A vote or waiver from before this time is void, even if the person has been enabled again.
ALTER TABLE people ADD COLUMN last_disabled_at BIGINT;
UPDATE people SET last_disabled_at = (
    SELECT max(at) FROM audit
    WHERE action = 'user.disabled' AND detail LIKE '%"name":"' || replace(people.name, '_', '!_') || '"%' ESCAPE '!'
);

CREATE TABLE secret_waivers (
    id TEXT PRIMARY KEY,
    repository TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    -- JSON with the secret's `kind` and `path`.
    detail TEXT NOT NULL,
    mission TEXT NOT NULL,
    push TEXT NOT NULL,
    waived_by TEXT NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE INDEX secret_waivers_by_repository ON secret_waivers (repository, fingerprint);

-- Each earlier waiver was written in one transaction with the audit entry that names its author.
INSERT INTO secret_waivers
SELECT substr('0000000000000000' || CAST(audit.seq AS TEXT), length(CAST(audit.seq AS TEXT)) + 1),
    waivers.repository, waivers.fingerprint, audit.detail, audit.mission, audit.push,
    substr(audit.actor, length('person:') + 1), audit.at
FROM waivers JOIN audit ON audit.action = 'secret.waived' AND audit.repository = waivers.repository
    AND audit.detail LIKE '%"fingerprint":"' || waivers.fingerprint || '"%';
DROP TABLE waivers;
