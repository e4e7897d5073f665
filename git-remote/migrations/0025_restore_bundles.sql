-- Restore points can be in a bundle at the forge, which an older gateway would never remove. No table changes.
SELECT 1;
