-- The terms are already split and folded, so no parser, dictionary or extension is involved.
ALTER TABLE notes ADD COLUMN lexemes TSVECTOR GENERATED ALWAYS AS (array_to_tsvector(string_to_array(terms, ' '))) STORED;
CREATE INDEX note_index ON notes USING GIN (lexemes) WITH (gin_pending_list_limit = 512) WHERE replaced = 0;
