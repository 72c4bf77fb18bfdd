-- The names of tools that the summary has no room for.
ALTER TABLE servers ADD COLUMN more_tool_names TEXT;

-- Trigrams find a word inside another, and in languages that put no space between words. The two spaces at the end make
-- every shorter word the start of a trigram. Tags are what the list is filtered by.
DROP TRIGGER index_new_server;
DROP TRIGGER index_regraded_server;
DROP TRIGGER index_deleted_server;
DROP VIEW searchable;
DROP TABLE search;
CREATE VIRTUAL TABLE search USING fts5 (words, tags, tokenize = 'trigram remove_diacritics 1');
CREATE VIRTUAL TABLE search_terms USING fts5vocab (search, row);

CREATE VIEW searchable AS
SELECT published_at,
  printf('%s %s %s %s %s  ', iif(url GLOB 'pkg:*', replace(url, '%40', ''), url), summary ->> 'server_name',
    summary ->> 'description', summary -> 'tool_names', more_tool_names) AS words,
  printf('<%s> %s %s %s', summary ->> 'grade', summary ->> 'powers', iif(summary ->> 'powers' IS NULL, '', '<powers>'),
    iif(summary ->> 'hard_fail' IS NULL OR summary ->> 'hard_fail' GLOB 'insecure*', '', '<hostile>')) AS tags
FROM servers WHERE withdrawn IS NULL AND recheck_queue IS NOT NULL;
INSERT INTO search (rowid, words, tags) SELECT * FROM searchable;

-- One row, so that the list need not count.
CREATE TABLE listed (servers INTEGER NOT NULL);
INSERT INTO listed SELECT count(*) FROM searchable;

CREATE TRIGGER index_new_server AFTER INSERT ON servers WHEN new.withdrawn IS NULL AND new.recheck_queue IS NOT NULL
BEGIN
  INSERT INTO search (rowid, words, tags) SELECT * FROM searchable WHERE published_at = new.published_at;
  UPDATE listed SET servers = servers + 1;
END;

CREATE TRIGGER index_regraded_server AFTER UPDATE OF published_at ON servers WHEN new.recheck_queue IS NOT NULL
BEGIN
  DELETE FROM search WHERE rowid = old.published_at;
  INSERT INTO search (rowid, words, tags) SELECT * FROM searchable WHERE published_at = new.published_at;
  UPDATE listed SET servers = servers + iif(new.withdrawn IS NULL, 1, -1)
  WHERE (new.withdrawn IS NULL) != (old.withdrawn IS NULL);
END;

CREATE TRIGGER index_deleted_server AFTER DELETE ON servers WHEN old.withdrawn IS NULL AND old.recheck_queue IS NOT NULL
BEGIN
  DELETE FROM search WHERE rowid = old.published_at;
  UPDATE listed SET servers = servers - 1;
END;
