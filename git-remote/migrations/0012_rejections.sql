-- Pushes and reports gain a remedy, a digest of their changes and `never_staged`, Slack jobs can be replies, and
-- policies gain `git_notes`.
-- A push that would be held is looked up among its mission's rejections.
CREATE INDEX pushes_rejected ON pushes (mission, created_at) WHERE state = 'rejected';
