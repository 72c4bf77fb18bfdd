-- An open audit is parked, held or ready. docs/architecture.md says how each becomes the next.
ALTER TABLE audits ADD COLUMN address TEXT GENERATED ALWAYS AS (
  iif(server_url GLOB 'pkg:*', NULL, substr(server_url, instr(server_url, '://') + 3))) VIRTUAL;
ALTER TABLE audits ADD COLUMN host TEXT GENERATED ALWAYS AS (
  substr(address, 1, iif(address GLOB '[[]*', instr(address, ']'), instr(replace(address, ':', '/') || '/', '/') - 1))
) VIRTUAL;
-- A keyed hash of the address that asked for a free audit. It is erased when the audit ends.
ALTER TABLE audits ADD COLUMN asker TEXT;
-- It waits behind two others of the same asker and host, where no claim has to read past it.
ALTER TABLE audits ADD COLUMN is_parked INTEGER NOT NULL DEFAULT 0;
-- Its place among those that are ready. Without one it is held until claimable_at.
ALTER TABLE audits ADD COLUMN turn INTEGER;

UPDATE audits SET asker = 'earlier' WHERE finished_at IS NULL AND requester = 'anonymous';
UPDATE audits SET is_parked = 1 WHERE status = 'queued' AND rowid IN (
  SELECT audit FROM (
    SELECT rowid AS audit, row_number() OVER (PARTITION BY queue, host ORDER BY status = 'queued', rowid) AS place
    FROM audits WHERE asker IS NOT NULL AND host IS NOT NULL)
  WHERE place > 2);

DROP INDEX audits_claimable;
CREATE INDEX audits_claimable ON audits (queue, turn, claimable_at) WHERE finished_at IS NULL AND NOT is_parked;
CREATE INDEX audits_of_asker ON audits (queue, asker, host, is_parked) WHERE asker IS NOT NULL;
CREATE INDEX audits_turns ON audits (queue, asker, turn) WHERE asker IS NOT NULL AND turn IS NOT NULL;
CREATE INDEX audits_ready ON audits (host, queue) WHERE turn IS NOT NULL;
CREATE INDEX audits_running ON audits (host) WHERE status = 'running';

-- Hosts that have asked runners to wait.
CREATE TABLE paused_hosts (host TEXT PRIMARY KEY, until INTEGER NOT NULL) WITHOUT ROWID;

-- Inserting into this makes an audit ready, unless it must still be held. Bought audits go first. The first audit of an
-- asker joins the front of the rest, and each further one comes a turn later.
CREATE VIEW admissions (audit, at) AS SELECT 0, 0 WHERE false;

CREATE TRIGGER admit INSTEAD OF INSERT ON admissions
BEGIN
  UPDATE audits SET is_parked = 0,
    claimable_at = max(claimable_at, new.at, coalesce((SELECT until FROM paused_hosts WHERE host = audits.host), 0)),
    turn = iif(claimable_at > new.at OR EXISTS (SELECT 1 FROM paused_hosts WHERE host = audits.host AND until > new.at),
      NULL, iif(requester = 'payer' OR requester = 'gateway', -1, coalesce(
        (SELECT max(own.turn) + 1 FROM audits AS own INDEXED BY audits_turns
         WHERE own.queue = audits.queue AND own.asker = audits.asker AND own.turn IS NOT NULL),
        (SELECT min(other.turn) FROM audits AS other INDEXED BY audits_claimable
         WHERE other.queue = audits.queue AND other.turn >= 0 AND other.finished_at IS NULL AND NOT other.is_parked),
        0)))
  WHERE rowid = new.audit;
END;

CREATE TRIGGER admit_or_park AFTER INSERT ON audits WHEN new.asker IS NOT NULL
BEGIN
  UPDATE audits SET is_parked = 1 WHERE rowid = new.rowid AND new.status = 'queued' AND 2 < (
    SELECT count(*) FROM audits INDEXED BY audits_of_asker
    WHERE queue = new.queue AND asker = new.asker AND host = new.host AND is_parked = 0);
  INSERT INTO admissions SELECT rowid, queued_at FROM audits WHERE rowid = new.rowid AND NOT is_parked;
END;

CREATE TRIGGER admit_next AFTER UPDATE OF asker ON audits WHEN old.asker IS NOT new.asker AND NOT old.is_parked
BEGIN
  INSERT INTO admissions SELECT rowid, coalesce(new.finished_at, 0) FROM audits INDEXED BY audits_of_asker
  WHERE queue = old.queue AND asker = old.asker AND host = old.host AND is_parked = 1 ORDER BY rowid LIMIT 1;
END;

-- Finds the grades of an older rubric. One whose server has stopped answering is left to the daily recheck.
CREATE INDEX servers_by_rubric ON servers (recheck_queue, CAST(summary ->> 'rubric' AS INTEGER))
WHERE withdrawn IS NULL AND failed_audit_id IS NULL;
