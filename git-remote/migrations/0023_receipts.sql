-- The receipt of each landed push, as it was first signed. A row never changes.
-- A push that landed before this table existed gets its row when its receipt is first asked for.
CREATE TABLE receipts (
    push TEXT PRIMARY KEY,
    envelope TEXT NOT NULL,
    -- NULL for an undo, which no policy judges.
    policy_digest TEXT
);

-- The text behind each policy digest in a receipt.
CREATE TABLE receipt_policies (
    digest TEXT PRIMARY KEY,
    text TEXT NOT NULL
);

-- Landed pushes whose receipts are still to be signed. Every replica works through them.
CREATE TABLE unsigned_pushes (
    push TEXT PRIMARY KEY,
    due_at BIGINT NOT NULL
);
CREATE INDEX unsigned_pushes_by_time ON unsigned_pushes (due_at);
