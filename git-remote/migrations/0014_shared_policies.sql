-- Every state that a shared policy has had. Rows are only ever appended, so the policy that judged
-- a push can be read even after it has been removed.
CREATE TABLE shared_policies (
    name TEXT NOT NULL,
    -- Counts the changes to all shared policies. The rows that one change adds share it.
    revision BIGINT NOT NULL,
    -- 'put' for a new version, 'inherited' if a policy that it extends has changed, or 'removed'.
    cause TEXT NOT NULL,
    version BIGINT NOT NULL,
    -- The shared policy that it extends.
    extends TEXT,
    -- The revision at which `expanded` last changed.
    expanded_at BIGINT NOT NULL,
    -- Who put this version, and when.
    created_by TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    written TEXT NOT NULL,
    expanded TEXT NOT NULL,
    PRIMARY KEY (name, revision)
);
CREATE INDEX shared_policies_by_revision ON shared_policies (revision);

-- The shared policy that a mission's policy is, or extends. `text` is then what it came to when it was set.
ALTER TABLE policies ADD COLUMN follows TEXT;
-- A mission's own policy, as its author wrote it.
ALTER TABLE policies ADD COLUMN written TEXT;
CREATE INDEX policies_following ON policies (follows, mission, version) WHERE follows IS NOT NULL;
CREATE INDEX policies_extending ON policies (follows) WHERE follows IS NOT NULL AND written IS NOT NULL;
