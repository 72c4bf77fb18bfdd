-- Who asked for an audit decides which limits apply to it, and whether it is run again after a fault of ours.
ALTER TABLE audits ADD COLUMN requester TEXT NOT NULL DEFAULT 'anonymous'
  CHECK (requester IN ('anonymous', 'gateway', 'payer', 'recheck'));
ALTER TABLE audits ADD COLUMN payment_id TEXT;
ALTER TABLE audits ADD COLUMN reruns INTEGER NOT NULL DEFAULT 0;
-- What a static audit could see of the server. Equal observations mean that nothing changed.
ALTER TABLE audits ADD COLUMN observation TEXT;
-- A recheck that found nothing changed keeps no result or tape, and names the audit that has them.
ALTER TABLE audits ADD COLUMN same_as TEXT;
ALTER TABLE audits ADD COLUMN withdrawn TEXT;

-- D1 bills a row read for each check of a long IN list, and so for each claim. Only a new column can have another check.
DROP INDEX audits_running;
DROP INDEX audits_open;
DROP INDEX audits_claimable;
ALTER TABLE audits RENAME COLUMN status TO old_status;
ALTER TABLE audits ADD COLUMN status TEXT NOT NULL DEFAULT 'done'
  CHECK (status = 'queued' OR status = 'running' OR status = 'done' OR status = 'failed');
UPDATE audits SET status = old_status WHERE old_status <> 'done';
ALTER TABLE audits DROP COLUMN old_status;
CREATE INDEX audits_claimable ON audits (depth, claimable_at) WHERE status IN ('queued', 'running');
CREATE UNIQUE INDEX audits_open ON audits (server_url, depth) WHERE finished_at IS NULL;

-- When the grade was made or, if it is static, last confirmed. Its age is counted from here.
ALTER TABLE servers ADD COLUMN fresh_at INTEGER NOT NULL DEFAULT 0;
-- When an audit last ended or a recheck was queued, and when a recheck last found nothing changed.
ALTER TABLE servers ADD COLUMN checked_at INTEGER NOT NULL DEFAULT 0;
ALTER TABLE servers ADD COLUMN confirmed_at INTEGER;
-- The grade that was shown before the catalog last changed, as JSON.
ALTER TABLE servers ADD COLUMN previous TEXT;
-- The reason that the operator gave. The row stays, so that the feed can announce the withdrawal.
ALTER TABLE servers ADD COLUMN withdrawn TEXT;
UPDATE servers SET fresh_at = published_at, checked_at = published_at;
CREATE INDEX servers_due ON servers (checked_at) WHERE withdrawn IS NULL;

-- Written before the money moves. The key is the one by which the token refuses a second transfer.
CREATE TABLE payments (
  id TEXT PRIMARY KEY,
  network TEXT NOT NULL,
  asset TEXT NOT NULL,
  payer TEXT NOT NULL,
  nonce TEXT NOT NULL,
  amount TEXT NOT NULL,
  -- Presumed: the outcome could not be learnt, so the payer was given the audit.
  state TEXT NOT NULL CHECK (state IN ('settling', 'settled', 'presumed', 'failed')),
  created_at INTEGER NOT NULL,
  retry_at INTEGER NOT NULL,
  proof_sha256 TEXT NOT NULL,
  request_sha256 TEXT NOT NULL,
  audit_ids TEXT NOT NULL,
  transaction_hash TEXT,
  reason TEXT,
  -- What the facilitator is sent. It holds the signature, so it is erased once the outcome is known.
  settle_request TEXT,
  UNIQUE (network, asset, payer, nonce)
);
CREATE INDEX payments_unsettled ON payments (retry_at) WHERE state = 'settling';

-- Servers whose bought audit we failed to finish. Their next full audit is free.
CREATE TABLE owed_audits (server_url TEXT PRIMARY KEY) WITHOUT ROWID;

-- Counts of open audits, so that the cap reads one row. Writing a negative room aborts the transaction.
CREATE TABLE queue_sizes (
  depth TEXT PRIMARY KEY,
  open INTEGER NOT NULL,
  room INTEGER NOT NULL DEFAULT 0 CONSTRAINT queue_is_full CHECK (room >= 0)
) WITHOUT ROWID;
INSERT INTO queue_sizes (depth, open)
SELECT value, (SELECT count(*) FROM audits WHERE depth = value AND status IN ('queued', 'running'))
FROM json_each('["static", "full"]');

