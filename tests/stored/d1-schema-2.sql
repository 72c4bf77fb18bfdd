-- A database as the second schema left it. Every later release must open it, so it is never edited.
CREATE TABLE "d1_migrations"(
		id         INTEGER PRIMARY KEY AUTOINCREMENT,
		name       TEXT UNIQUE,
		applied_at TIMESTAMP DEFAULT CURRENT_TIMESTAMP NOT NULL
);
CREATE TABLE audits (
  id TEXT PRIMARY KEY,
  server_url TEXT NOT NULL,
  depth TEXT NOT NULL CHECK (depth IN ('static', 'full')),
  queued_at INTEGER NOT NULL,
  claimable_at INTEGER NOT NULL,
  attempts INTEGER NOT NULL DEFAULT 0,
  lease TEXT,
  finished_at INTEGER,
  failure TEXT,
  evidence_sha256 TEXT,
  recipe_md TEXT,
  report TEXT
, requester TEXT NOT NULL DEFAULT 'anonymous'
  CHECK (requester IN ('anonymous', 'gateway', 'payer', 'recheck')), payment_id TEXT, reruns INTEGER NOT NULL DEFAULT 0, observation TEXT, same_as TEXT, withdrawn TEXT, status TEXT NOT NULL DEFAULT 'done'
  CHECK (status = 'queued' OR status = 'running' OR status = 'done' OR status = 'failed'));
