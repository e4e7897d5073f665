-- Pushes gain the field `pruned`. This column repeats its time, so that pruning finds the other pushes by an index.
ALTER TABLE pushes ADD COLUMN pruned_at BIGINT;
CREATE INDEX pushes_unpruned ON pushes (created_at, id) WHERE pruned_at IS NULL;

-- `shared` gains `audit_start`, the signed boundary at which the log starts once older entries are archived.
CREATE INDEX audit_people_by_entry ON audit_people (seq);

-- Copies of the archived entries that hold a fact which no other table has, such as who stopped a mission.
-- They are not part of the log.
CREATE TABLE archived_facts (
    seq BIGINT PRIMARY KEY,
    at BIGINT NOT NULL,
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    mission TEXT,
    detail TEXT NOT NULL
);
CREATE INDEX archived_facts_by_mission ON archived_facts (mission);
CREATE INDEX archived_restores ON archived_facts (seq) WHERE action = 'database.restored';

-- A page of keys, of active missions or of stopped missions is found without reading the other rows.
CREATE INDEX keys_by_time ON keys (created_at DESC, id);
CREATE INDEX open_missions ON missions (expires_at) WHERE stopped_at IS NULL AND finished_at IS NULL;
CREATE INDEX stopped_missions ON missions (created_at DESC, name) WHERE stopped_at IS NOT NULL;
