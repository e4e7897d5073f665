-- Reports gain the fields `undone`, `default_tip` and `protected`. No table changes.
SELECT 1;
