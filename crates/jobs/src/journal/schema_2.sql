-- Version 2.

-- The profile behind each job that has no `name`, so that two files of one name are two jobs.
CREATE TABLE jobs (
  name TEXT PRIMARY KEY,
  profile TEXT NOT NULL             -- its path from the state folder
);

-- A run's state may now also be skipped, refused or held, and its kind route, duplicates, tests,
-- advice, load or alerts.
ALTER TABLE runs ADD name TEXT NOT NULL DEFAULT '';  -- `input` without its folders
UPDATE runs SET name = substr(input, length(rtrim(input, replace(input, '/', ''))) + 1);
DROP INDEX runs_by_content;
CREATE INDEX runs_by_content ON runs (job, content, name);
ALTER TABLE runs ADD item TEXT;  -- the identity that the source gave the input
ALTER TABLE runs ADD metadata TEXT NOT NULL DEFAULT '{}';  -- JSON
ALTER TABLE runs ADD is_repeat INTEGER NOT NULL DEFAULT 0;  -- another run has the same content
ALTER TABLE runs ADD deaths INTEGER NOT NULL DEFAULT 0;  -- how often it was found still running
ALTER TABLE runs ADD reading TEXT NOT NULL DEFAULT '';  -- a hash of the profile without its outputs
ALTER TABLE runs ADD outputs TEXT NOT NULL DEFAULT '[]';  -- JSON: whose each entry of `progress` is
ALTER TABLE runs ADD selection TEXT NOT NULL DEFAULT '"All"';  -- JSON: which rejects a replay takes
ALTER TABLE runs ADD route TEXT NOT NULL DEFAULT '';  -- its profile, as the job's profile names it
ALTER TABLE runs ADD admission TEXT NOT NULL DEFAULT '"Checked"';  -- JSON: which messages it takes
ALTER TABLE runs ADD open_message BLOB;  -- the fingerprint of a message of which more loops may follow
ALTER TABLE runs ADD served TEXT NOT NULL DEFAULT 'null';  -- JSON: the outputs that have its records already
ALTER TABLE runs ADD late_rejects INTEGER NOT NULL DEFAULT 0;  -- committed records that its loads have rejected

-- `is_open` is 2 for a file that is moved aside while it grows. With 1, it has grown in place.
ALTER TABLE files ADD replaces INTEGER NOT NULL DEFAULT 1;  -- `stage` may take another file's place

ALTER TABLE rejects RENAME is_replayed TO is_closed;  -- replayed, or dismissed
ALTER TABLE rejects ADD is_final INTEGER NOT NULL DEFAULT 0;  -- a table may have committed past it
ALTER TABLE rejects ADD dismissal TEXT;  -- the operator's reason
ALTER TABLE rejects ADD dismissed INTEGER;  -- when
ALTER TABLE rejects ADD sheet TEXT;  -- in a workbook, `input.sheet` as it was, or '' if it was not set

-- The rows of a query that were rejected, and that `input.after` has therefore left alone.
CREATE TABLE held_rows (
  reject INTEGER NOT NULL REFERENCES rejects ON DELETE CASCADE,
  key TEXT NOT NULL,                -- JSON: the values of `input.after_columns`
  PRIMARY KEY (reject, key)
);

ALTER TABLE letters ADD queue TEXT NOT NULL DEFAULT '';  -- the job and its output's name
ALTER TABLE letters ADD scope INTEGER NOT NULL DEFAULT 0;  -- the first of the letters sent as one
ALTER TABLE letters ADD holds_queue INTEGER NOT NULL DEFAULT 0;  -- dead, since its output is down
ALTER TABLE letters ADD has_died INTEGER NOT NULL DEFAULT 0;  -- it has been a dead letter
UPDATE letters SET scope = id;
DROP INDEX letters_due;
CREATE INDEX letters_by_queue ON letters (queue, is_dead, id);
CREATE INDEX letters_by_scope ON letters (scope);

-- What an output has answered to a delivery that it took.
CREATE TABLE receipts (
  run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
  key TEXT NOT NULL,
  time INTEGER NOT NULL,
  text TEXT NOT NULL,
  PRIMARY KEY (run, key)
) WITHOUT ROWID;

-- The types that were inferred for the columns of an output's Parquet files.
CREATE TABLE column_types (
  job TEXT NOT NULL,
  output TEXT NOT NULL,             -- its `file` as the profile writes it, or its name
  name TEXT NOT NULL,
  type TEXT NOT NULL,               -- as `write.types` writes it
  PRIMARY KEY (job, output, name)
);