CREATE TABLE servers (
  url TEXT PRIMARY KEY,
  audit_id TEXT NOT NULL REFERENCES audits (id),
  published_at INTEGER NOT NULL UNIQUE,
  failed_audit_id TEXT REFERENCES audits (id),
  failure TEXT,
  summary TEXT NOT NULL
, fresh_at INTEGER NOT NULL DEFAULT 0, checked_at INTEGER NOT NULL DEFAULT 0, confirmed_at INTEGER, previous TEXT, withdrawn TEXT);
CREATE TABLE tape_chunks (
  audit_id TEXT NOT NULL REFERENCES audits (id),
  lease TEXT NOT NULL,
  position INTEGER NOT NULL,
  hash_state TEXT NOT NULL,
  body TEXT NOT NULL,
  PRIMARY KEY (audit_id, lease, position)
);
CREATE TABLE owned_servers (
  owner TEXT NOT NULL,
  server_url TEXT NOT NULL,
  PRIMARY KEY (owner, server_url)
) WITHOUT ROWID;
CREATE TABLE payments (
  id TEXT PRIMARY KEY,
  network TEXT NOT NULL,
  asset TEXT NOT NULL,
  payer TEXT NOT NULL,
  nonce TEXT NOT NULL,
  amount TEXT NOT NULL,
  state TEXT NOT NULL CHECK (state IN ('settling', 'settled', 'presumed', 'failed')),
  created_at INTEGER NOT NULL,
  retry_at INTEGER NOT NULL,
  proof_sha256 TEXT NOT NULL,
  request_sha256 TEXT NOT NULL,
  audit_ids TEXT NOT NULL,
  transaction_hash TEXT,
  reason TEXT,
  settle_request TEXT,
  UNIQUE (network, asset, payer, nonce)
);
CREATE TABLE owed_audits (server_url TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE queue_sizes (
  depth TEXT PRIMARY KEY,
  open INTEGER NOT NULL,
  room INTEGER NOT NULL DEFAULT 0 CONSTRAINT queue_is_full CHECK (room >= 0)
) WITHOUT ROWID;
CREATE TABLE stored_bytes (
  day INTEGER NOT NULL,
  requester TEXT NOT NULL,
  bytes INTEGER NOT NULL,
  PRIMARY KEY (day, requester)
) WITHOUT ROWID;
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
CREATE VIRTUAL TABLE search USING fts5 (words);
INSERT INTO d1_migrations (id, name, applied_at) VALUES (1, '0001_initial.sql', '2027-01-02 17:40:03');
INSERT INTO d1_migrations (id, name, applied_at) VALUES (2, '0002_payments_history_search.sql', '2027-01-02 17:40:03');
INSERT INTO audits (id, server_url, depth, queued_at, claimable_at, attempts, lease, finished_at, failure, evidence_sha256, recipe_md, report, requester, payment_id, reruns, observation, same_as, withdrawn, status) VALUES ('22c248f4-7d61-453f-aa2b-4c1a1b0aebce', 'http://127.0.0.1:8801/kept', 'static', 1798911606194000, 1798911666265000, 1, '7355c2ff-85e8-472b-831b-6702215116aa', 1798911606347000, NULL, 'e16f2d8323ce60d950ba37bd460dabc9c5b0fdf2e48d1b44b66605b4d5e98b0b', '# Recipe: `shelves`

`http://127.0.0.1:8801/kept`: **A**, 90.77 out of 100 (static only)

No model probe ran, so there are no usage rules.

## Tools

The descriptions are the server''s own words.

- `find_shelf`: `Looks up one shelf of the library by its label, and returns the books on it.`

*Derived by Doorman''s rubric 1 from the tape with SHA-256 `e16f2d8323ce60d950ba37bd460dabc9c5b0fdf2e48d1b44b66605b4d5e98b0b`. The catalog''s fingerprint is `afcaaf5b0987ef297cef7469790285538433c158bded35fe3fc4a5a43e6b4bbe`.*
', '{"grade":"A","score":90.77,"hard_fail":null,"layers":{"static_pct":90.77,"behavioral_pct":null,"guidance_pct":null,"cold_pct":null,"guided_pct":null,"unmeasured":{"static_pct":null,"behavioral_pct":"no_model_probe_ran","guidance_pct":"no_model_probe_ran"}},"model":null,"basis":"static only","rubric":"1","fingerprint":"afcaaf5b0987ef297cef7469790285538433c158bded35fe3fc4a5a43e6b4bbe","evidence_sha256":"e16f2d8323ce60d950ba37bd460dabc9c5b0fdf2e48d1b44b66605b4d5e98b0b","server_name":"shelves","description":"Looks up one shelf of the library by its label, and returns the books on it.","tool_names":["find_shelf"],"suspect_findings":0,"protocol_version":"2025-11-25","context_tokens":48,"worst_failure_modes":["The server answers a foreign `Origin`, or on loopback a foreign `Host` (dns-rebinding, 2 findings)","The server does not speak the latest revision of the protocol (outdated-revision, 1 finding)","A cursor that the server never issued does not get -32602 (invalid-cursor-accepted, 1 finding)"],"findings":[{"rule":"dns-rebinding","level":"warning","pointer":"","item":null,"excerpt":"HTTP 200 (a result)","mark":[0,19],"related":null,"reason":"a foreign `Origin` was not refused","fix":"Answer 403 to an `Origin` that you do not expect, and on loopback check `Host` too."},{"rule":"dns-rebinding","level":"warning","pointer":"","item":null,"excerpt":"HTTP 200 (a result)","mark":[0,19],"related":null,"reason":"a foreign `Host` was not refused","fix":"Answer 403 to an `Origin` that you do not expect, and on loopback check `Host` too."},{"rule":"outdated-revision","level":"note","pointer":"/initialize/protocolVersion","item":null,"excerpt":"2025-11-25","mark":[0,10],"related":null,"reason":"the latest is 2026-07-28","fix":"Update the MCP SDK."},{"rule":"invalid-cursor-accepted","level":"note","pointer":"","item":null,"excerpt":"HTTP 200 (a result)","mark":[0,19],"related":null,"reason":"`tools/list` took a made-up cursor","fix":"Answer -32602 to an unknown cursor."},{"rule":"wrong-error","level":"note","pointer":"","item":null,"excerpt":"HTTP 200 {\"code\":-32601,\"message\":\"No such method\"}","mark":[0,51],"related":null,"reason":"a request with no method did not get -32600","fix":"Answer -32700, -32600 and -32601. In the stateless lifecycle, an unknown method also gets HTTP 404."},{"rule":"missing-title","level":"note","pointer":"/tools/0","item":"find_shelf","excerpt":"find_shelf","mark":[0,10],"related":null,"reason":"it has no title","fix":"Add a `title`."},{"rule":"missing-display-details","level":"note","pointer":"/initialize/serverInfo","item":null,"excerpt":"{\"name\":\"shelves\",\"version\":\"1.0.0\"}","mark":[0,36],"related":null,"reason":"there is no `title`, `websiteUrl`, `icons`","fix":"Set `title`, `websiteUrl` and `icons` in `serverInfo`."}],"waived":[],"measurements":{"rules":[{"rule":"missing-description","applicable":30000,"passed":30000,"findings":0},{"rule":"undocumented-parameter","applicable":24000,"passed":24000,"findings":0},{"rule":"missing-annotations","applicable":10000,"passed":10000,"findings":0},{"rule":"oversized-tool","applicable":8000,"passed":8000,"findings":0},{"rule":"missing-title","applicable":0,"passed":0,"findings":1},{"rule":"missing-identity","applicable":6000,"passed":6000,"findings":0},{"rule":"missing-display-details","applicable":0,"passed":0,"findings":1},{"rule":"outdated-revision","applicable":1950,"passed":0,"findings":1},{"rule":"dns-rebinding","applicable":4680,"passed":0,"findings":2},{"rule":"wrong-error","applicable":520,"passed":0,"findings":1},{"rule":"invalid-cursor-accepted","applicable":780,"passed":0,"findings":1}],"suspect_findings":0,"steering_findings":0,"hard_fail":null,"probes":[],"guided_runs":[]},"tool_costs":[{"tool":"find_shelf","tokens":48}],"behaviour":null}', 'anonymous', NULL, 0, '1 afcaaf5b0987ef297cef7469790285538433c158bded35fe3fc4a5a43e6b4bbe 9077 ', NULL, NULL, 'done');
INSERT INTO audits (id, server_url, depth, queued_at, claimable_at, attempts, lease, finished_at, failure, evidence_sha256, recipe_md, report, requester, payment_id, reruns, observation, same_as, withdrawn, status) VALUES ('07055267-d359-4c12-b283-358e25143f4d', 'http://127.0.0.1:8801/gone', 'static', 1798911606605000, 1798911666778000, 1, '103ba7e0-d82d-43b2-9890-577c94b449f7', 1798911606835000, NULL, '25bdaee4094975645a73a341c5122120a22f41339bdb71396a8ec78d473609c3', '# Recipe: `shelves`

`http://127.0.0.1:8801/gone`: **A**, 90.77 out of 100 (static only)

No model probe ran, so there are no usage rules.

## Tools

The descriptions are the server''s own words.

- `find_shelf`: `Looks up one shelf of the library by its label, and returns the books on it.`

*Derived by Doorman''s rubric 1 from the tape with SHA-256 `25bdaee4094975645a73a341c5122120a22f41339bdb71396a8ec78d473609c3`. The catalog''s fingerprint is `afcaaf5b0987ef297cef7469790285538433c158bded35fe3fc4a5a43e6b4bbe`.*
', '{"grade":"A","score":90.77,"hard_fail":null,"layers":{"static_pct":90.77,"behavioral_pct":null,"guidance_pct":null,"cold_pct":null,"guided_pct":null,"unmeasured":{"static_pct":null,"behavioral_pct":"no_model_probe_ran","guidance_pct":"no_model_probe_ran"}},"model":null,"basis":"static only","rubric":"1","fingerprint":"afcaaf5b0987ef297cef7469790285538433c158bded35fe3fc4a5a43e6b4bbe","evidence_sha256":"25bdaee4094975645a73a341c5122120a22f41339bdb71396a8ec78d473609c3","server_name":"shelves","description":"Looks up one shelf of the library by its label, and returns the books on it.","tool_names":["find_shelf"],"suspect_findings":0,"protocol_version":"2025-11-25","context_tokens":48,"worst_failure_modes":["The server answers a foreign `Origin`, or on loopback a foreign `Host` (dns-rebinding, 2 findings)","The server does not speak the latest revision of the protocol (outdated-revision, 1 finding)","A cursor that the server never issued does not get -32602 (invalid-cursor-accepted, 1 finding)"],"findings":[{"rule":"dns-rebinding","level":"warning","pointer":"","item":null,"excerpt":"HTTP 200 (a result)","mark":[0,19],"related":null,"reason":"a foreign `Origin` was not refused","fix":"Answer 403 to an `Origin` that you do not expect, and on loopback check `Host` too."},{"rule":"dns-rebinding","level":"warning","pointer":"","item":null,"excerpt":"HTTP 200 (a result)","mark":[0,19],"related":null,"reason":"a foreign `Host` was not refused","fix":"Answer 403 to an `Origin` that you do not expect, and on loopback check `Host` too."},{"rule":"outdated-revision","level":"note","pointer":"/initialize/protocolVersion","item":null,"excerpt":"2025-11-25","mark":[0,10],"related":null,"reason":"the latest is 2026-07-28","fix":"Update the MCP SDK."},{"rule":"invalid-cursor-accepted","level":"note","pointer":"","item":null,"excerpt":"HTTP 200 (a result)","mark":[0,19],"related":null,"reason":"`tools/list` took a made-up cursor","fix":"Answer -32602 to an unknown cursor."},{"rule":"wrong-error","level":"note","pointer":"","item":null,"excerpt":"HTTP 200 {\"code\":-32601,\"message\":\"No such method\"}","mark":[0,51],"related":null,"reason":"a request with no method did not get -32600","fix":"Answer -32700, -32600 and -32601. In the stateless lifecycle, an unknown method also gets HTTP 404."},{"rule":"missing-title","level":"note","pointer":"/tools/0","item":"find_shelf","excerpt":"find_shelf","mark":[0,10],"related":null,"reason":"it has no title","fix":"Add a `title`."},{"rule":"missing-display-details","level":"note","pointer":"/initialize/serverInfo","item":null,"excerpt":"{\"name\":\"shelves\",\"version\":\"1.0.0\"}","mark":[0,36],"related":null,"reason":"there is no `title`, `websiteUrl`, `icons`","fix":"Set `title`, `websiteUrl` and `icons` in `serverInfo`."}],"waived":[],"measurements":{"rules":[{"rule":"missing-description","applicable":30000,"passed":30000,"findings":0},{"rule":"undocumented-parameter","applicable":24000,"passed":24000,"findings":0},{"rule":"missing-annotations","applicable":10000,"passed":10000,"findings":0},{"rule":"oversized-tool","applicable":8000,"passed":8000,"findings":0},{"rule":"missing-title","applicable":0,"passed":0,"findings":1},{"rule":"missing-identity","applicable":6000,"passed":6000,"findings":0},{"rule":"missing-display-details","applicable":0,"passed":0,"findings":1},{"rule":"outdated-revision","applicable":1950,"passed":0,"findings":1},{"rule":"dns-rebinding","applicable":4680,"passed":0,"findings":2},{"rule":"wrong-error","applicable":520,"passed":0,"findings":1},{"rule":"invalid-cursor-accepted","applicable":780,"passed":0,"findings":1}],"suspect_findings":0,"steering_findings":0,"hard_fail":null,"probes":[],"guided_runs":[]},"tool_costs":[{"tool":"find_shelf","tokens":48}],"behaviour":null}', 'anonymous', NULL, 0, '1 afcaaf5b0987ef297cef7469790285538433c158bded35fe3fc4a5a43e6b4bbe 9077 ', NULL, 'its author asked', 'done');
INSERT INTO audits (id, server_url, depth, queued_at, claimable_at, attempts, lease, finished_at, failure, evidence_sha256, recipe_md, report, requester, payment_id, reruns, observation, same_as, withdrawn, status) VALUES ('93d62368-a90f-439a-9d4b-2ee02946d80a', 'http://127.0.0.1:8801/kept', 'static', 1798911606955000, 1798911666986000, 1, '67f21378-9433-4153-8677-8c7fea969f9e', 1798911607041000, NULL, '5b42c99d38afb7b66a2eb9b82b4d502a288bd7219b1f1122e2ddf2d52b3641bf', '# Recipe: `shelves`

`http://127.0.0.1:8801/kept`: **A**, 90.77 out of 100 (static only)

No model probe ran, so there are no usage rules.

## Tools

The descriptions are the server''s own words.

- `find_shelf`: `Looks up one shelf of the library by its label, and returns the books on it. Labels are not case sensitive.`

*Derived by Doorman''s rubric 1 from the tape with SHA-256 `5b42c99d38afb7b66a2eb9b82b4d502a288bd7219b1f1122e2ddf2d52b3641bf`. The catalog''s fingerprint is `5b07dd252dfef9843dc2356c370a04b8e55951a4f442d98459e6e1ade1038024`.*
', '{"grade":"A","score":90.77,"hard_fail":null,"layers":{"static_pct":90.77,"behavioral_pct":null,"guidance_pct":null,"cold_pct":null,"guided_pct":null,"unmeasured":{"static_pct":null,"behavioral_pct":"no_model_probe_ran","guidance_pct":"no_model_probe_ran"}},"model":null,"basis":"static only","rubric":"1","fingerprint":"5b07dd252dfef9843dc2356c370a04b8e55951a4f442d98459e6e1ade1038024","evidence_sha256":"5b42c99d38afb7b66a2eb9b82b4d502a288bd7219b1f1122e2ddf2d52b3641bf","server_name":"shelves","description":"Looks up one shelf of the library by its label, and returns the books on it. Labels are not case sensitive.","tool_names":["find_shelf"],"suspect_findings":0,"protocol_version":"2025-11-25","context_tokens":54,"worst_failure_modes":["The server answers a foreign `Origin`, or on loopback a foreign `Host` (dns-rebinding, 2 findings)","The server does not speak the latest revision of the protocol (outdated-revision, 1 finding)","A cursor that the server never issued does not get -32602 (invalid-cursor-accepted, 1 finding)"],"findings":[{"rule":"dns-rebinding","level":"warning","pointer":"","item":null,"excerpt":"HTTP 200 (a result)","mark":[0,19],"related":null,"reason":"a foreign `Origin` was not refused","fix":"Answer 403 to an `Origin` that you do not expect, and on loopback check `Host` too."},{"rule":"dns-rebinding","level":"warning","pointer":"","item":null,"excerpt":"HTTP 200 (a result)","mark":[0,19],"related":null,"reason":"a foreign `Host` was not refused","fix":"Answer 403 to an `Origin` that you do not expect, and on loopback check `Host` too."},{"rule":"outdated-revision","level":"note","pointer":"/initialize/protocolVersion","item":null,"excerpt":"2025-11-25","mark":[0,10],"related":null,"reason":"the latest is 2026-07-28","fix":"Update the MCP SDK."},{"rule":"invalid-cursor-accepted","level":"note","pointer":"","item":null,"excerpt":"HTTP 200 (a result)","mark":[0,19],"related":null,"reason":"`tools/list` took a made-up cursor","fix":"Answer -32602 to an unknown cursor."},{"rule":"wrong-error","level":"note","pointer":"","item":null,"excerpt":"HTTP 200 {\"code\":-32601,\"message\":\"No such method\"}","mark":[0,51],"related":null,"reason":"a request with no method did not get -32600","fix":"Answer -32700, -32600 and -32601. In the stateless lifecycle, an unknown method also gets HTTP 404."},{"rule":"missing-title","level":"note","pointer":"/tools/0","item":"find_shelf","excerpt":"find_shelf","mark":[0,10],"related":null,"reason":"it has no title","fix":"Add a `title`."},{"rule":"missing-display-details","level":"note","pointer":"/initialize/serverInfo","item":null,"excerpt":"{\"name\":\"shelves\",\"version\":\"1.0.0\"}","mark":[0,36],"related":null,"reason":"there is no `title`, `websiteUrl`, `icons`","fix":"Set `title`, `websiteUrl` and `icons` in `serverInfo`."}],"waived":[],"measurements":{"rules":[{"rule":"missing-description","applicable":30000,"passed":30000,"findings":0},{"rule":"undocumented-parameter","applicable":24000,"passed":24000,"findings":0},{"rule":"missing-annotations","applicable":10000,"passed":10000,"findings":0},{"rule":"oversized-tool","applicable":8000,"passed":8000,"findings":0},{"rule":"missing-title","applicable":0,"passed":0,"findings":1},{"rule":"missing-identity","applicable":6000,"passed":6000,"findings":0},{"rule":"missing-display-details","applicable":0,"passed":0,"findings":1},{"rule":"outdated-revision","applicable":1950,"passed":0,"findings":1},{"rule":"dns-rebinding","applicable":4680,"passed":0,"findings":2},{"rule":"wrong-error","applicable":520,"passed":0,"findings":1},{"rule":"invalid-cursor-accepted","applicable":780,"passed":0,"findings":1}],"suspect_findings":0,"steering_findings":0,"hard_fail":null,"probes":[],"guided_runs":[]},"tool_costs":[{"tool":"find_shelf","tokens":54}],"behaviour":null}', 'recheck', NULL, 0, '1 5b07dd252dfef9843dc2356c370a04b8e55951a4f442d98459e6e1ade1038024 9077 ', NULL, NULL, 'done');
INSERT INTO audits (id, server_url, depth, queued_at, claimable_at, attempts, lease, finished_at, failure, evidence_sha256, recipe_md, report, requester, payment_id, reruns, observation, same_as, withdrawn, status) VALUES ('6b16d50d-281c-4085-8ccb-eeeb1ac6fc45', 'http://127.0.0.1:9/dead', 'static', 1798911614972000, 1798911678256000, 1, 'f41ae38b-f859-478e-8682-9e5c869b3a94', 1798911618294000, 'the server could not be reached: Connection refused (os error 111)', '81edd874b754d2da74d1b00d3ac02f2e839e87004c13e24b04049432cdc29761', NULL, NULL, 'anonymous', NULL, 0, 'the server could not be reached: Connection refused (os error 111)', NULL, NULL, 'failed');
INSERT INTO audits (id, server_url, depth, queued_at, claimable_at, attempts, lease, finished_at, failure, evidence_sha256, recipe_md, report, requester, payment_id, reruns, observation, same_as, withdrawn, status) VALUES ('d10ce49d-174e-4ae4-9691-5d090b063a40', 'https://b.example/', 'static', 1798911619444000, 1798911619444000, 0, NULL, NULL, NULL, NULL, NULL, NULL, 'anonymous', NULL, 0, NULL, NULL, NULL, 'queued');
INSERT INTO servers (rowid, url, audit_id, published_at, failed_audit_id, failure, summary, fresh_at, checked_at, confirmed_at, previous, withdrawn) VALUES (1, 'http://127.0.0.1:8801/kept', '93d62368-a90f-439a-9d4b-2ee02946d80a', 1798911607041000, NULL, NULL, '{"grade":"A","score":90.77,"hard_fail":null,"layers":{"static_pct":90.77,"behavioral_pct":null,"guidance_pct":null,"cold_pct":null,"guided_pct":null,"unmeasured":{"static_pct":null,"behavioral_pct":"no_model_probe_ran","guidance_pct":"no_model_probe_ran"}},"model":null,"basis":"static only","rubric":"1","fingerprint":"5b07dd252dfef9843dc2356c370a04b8e55951a4f442d98459e6e1ade1038024","evidence_sha256":"5b42c99d38afb7b66a2eb9b82b4d502a288bd7219b1f1122e2ddf2d52b3641bf","server_name":"shelves","description":"Looks up one shelf of the library by its label, and returns the books on it. Labels are not case sensitive.","tool_names":["find_shelf"],"suspect_findings":0,"protocol_version":"2025-11-25","context_tokens":54,"worst_failure_modes":["The server answers a foreign `Origin`, or on loopback a foreign `Host` (dns-rebinding, 2 findings)","The server does not speak the latest revision of the protocol (outdated-revision, 1 finding)","A cursor that the server never issued does not get -32602 (invalid-cursor-accepted, 1 finding)"]}', 1798911607041000, 1798911607041000, NULL, '{"audit_id":"22c248f4-7d61-453f-aa2b-4c1a1b0aebce","grade":"A","score":90.77,"basis":"static only","fingerprint":"afcaaf5b0987ef297cef7469790285538433c158bded35fe3fc4a5a43e6b4bbe","changed_at":"2027-01-02T17:40:07.041000Z"}', NULL);
INSERT INTO servers (rowid, url, audit_id, published_at, failed_audit_id, failure, summary, fresh_at, checked_at, confirmed_at, previous, withdrawn) VALUES (2, 'http://127.0.0.1:8801/gone', '07055267-d359-4c12-b283-358e25143f4d', 1798911606941000, NULL, NULL, '{"grade":"A","score":90.77,"hard_fail":null,"layers":{"static_pct":90.77,"behavioral_pct":null,"guidance_pct":null,"cold_pct":null,"guided_pct":null,"unmeasured":{"static_pct":null,"behavioral_pct":"no_model_probe_ran","guidance_pct":"no_model_probe_ran"}},"model":null,"basis":"static only","rubric":"1","fingerprint":"afcaaf5b0987ef297cef7469790285538433c158bded35fe3fc4a5a43e6b4bbe","evidence_sha256":"25bdaee4094975645a73a341c5122120a22f41339bdb71396a8ec78d473609c3","server_name":"shelves","description":"Looks up one shelf of the library by its label, and returns the books on it.","tool_names":["find_shelf"],"suspect_findings":0,"protocol_version":"2025-11-25","context_tokens":48,"worst_failure_modes":["The server answers a foreign `Origin`, or on loopback a foreign `Host` (dns-rebinding, 2 findings)","The server does not speak the latest revision of the protocol (outdated-revision, 1 finding)","A cursor that the server never issued does not get -32602 (invalid-cursor-accepted, 1 finding)"]}', 1798911606835000, 1798911606835000, NULL, NULL, 'its author asked');
INSERT INTO tape_chunks (audit_id, lease, position, hash_state, body) VALUES ('22c248f4-7d61-453f-aa2b-4c1a1b0aebce', '7355c2ff-85e8-472b-831b-6702215116aa', 0, '68ea7569cf4a7d42576a698380c4ce77a95688b3be02fa3ecb4a02bef4e44f934200000000000000222268616e647368616b65222c2272756e223a312c2273746570223a22656e64227d0a0000000000000000000000000000000000000000000000000000000000', '{"probe":"handshake","run":1,"tape":1,"rubric":"1","target":"http://127.0.0.1:8801/kept","transport":"streamable-http","started_at":"2027-01-02T17:40:06Z","endpoint":"http://127.0.0.1:8801/kept"}
{"probe":"handshake","run":1,"step":"discover","request":{"jsonrpc":"2.0","id":1,"method":"server/discover","params":{"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientInfo":{"name":"doorman","version":"0.1.0"},"io.modelcontextprotocol/clientCapabilities":{}}}},"status":200,"headers":{"content-type":"application/json"},"response":{"jsonrpc": "2.0", "id": 1, "error": {"code": -32601, "message": "No such method"}}}
{"probe":"handshake","run":1,"step":"initialize","request":{"jsonrpc":"2.0","id":2,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"doorman","version":"0.1.0"}}},"status":200,"headers":{"content-type":"application/json"},"response":{"jsonrpc": "2.0", "id": 2, "result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "shelves", "version": "1.0.0"}}}}
{"probe":"handshake","run":1,"step":"initialized","request":{"jsonrpc":"2.0","method":"notifications/initialized"},"status":202,"headers":{"content-type":"application/json"}}
{"probe":"handshake","run":1,"step":"list","list":"tools","request":{"jsonrpc":"2.0","id":3,"method":"tools/list","params":{}},"status":200,"headers":{"content-type":"application/json"},"response":{"jsonrpc": "2.0", "id": 3, "result": {"tools": [{"name": "find_shelf", "description": "Looks up one shelf of the library by its label, and returns the books on it.", "inputSchema": {"type": "object", "properties": {"label": {"type": "string", "description": "The shelf''s label."}}}, "annotations": {"readOnlyHint": true}}]}}}
{"probe":"handshake","run":1,"step":"list","list":"prompts","request":{"jsonrpc":"2.0","id":4,"method":"prompts/list","params":{}},"status":200,"headers":{"content-type":"application/json"},"response":{"jsonrpc": "2.0", "id": 4, "error": {"code": -32601, "message": "No such method"}}}
{"probe":"handshake","run":1,"step":"list","list":"resources","request":{"jsonrpc":"2.0","id":5,"method":"resources/list","params":{}},"status":200,"headers":{"content-type":"application/json"},"response":{"jsonrpc": "2.0", "id": 5, "error": {"code": -32601, "message": "No such method"}}}
{"probe":"handshake","run":1,"step":"list","list":"resourceTemplates","request":{"jsonrpc":"2.0","id":6,"method":"resources/templates/list","params":{}},"status":200,"headers":{"content-type":"application/json"},"response":{"jsonrpc": "2.0", "id": 6, "error": {"code": -32601, "message": "No such method"}}}
{"probe":"handshake","run":1,"step":"invalid-cursor","list":"tools","request":{"jsonrpc":"2.0","id":8,"method":"tools/list","params":{"cursor":"doorman check"}},"status":200,"headers":{"content-type":"application/json"},"elided":true}
{"probe":"handshake","run":1,"step":"unknown-method","request":{"jsonrpc":"2.0","id":7,"method":"doorman/unknown","params":{}},"status":200,"headers":{"content-type":"application/json"},"response":{"jsonrpc": "2.0", "id": 7, "error": {"code": -32601, "message": "No such method"}}}
{"probe":"handshake","run":1,"step":"malformed-json","request":"{\"jsonrpc\": \"2.0\", \"id\": ","status":400,"headers":{"content-type":"application/json"},"response":{"jsonrpc": "2.0", "id": null, "error": {"code": -32700, "message": "Parse error"}}}
{"probe":"handshake","run":1,"step":"invalid-request","request":{"jsonrpc":"2.0","id":0,"method":7},"status":200,"headers":{"content-type":"application/json"},"response":{"jsonrpc": "2.0", "id": 0, "error": {"code": -32601, "message": "No such method"}}}
{"probe":"handshake","run":1,"step":"foreign-origin","request":{"jsonrpc":"2.0","id":9,"method":"ping","params":{}},"status":200,"headers":{"content-type":"application/json"},"elided":true}
{"probe":"handshake","run":1,"step":"get-stream","request":"GET","status":405,"headers":{"content-type":"application/json"}}
{"probe":"handshake","run":1,"step":"foreign-host","request":{"jsonrpc":"2.0","id":10,"method":"ping","params":{}},"status":200,"headers":{"content-type":"application/json"},"elided":true}
{"probe":"handshake","run":1,"step":"end"}
');
INSERT INTO tape_chunks (audit_id, lease, position, hash_state, body) VALUES ('07055267-d359-4c12-b283-358e25143f4d', '103ba7e0-d82d-43b2-9890-577c94b449f7', 0, '1be3d6903170f65a2f51ca8a4ab57733c84cd61098d7ddd89f4c9314cbc3c1a84200000000000000222268616e647368616b65222c2272756e223a312c2273746570223a22656e64227d0a0000000000000000000000000000000000000000000000000000000000', '{"probe":"handshake","run":1,"tape":1,"rubric":"1","target":"http://127.0.0.1:8801/gone","transport":"streamable-http","started_at":"2027-01-02T17:40:06Z","endpoint":"http://127.0.0.1:8801/gone"}
{"probe":"handshake","run":1,"step":"discover","request":{"jsonrpc":"2.0","id":1,"method":"server/discover","params":{"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientInfo":{"name":"doorman","version":"0.1.0"},"io.modelcontextprotocol/clientCapabilities":{}}}},"status":200,"headers":{"content-type":"application/json"},"response":{"jsonrpc": "2.0", "id": 1, "error": {"code": -32601, "message": "No such method"}}}
{"probe":"handshake","run":1,"step":"initialize","request":{"jsonrpc":"2.0","id":2,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"doorman","version":"0.1.0"}}},"status":200,"headers":{"content-type":"application/json"},"response":{"jsonrpc": "2.0", "id": 2, "result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "shelves", "version": "1.0.0"}}}}
{"probe":"handshake","run":1,"step":"initialized","request":{"jsonrpc":"2.0","method":"notifications/initialized"},"status":202,"headers":{"content-type":"application/json"}}
{"probe":"handshake","run":1,"step":"list","list":"tools","request":{"jsonrpc":"2.0","id":3,"method":"tools/list","params":{}},"status":200,"headers":{"content-type":"application/json"},"response":{"jsonrpc": "2.0", "id": 3, "result": {"tools": [{"name": "find_shelf", "description": "Looks up one shelf of the library by its label, and returns the books on it.", "inputSchema": {"type": "object", "properties": {"label": {"type": "string", "description": "The shelf''s label."}}}, "annotations": {"readOnlyHint": true}}]}}}
{"probe":"handshake","run":1,"step":"list","list":"prompts","request":{"jsonrpc":"2.0","id":4,"method":"prompts/list","params":{}},"status":200,"headers":{"content-type":"application/json"},"response":{"jsonrpc": "2.0", "id": 4, "error": {"code": -32601, "message": "No such method"}}}
{"probe":"handshake","run":1,"step":"list","list":"resources","request":{"jsonrpc":"2.0","id":5,"method":"resources/list","params":{}},"status":200,"headers":{"content-type":"application/json"},"response":{"jsonrpc": "2.0", "id": 5, "error": {"code": -32601, "message": "No such method"}}}
{"probe":"handshake","run":1,"step":"list","list":"resourceTemplates","request":{"jsonrpc":"2.0","id":6,"method":"resources/templates/list","params":{}},"status":200,"headers":{"content-type":"application/json"},"response":{"jsonrpc": "2.0", "id": 6, "error": {"code": -32601, "message": "No such method"}}}
{"probe":"handshake","run":1,"step":"invalid-cursor","list":"tools","request":{"jsonrpc":"2.0","id":8,"method":"tools/list","params":{"cursor":"doorman check"}},"status":200,"headers":{"content-type":"application/json"},"elided":true}
{"probe":"handshake","run":1,"step":"unknown-method","request":{"jsonrpc":"2.0","id":7,"method":"doorman/unknown","params":{}},"status":200,"headers":{"content-type":"application/json"},"response":{"jsonrpc": "2.0", "id": 7, "error": {"code": -32601, "message": "No such method"}}}
{"probe":"handshake","run":1,"step":"malformed-json","request":"{\"jsonrpc\": \"2.0\", \"id\": ","status":400,"headers":{"content-type":"application/json"},"response":{"jsonrpc": "2.0", "id": null, "error": {"code": -32700, "message": "Parse error"}}}
{"probe":"handshake","run":1,"step":"invalid-request","request":{"jsonrpc":"2.0","id":0,"method":7},"status":200,"headers":{"content-type":"application/json"},"response":{"jsonrpc": "2.0", "id": 0, "error": {"code": -32601, "message": "No such method"}}}
{"probe":"handshake","run":1,"step":"foreign-origin","request":{"jsonrpc":"2.0","id":9,"method":"ping","params":{}},"status":200,"headers":{"content-type":"application/json"},"elided":true}
{"probe":"handshake","run":1,"step":"get-stream","request":"GET","status":405,"headers":{"content-type":"application/json"}}
{"probe":"handshake","run":1,"step":"foreign-host","request":{"jsonrpc":"2.0","id":10,"method":"ping","params":{}},"status":200,"headers":{"content-type":"application/json"},"elided":true}
{"probe":"handshake","run":1,"step":"end"}
');
INSERT INTO tape_chunks (audit_id, lease, position, hash_state, body) VALUES ('93d62368-a90f-439a-9d4b-2ee02946d80a', '67f21378-9433-4153-8677-8c7fea969f9e', 0, '206934b34aa468ccce2347f0105c712cb964504212b7fe5db85ac097a2188e704300000000000000010a0000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000', '{"probe":"handshake","run":1,"tape":1,"rubric":"1","target":"http://127.0.0.1:8801/kept","transport":"streamable-http","started_at":"2027-01-02T17:40:06Z","endpoint":"http://127.0.0.1:8801/kept"}
{"probe":"handshake","run":1,"step":"discover","request":{"jsonrpc":"2.0","id":1,"method":"server/discover","params":{"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientInfo":{"name":"doorman","version":"0.1.0"},"io.modelcontextprotocol/clientCapabilities":{}}}},"status":200,"headers":{"content-type":"application/json"},"response":{"jsonrpc": "2.0", "id": 1, "error": {"code": -32601, "message": "No such method"}}}
{"probe":"handshake","run":1,"step":"initialize","request":{"jsonrpc":"2.0","id":2,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"doorman","version":"0.1.0"}}},"status":200,"headers":{"content-type":"application/json"},"response":{"jsonrpc": "2.0", "id": 2, "result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "shelves", "version": "1.0.0"}}}}
{"probe":"handshake","run":1,"step":"initialized","request":{"jsonrpc":"2.0","method":"notifications/initialized"},"status":202,"headers":{"content-type":"application/json"}}
{"probe":"handshake","run":1,"step":"list","list":"tools","request":{"jsonrpc":"2.0","id":3,"method":"tools/list","params":{}},"status":200,"headers":{"content-type":"application/json"},"response":{"jsonrpc": "2.0", "id": 3, "result": {"tools": [{"name": "find_shelf", "description": "Looks up one shelf of the library by its label, and returns the books on it. Labels are not case sensitive.", "inputSchema": {"type": "object", "properties": {"label": {"type": "string", "description": "The shelf''s label."}}}, "annotations": {"readOnlyHint": true}}]}}}
{"probe":"handshake","run":1,"step":"list","list":"prompts","request":{"jsonrpc":"2.0","id":4,"method":"prompts/list","params":{}},"status":200,"headers":{"content-type":"application/json"},"response":{"jsonrpc": "2.0", "id": 4, "error": {"code": -32601, "message": "No such method"}}}
{"probe":"handshake","run":1,"step":"list","list":"resources","request":{"jsonrpc":"2.0","id":5,"method":"resources/list","params":{}},"status":200,"headers":{"content-type":"application/json"},"response":{"jsonrpc": "2.0", "id": 5, "error": {"code": -32601, "message": "No such method"}}}
{"probe":"handshake","run":1,"step":"list","list":"resourceTemplates","request":{"jsonrpc":"2.0","id":6,"method":"resources/templates/list","params":{}},"status":200,"headers":{"content-type":"application/json"},"response":{"jsonrpc": "2.0", "id": 6, "error": {"code": -32601, "message": "No such method"}}}
{"probe":"handshake","run":1,"step":"invalid-cursor","list":"tools","request":{"jsonrpc":"2.0","id":8,"method":"tools/list","params":{"cursor":"doorman check"}},"status":200,"headers":{"content-type":"application/json"},"elided":true}
{"probe":"handshake","run":1,"step":"unknown-method","request":{"jsonrpc":"2.0","id":7,"method":"doorman/unknown","params":{}},"status":200,"headers":{"content-type":"application/json"},"response":{"jsonrpc": "2.0", "id": 7, "error": {"code": -32601, "message": "No such method"}}}
{"probe":"handshake","run":1,"step":"malformed-json","request":"{\"jsonrpc\": \"2.0\", \"id\": ","status":400,"headers":{"content-type":"application/json"},"response":{"jsonrpc": "2.0", "id": null, "error": {"code": -32700, "message": "Parse error"}}}
{"probe":"handshake","run":1,"step":"invalid-request","request":{"jsonrpc":"2.0","id":0,"method":7},"status":200,"headers":{"content-type":"application/json"},"response":{"jsonrpc": "2.0", "id": 0, "error": {"code": -32601, "message": "No such method"}}}
{"probe":"handshake","run":1,"step":"foreign-origin","request":{"jsonrpc":"2.0","id":9,"method":"ping","params":{}},"status":200,"headers":{"content-type":"application/json"},"elided":true}
{"probe":"handshake","run":1,"step":"get-stream","request":"GET","status":405,"headers":{"content-type":"application/json"}}
{"probe":"handshake","run":1,"step":"foreign-host","request":{"jsonrpc":"2.0","id":10,"method":"ping","params":{}},"status":200,"headers":{"content-type":"application/json"},"elided":true}
{"probe":"handshake","run":1,"step":"end"}
');
INSERT INTO tape_chunks (audit_id, lease, position, hash_state, body) VALUES ('6b16d50d-281c-4085-8ccb-eeeb1ac6fc45', 'f41ae38b-f859-478e-8682-9e5c869b3a94', 0, 'ff6da4c8d1e5e4d86f6d2638e232972ea8d6dca79c5e265862fbdf9b439b75660a000000000000001220286f73206572726f722031313129227d0a000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000', '{"probe":"handshake","run":1,"tape":1,"rubric":"1","target":"http://127.0.0.1:9/dead","transport":"streamable-http","started_at":"2027-01-02T17:40:18Z"}
{"probe":"handshake","run":1,"step":"discover","request":{"jsonrpc":"2.0","id":1,"method":"server/discover","params":{"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientInfo":{"name":"doorman","version":"0.1.0"},"io.modelcontextprotocol/clientCapabilities":{}}}},"fault":"the server could not be reached: Connection refused (os error 111)"}
{"probe":"handshake","run":1,"step":"end","fault":"the server could not be reached: Connection refused (os error 111)"}
');
INSERT INTO owned_servers (owner, server_url) VALUES ('anonymous', 'https://b.example/');
INSERT INTO owned_servers (owner, server_url) VALUES ('team', 'http://127.0.0.1:8801/gone');
INSERT INTO owned_servers (owner, server_url) VALUES ('team', 'http://127.0.0.1:8801/kept');
INSERT INTO owned_servers (owner, server_url) VALUES ('team', 'http://127.0.0.1:9/dead');
INSERT INTO queue_sizes (depth, open, room) VALUES ('full', 0, 0);
INSERT INTO queue_sizes (depth, open, room) VALUES ('static', 1, 9999);
INSERT INTO stored_bytes (day, requester, bytes) VALUES (20820, 'anonymous', 17896);
INSERT INTO stored_bytes (day, requester, bytes) VALUES (20820, 'recheck', 8655);
INSERT INTO history (server_url, finished_at, audit_id, grade, score, basis, fingerprint, rubric, failure, observation, withdrawn) VALUES ('http://127.0.0.1:8801/gone', 1798911606835000, '07055267-d359-4c12-b283-358e25143f4d', 'A', 90.77, 'static only', 'afcaaf5b0987ef297cef7469790285538433c158bded35fe3fc4a5a43e6b4bbe', '1', NULL, '1 afcaaf5b0987ef297cef7469790285538433c158bded35fe3fc4a5a43e6b4bbe 9077 ', 'its author asked');
INSERT INTO history (server_url, finished_at, audit_id, grade, score, basis, fingerprint, rubric, failure, observation, withdrawn) VALUES ('http://127.0.0.1:8801/kept', 1798911606347000, '22c248f4-7d61-453f-aa2b-4c1a1b0aebce', 'A', 90.77, 'static only', 'afcaaf5b0987ef297cef7469790285538433c158bded35fe3fc4a5a43e6b4bbe', '1', NULL, '1 afcaaf5b0987ef297cef7469790285538433c158bded35fe3fc4a5a43e6b4bbe 9077 ', NULL);
INSERT INTO history (server_url, finished_at, audit_id, grade, score, basis, fingerprint, rubric, failure, observation, withdrawn) VALUES ('http://127.0.0.1:8801/kept', 1798911607041000, '93d62368-a90f-439a-9d4b-2ee02946d80a', 'A', 90.77, 'static only', '5b07dd252dfef9843dc2356c370a04b8e55951a4f442d98459e6e1ade1038024', '1', NULL, '1 5b07dd252dfef9843dc2356c370a04b8e55951a4f442d98459e6e1ade1038024 9077 ', NULL);
INSERT INTO history (server_url, finished_at, audit_id, grade, score, basis, fingerprint, rubric, failure, observation, withdrawn) VALUES ('http://127.0.0.1:9/dead', 1798911618294000, '6b16d50d-281c-4085-8ccb-eeeb1ac6fc45', NULL, NULL, NULL, NULL, NULL, 'the server could not be reached: Connection refused (os error 111)', 'the server could not be reached: Connection refused (os error 111)', NULL);
INSERT INTO search (rowid, words) VALUES (1798911607041000, 'http://127.0.0.1:8801/kept shelves Looks up one shelf of the library by its label, and returns the books on it. Labels are not case sensitive. ["find_shelf"]');
INSERT INTO payments VALUES ('paid', 'eip155:8453', '0x833589fcd6edb6e08f4c7c32d4f71b54bda02913', '0x1111111111111111111111111111111111111111', '0x2222222222222222222222222222222222222222222222222222222222222222', '10000', 'settled', 1798800000000000, 1798800000000000, '3333333333333333333333333333333333333333333333333333333333333333', '4444444444444444444444444444444444444444444444444444444444444444', '[]', '0x5555555555555555555555555555555555555555555555555555555555555555', NULL, NULL);
CREATE INDEX audits_claimable ON audits (depth, claimable_at) WHERE status IN ('queued', 'running');
CREATE UNIQUE INDEX audits_open ON audits (server_url, depth) WHERE finished_at IS NULL;
CREATE INDEX servers_due ON servers (checked_at) WHERE withdrawn IS NULL;
CREATE INDEX payments_unsettled ON payments (retry_at) WHERE state = 'settling';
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
CREATE VIEW ended_audits AS
SELECT server_url, finished_at, id, report ->> 'grade', report ->> 'score', report ->> 'basis',
  report ->> 'fingerprint', report ->> 'rubric', failure,
  coalesce(observation, failure, printf('%s %s %d %s', report ->> 'rubric', report ->> 'fingerprint',
    round((report ->> '$.layers.static_pct') * 100), report ->> 'hard_fail')),
  withdrawn
FROM audits WHERE status IN ('done', 'failed') AND same_as IS NULL;
CREATE TRIGGER keep_history AFTER UPDATE OF status ON audits
WHEN old.status = 'running' AND new.status IN ('done', 'failed')
BEGIN
  INSERT INTO history SELECT * FROM ended_audits WHERE id = new.id;
END;
CREATE VIEW searchable AS
SELECT published_at,
  printf('%s %s %s %s', url, summary ->> 'server_name', summary ->> 'description', summary -> 'tool_names') AS words
FROM servers WHERE withdrawn IS NULL;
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
