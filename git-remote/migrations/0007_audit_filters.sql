-- From this schema on, a person's role may also be 'auditor'.

-- An index of the audit log by each entry's actor and the person that it concerns. No hash covers it.
CREATE TABLE audit_people (
    -- The name, in lower case.
    person TEXT NOT NULL,
    seq BIGINT NOT NULL,
    PRIMARY KEY (person, seq)
);
-- The names are in the entries' JSON, which the two databases cannot read by the same SQL.
-- This row makes the gateway index the earlier entries when it starts.
INSERT INTO shared VALUES ('upgrade:audit_people', '');

CREATE INDEX audit_by_time ON audit (at, seq);