CREATE TRIGGER count_queued AFTER INSERT ON audits WHEN new.status IN ('queued', 'running')
BEGIN
  UPDATE queue_sizes SET open = open + 1 WHERE depth = new.depth;
END;

CREATE TRIGGER count_ended AFTER UPDATE OF status ON audits
WHEN old.status IN ('queued', 'running') AND new.status IN ('done', 'failed')
BEGIN
  UPDATE queue_sizes SET open = open - 1 WHERE depth = new.depth;
END;

CREATE TRIGGER count_deleted AFTER DELETE ON audits WHEN old.status IN ('queued', 'running')
BEGIN
  UPDATE queue_sizes SET open = open - 1 WHERE depth = old.depth;
END;

-- The bytes of tapes and results that were kept on each UTC day, counted from 1970.
CREATE TABLE stored_bytes (
  day INTEGER NOT NULL,
  requester TEXT NOT NULL,
  bytes INTEGER NOT NULL,
  PRIMARY KEY (day, requester)
) WITHOUT ROWID;

CREATE TRIGGER count_bytes AFTER UPDATE OF status ON audits
WHEN old.status = 'running' AND new.status IN ('done', 'failed') AND new.same_as IS NULL
BEGIN
  INSERT INTO stored_bytes
  SELECT CAST(new.finished_at / 86400000000 AS INTEGER), new.requester,
    total(octet_length(body)) + coalesce(octet_length(new.report) + octet_length(new.recipe_md), 0)
  FROM tape_chunks WHERE audit_id = new.id
  ON CONFLICT DO UPDATE SET bytes = bytes + excluded.bytes;
END;

CREATE TRIGGER count_label_bytes AFTER INSERT ON owned_servers
BEGIN
  INSERT INTO stored_bytes VALUES (unixepoch() / 86400, 'anonymous', octet_length(new.owner || new.server_url))
  ON CONFLICT DO UPDATE SET bytes = bytes + excluded.bytes;
END;

-- A narrow copy of each ended audit, so that the past of a server is read without its reports.
CREATE TABLE history (
  server_url TEXT NOT NULL,
  finished_at INTEGER NOT NULL,
  audit_id TEXT NOT NULL,
  grade TEXT,
  score REAL,
  basis TEXT,
  fingerprint TEXT,
  rubric TEXT,
  failure TEXT,
  observation TEXT,
  withdrawn TEXT,
  PRIMARY KEY (server_url, finished_at, audit_id)
) WITHOUT ROWID;

CREATE VIEW ended_audits AS
SELECT server_url, finished_at, id, report ->> 'grade', report ->> 'score', report ->> 'basis',
  report ->> 'fingerprint', report ->> 'rubric', failure,
  coalesce(observation, failure, printf('%s %s %d %s', report ->> 'rubric', report ->> 'fingerprint',
    round((report ->> '$.layers.static_pct') * 100), report ->> 'hard_fail')),
  withdrawn
FROM audits WHERE status IN ('done', 'failed') AND same_as IS NULL;
INSERT INTO history SELECT * FROM ended_audits;

CREATE TRIGGER keep_history AFTER UPDATE OF status ON audits
WHEN old.status = 'running' AND new.status IN ('done', 'failed')
BEGIN
  INSERT INTO history SELECT * FROM ended_audits WHERE id = new.id;
END;

-- The id of a row is the published_at of its server, so matches come in the order of the list.
CREATE VIRTUAL TABLE search USING fts5 (words);

CREATE VIEW searchable AS
SELECT published_at,
  printf('%s %s %s %s', url, summary ->> 'server_name', summary ->> 'description', summary -> 'tool_names') AS words
FROM servers WHERE withdrawn IS NULL;
INSERT INTO search (rowid, words) SELECT * FROM searchable;

CREATE TRIGGER index_new_server AFTER INSERT ON servers
BEGIN
  INSERT INTO search (rowid, words) SELECT * FROM searchable WHERE published_at = new.published_at;
END;

CREATE TRIGGER index_regraded_server AFTER UPDATE OF published_at ON servers
BEGIN
  DELETE FROM search WHERE rowid = old.published_at;
  INSERT INTO search (rowid, words) SELECT * FROM searchable WHERE published_at = new.published_at;
END;

CREATE TRIGGER index_deleted_server AFTER DELETE ON servers
BEGIN
  DELETE FROM search WHERE rowid = old.published_at;
END;
