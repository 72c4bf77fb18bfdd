-- Packages wait in a queue of their own, since only some runners take them.
ALTER TABLE audits ADD COLUMN queue TEXT GENERATED ALWAYS AS (iif(server_url GLOB 'pkg:*', 'package', depth)) VIRTUAL;
DROP INDEX audits_claimable;
CREATE INDEX audits_claimable ON audits (queue, claimable_at) WHERE status IN ('queued', 'running');
INSERT INTO queue_sizes (depth, open) VALUES ('package', 0);

DROP TRIGGER count_queued;
CREATE TRIGGER count_queued AFTER INSERT ON audits WHEN new.status IN ('queued', 'running')
BEGIN
  UPDATE queue_sizes SET open = open + 1 WHERE depth = new.queue;
END;

DROP TRIGGER count_ended;
CREATE TRIGGER count_ended AFTER UPDATE OF status ON audits
WHEN old.status IN ('queued', 'running') AND new.status IN ('done', 'failed')
BEGIN
  UPDATE queue_sizes SET open = open - 1 WHERE depth = new.queue;
END;

DROP TRIGGER count_deleted;
CREATE TRIGGER count_deleted AFTER DELETE ON audits WHEN old.status IN ('queued', 'running')
BEGIN
  UPDATE queue_sizes SET open = open - 1 WHERE depth = old.queue;
END;

-- A package has one row for its latest version, and one more for each version that was graded.
-- A version never changes, so it is not rechecked and has no such queue. It is not listed or searched either.
ALTER TABLE servers ADD COLUMN recheck_queue TEXT GENERATED ALWAYS AS (
  iif(url GLOB 'pkg:*', iif(url GLOB '*@*', NULL, 'package'), 'static')) VIRTUAL;
DROP INDEX servers_due;
CREATE INDEX servers_due ON servers (recheck_queue, checked_at) WHERE withdrawn IS NULL;

DROP VIEW searchable;
CREATE VIEW searchable AS
SELECT published_at,
  printf('%s %s %s %s', iif(url GLOB 'pkg:*', replace(url, '%40', ''), url), summary ->> 'server_name',
    summary ->> 'description', summary -> 'tool_names') AS words
FROM servers WHERE withdrawn IS NULL AND recheck_queue IS NOT NULL;

-- All versions of a package share one history.
ALTER TABLE history ADD COLUMN version TEXT;
DROP VIEW ended_audits;
CREATE VIEW ended_audits AS
SELECT iif(server_url GLOB 'pkg:*@*', substr(server_url, 1, instr(server_url, '@') - 1), server_url), finished_at, id,
  report ->> 'grade', report ->> 'score', report ->> 'basis', report ->> 'fingerprint', report ->> 'rubric', failure,
  coalesce(observation, failure), withdrawn,
  iif(server_url GLOB 'pkg:*@*',
    replace(replace(substr(server_url, instr(server_url, '@') + 1), '%2B', '+'), '%21', '!'),
    report ->> '$.package.version')
FROM audits WHERE status IN ('done', 'failed') AND same_as IS NULL;
