-- Finds the keys that were rotated with a grace.
CREATE INDEX audit_of_shortened_keys ON audit (mission) WHERE action = 'key.shortened';

-- Counts a mission's undos without reading its other moves.
CREATE INDEX ref_moves_of_undos_by_mission ON ref_moves (mission, push) WHERE is_undo = 1;
