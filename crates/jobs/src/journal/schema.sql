-- Version 1. Times are milliseconds since 1970. An ordinal counts all records of a run from 1.
CREATE TABLE identity (id TEXT NOT NULL);
INSERT INTO identity VALUES (lower(hex(randomblob(8))));

CREATE TABLE runs (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  job TEXT NOT NULL,
  kind TEXT NOT NULL,               -- file, inbox, query, part, batch, replay or ack
  parent INTEGER REFERENCES runs ON DELETE CASCADE,
  number INTEGER NOT NULL,          -- of a part or batch
  input TEXT NOT NULL,
  path TEXT NOT NULL,
  content TEXT NOT NULL,            -- the input's hash, and the name of its copy
  profile TEXT NOT NULL,            -- a hash
  session INTEGER NOT NULL,
  state TEXT NOT NULL DEFAULT 'running',  -- or stopped, done, failed, abandoned
  has_committed INTEGER NOT NULL DEFAULT 0,  -- set before the first commit
  is_cleaned INTEGER NOT NULL DEFAULT 0,  -- the source has had its cleanup call
  started INTEGER NOT NULL,
  ended INTEGER,
  error TEXT,
  read INTEGER NOT NULL DEFAULT 0,
  filtered INTEGER NOT NULL DEFAULT 0,
  rejected INTEGER NOT NULL DEFAULT 0,
  committed INTEGER NOT NULL DEFAULT 0,  -- records that every output has
  progress TEXT NOT NULL DEFAULT '[]',  -- JSON: how far each output has committed
  point TEXT                        -- JSON: where reading goes on
);
CREATE INDEX runs_by_content ON runs (job, content);
CREATE INDEX runs_by_parent ON runs (parent, number);
CREATE INDEX runs_unfinished ON runs (job, path) WHERE state <> 'done';
CREATE INDEX runs_uncleaned ON runs (job) WHERE kind = 'query' AND NOT is_cleaned;

-- Output files that are about to appear, or that may grow.
CREATE TABLE files (
  job TEXT NOT NULL,
  path TEXT NOT NULL,
  session INTEGER,
  stage TEXT,                       -- is still to be renamed to `path`
  is_open INTEGER NOT NULL,         -- may have an end that was never committed
  body INTEGER NOT NULL,            -- its length without `closing`
  closing BLOB NOT NULL,
  document TEXT,                    -- JSON: the writer's state
  count INTEGER NOT NULL,
  PRIMARY KEY (job, path)
);
CREATE INDEX files_unsettled ON files (job) WHERE stage IS NOT NULL OR is_open;

-- A stretch of one delivery's records.
CREATE TABLE trails (
  run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
  target TEXT NOT NULL,
  key TEXT,
  position INTEGER NOT NULL,        -- records of the target before these
  count INTEGER NOT NULL,
  file TEXT NOT NULL,
  start INTEGER NOT NULL,
  end INTEGER NOT NULL,
  places BLOB NOT NULL              -- LEB128, for each record: its start after that of the one before, and its length
);
CREATE INDEX trails_by_run ON trails (run);
CREATE INDEX trails_by_target ON trails (target, position);

CREATE TABLE rejects (
  id INTEGER PRIMARY KEY,
  run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
  ordinal INTEGER NOT NULL,
  document INTEGER NOT NULL,
  file TEXT NOT NULL,
  start INTEGER NOT NULL,
  end INTEGER NOT NULL,
  line INTEGER NOT NULL,
  part INTEGER NOT NULL,            -- which loop of its message, or 0
  code TEXT NOT NULL,
  message TEXT NOT NULL,
  is_replayed INTEGER NOT NULL DEFAULT 0,
  UNIQUE (run, ordinal)
);

-- Committed deliveries that an HTTP or command output has not taken yet.
CREATE TABLE letters (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
  output INTEGER NOT NULL,          -- its place in the profile, from 0
  target TEXT NOT NULL,
  delivery TEXT NOT NULL,           -- JSON
  records INTEGER NOT NULL,
  is_dead INTEGER NOT NULL DEFAULT 0,
  attempts INTEGER NOT NULL DEFAULT 0,
  error TEXT
);
CREATE INDEX letters_by_run ON letters (run);
CREATE INDEX letters_due ON letters (id) WHERE NOT is_dead;
CREATE TABLE bodies (letter INTEGER NOT NULL REFERENCES letters ON DELETE CASCADE, bytes BLOB NOT NULL);
CREATE INDEX bodies_by_letter ON bodies (letter);

-- The bucket.
CREATE TABLE messages (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
  ordinal INTEGER NOT NULL,
  file TEXT NOT NULL,
  start INTEGER NOT NULL,
  end INTEGER NOT NULL,
  due INTEGER NOT NULL DEFAULT 0,
  batch INTEGER,                    -- the run that has taken it
  json BLOB NOT NULL
);
CREATE INDEX messages_by_run ON messages (run);
CREATE INDEX messages_by_batch ON messages (batch);
