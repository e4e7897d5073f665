-- The console's forms that have been sent, so that none is carried out twice. Backups leave out the rows of both tables.
CREATE TABLE form_submissions (
    -- Of the form's random id, its address and its fields.
    digest TEXT PRIMARY KEY,
    person TEXT NOT NULL,
    state TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX form_submissions_by_person ON form_submissions (person, created_at);
CREATE INDEX form_submissions_by_age ON form_submissions (created_at);
CREATE INDEX form_submissions_by_expiry ON form_submissions (expires_at);

-- The results of those forms, and the drafts of forms that were not carried out.
CREATE TABLE sealed_values (
    -- Of a secret that only the person's browser has. The key of `sealed` comes from that secret too.
    digest TEXT PRIMARY KEY,
    person TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    sealed BYTEA NOT NULL
);
CREATE INDEX sealed_values_by_person ON sealed_values (person, created_at);
CREATE INDEX sealed_values_by_age ON sealed_values (created_at);
CREATE INDEX sealed_values_by_expiry ON sealed_values (expires_at);
