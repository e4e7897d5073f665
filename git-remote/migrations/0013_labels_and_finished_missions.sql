-- Pushes gain the field `labels`, a copy of their mission's.
ALTER TABLE missions ADD COLUMN labels TEXT NOT NULL DEFAULT '{}';
-- The template that the mission was made from, if any.
ALTER TABLE missions ADD COLUMN template TEXT;
ALTER TABLE missions ADD COLUMN finished_at BIGINT;
CREATE INDEX missions_by_time ON missions (created_at DESC, name);

-- An index of `missions.labels`, in lower case.
CREATE TABLE mission_labels (
    mission TEXT NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (name, value, mission)
);
