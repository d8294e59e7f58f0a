-- The terms are already split and folded, so the tokenizer only finds the spaces.
CREATE VIRTUAL TABLE note_index USING fts5 (
    terms, content = '', columnsize = 0, detail = none, tokenize = "ascii tokenchars '_'"
);

CREATE TRIGGER note_added AFTER INSERT ON notes BEGIN
    INSERT INTO note_index (rowid, terms) VALUES (new.seq, new.terms);
END;

CREATE TRIGGER note_deleted AFTER DELETE ON notes WHEN old.replaced = 0 BEGIN
    INSERT INTO note_index (note_index, rowid, terms) VALUES ('delete', old.seq, old.terms);
END;

CREATE TRIGGER note_changed AFTER UPDATE OF terms, replaced ON notes BEGIN
    INSERT INTO note_index (note_index, rowid, terms) SELECT 'delete', old.seq, old.terms WHERE old.replaced = 0;
    INSERT INTO note_index (rowid, terms) SELECT new.seq, new.terms WHERE new.replaced = 0;
END;
