-- Pushes and reports gain warnings, findings gain evidence and notes, and policies gain signs. No table changes.
SELECT 1;
