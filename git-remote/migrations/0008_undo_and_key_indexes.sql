-- Finds the undos of a ref without reading its other moves.
CREATE INDEX ref_moves_of_undos ON ref_moves (repository, name, seq) WHERE is_undo = 1;

-- Finds the expiry that a key was issued with, which a grace overwrites in `keys`.
CREATE INDEX audit_of_issued_keys ON audit (mission) WHERE action = 'key.issued';
