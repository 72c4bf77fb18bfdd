-- Times are microseconds since 1970, which a JavaScript number holds exactly.

CREATE TABLE audits (
  id TEXT PRIMARY KEY,
  server_url TEXT NOT NULL,
  depth TEXT NOT NULL CHECK (depth IN ('static', 'full')),
  status TEXT NOT NULL CHECK (status IN ('queued', 'running', 'done', 'failed')),
  queued_at INTEGER NOT NULL,
  -- When a runner may next claim it: at once while it is queued, and at the end of the lease while it runs.
  claimable_at INTEGER NOT NULL,
  attempts INTEGER NOT NULL DEFAULT 0,
  -- Kept after the end, so that a repeated result is recognised and the tape is found.
  lease TEXT,
  finished_at INTEGER,
  failure TEXT,
  evidence_sha256 TEXT,
  -- The large values come last, so that reading the others does not page through them.
  recipe_md TEXT,
  report TEXT
);

CREATE UNIQUE INDEX audits_open ON audits (server_url, depth) WHERE status IN ('queued', 'running');
CREATE INDEX audits_claimable ON audits (depth, claimable_at) WHERE status IN ('queued', 'running');
CREATE INDEX audits_running ON audits (attempts, claimable_at) WHERE status = 'running';

-- The grade that is shown for each server.
CREATE TABLE servers (
  url TEXT PRIMARY KEY,
  audit_id TEXT NOT NULL REFERENCES audits (id),
  -- Made later than in every other row when it is written, so it is the order of the feed and its cursor.
  published_at INTEGER NOT NULL UNIQUE,
  failed_audit_id TEXT REFERENCES audits (id),
  failure TEXT,
  summary TEXT NOT NULL
);

CREATE TABLE tape_chunks (
  audit_id TEXT NOT NULL REFERENCES audits (id),
  lease TEXT NOT NULL,
  position INTEGER NOT NULL,
  -- SHA-256 after this chunk and those before it, so that no request hashes more than one chunk.
  hash_state TEXT NOT NULL,
  body TEXT NOT NULL,
  PRIMARY KEY (audit_id, lease, position)
);

CREATE TABLE owned_servers (
  owner TEXT NOT NULL,
  server_url TEXT NOT NULL,
  PRIMARY KEY (owner, server_url)
) WITHOUT ROWID;
