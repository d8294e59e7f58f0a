-- Written for both engines, in the manner of the first migration.

ALTER TABLE approvals ADD COLUMN rejection_reason TEXT;
ALTER TABLE approvals ADD COLUMN used_at BIGINT;
-- Each run asks for itself.
DROP INDEX approvals_open;
CREATE UNIQUE INDEX approvals_open ON approvals (call_key, COALESCE(run, '')) WHERE status IN ('pending', 'approved');

ALTER TABLE wide_grants ADD COLUMN granted_at BIGINT NOT NULL DEFAULT 0;
UPDATE wide_grants SET granted_at = expires_at - CASE WHEN scope = 'no session' THEN 3600000 ELSE 2592000000 END;

-- A keyed hash of the token that each agent of the config file had when it was last seen.
CREATE TABLE declared_tokens (agent TEXT PRIMARY KEY, tag BLOB NOT NULL);

-- Set at a server's first rename. The keys of approvals and of ledger entries go on holding that name.
ALTER TABLE servers ADD COLUMN first_name TEXT;

-- `failed` or `abandoned`, from the end of such a turn until a later turn completes.
ALTER TABLE runs ADD COLUMN interruption TEXT;
ALTER TABLE runs ADD COLUMN interrupted_at BIGINT;
CREATE INDEX runs_by_parent ON runs (parent);
