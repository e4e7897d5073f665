-- Copies the gateway's own record of one push of each kind, under other ids, missions, repositories and times.
-- Missions are spread over 1,000 repositories, and each one's pushes over the whole period.
CREATE TEMPORARY TABLE numbers AS
WITH RECURSIVE counted (n) AS (SELECT CAST(0 AS BIGINT) UNION ALL SELECT n + 1 FROM counted WHERE n + 1 < {pushes})
SELECT n, n * 7919 % {missions} AS m FROM counted;

INSERT INTO missions (name, repositories, policy_version, signing_keys, created_by, created_at, expires_at, labels)
SELECT 'run-' || n, '["fleet/app-' || (n % 1000) || '"]', 1, signing_keys, created_by, created_at - n, expires_at,
    '{"env":"prod","ticket":"t-' || n || '"}'
FROM numbers CROSS JOIN missions WHERE name = 'model' AND n < {missions};
INSERT INTO mission_labels (mission, name, value)
SELECT 'run-' || n, 'env', 'prod' FROM numbers WHERE n < {missions}
UNION ALL SELECT 'run-' || n, 'ticket', 't-' || n FROM numbers WHERE n < {missions};
INSERT INTO policies (mission, version, name, text, created_by, created_at)
SELECT 'run-' || n, 1, 'guarded', 'extends = "guarded"', 'admin', 0 FROM numbers WHERE n < {missions};
INSERT INTO keys (id, mission, digest, created_at)
SELECT CAST(1000000000000000 + n AS TEXT), 'run-' || n, 'digest-' || n, 0 FROM numbers WHERE n < {missions};

CREATE TEMPORARY TABLE copies AS
SELECT CAST(1000000000000000 + n AS TEXT) AS copy, n, m, {now} - ({pushes} - n) * {period} / {pushes} AS at,
    CASE WHEN n % 97 < 1 THEN '{held}' WHEN n % 97 < 6 THEN '{rejected}' WHEN n % 97 < 20 THEN '{approved}'
        ELSE '{allowed}' END AS model
FROM numbers;
CREATE TEMPORARY TABLE models AS SELECT * FROM pushes;

INSERT INTO pushes (id, mission, key_id, repository, policy_version, identity, state, code, reason, details,
    created_at, updated_at)
SELECT copy, 'run-' || m, CAST(1000000000000000 + m AS TEXT), 'fleet/app-' || (m % 1000), 1, copy, state, code, reason,
    details, at, at
FROM copies CROSS JOIN models WHERE id = model;

INSERT INTO pushed_commits (id, repository, push, name, is_new)
SELECT copy || '000000000000000000000000', 'fleet/app-' || (m % 1000), copy, 'refs/heads/work', 1 FROM copies;

INSERT INTO rule_holds (push, rule, mission, repository, created_at, outcome, wait_seconds)
SELECT copy, 'rule-' || (n % 12), 'run-' || m, 'fleet/app-' || (m % 1000), at,
    CASE model WHEN '{held}' THEN 'waiting' WHEN '{rejected}' THEN 'rejected' ELSE 'approved' END,
    CASE WHEN model <> '{held}' THEN n * 31 % 86400 END
FROM copies WHERE model <> '{allowed}';
