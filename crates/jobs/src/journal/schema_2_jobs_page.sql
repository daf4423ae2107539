-- Version 2, continued: what lets the viewer's jobs page answer at once, however large the journal.
--
-- An IN of three or more values builds a temporary table each time that its statement runs. So what
-- each write of a run must evaluate has OR instead, and queries of that index must spell it alike.

ALTER TABLE runs ADD messages INTEGER NOT NULL DEFAULT 0;  -- of an input; another document counts as one
ALTER TABLE runs ADD partners TEXT NOT NULL DEFAULT '';  -- each name stands between two line feeds
ALTER TABLE runs ADD types TEXT NOT NULL DEFAULT '';  -- the same
ALTER TABLE runs ADD dismissal TEXT;  -- the operator's reason for closing a failed or held run
ALTER TABLE sent ADD dismissal TEXT;  -- the same for a rejected or overdue message
-- Its rejected records, and itself if it is an input that has failed. A replay's were counted before.
ALTER TABLE runs ADD failures INTEGER AS (iif(
  state = 'abandoned' OR kind = 'replay' OR kind = 'batch' OR kind = 'ack' OR kind = 'advice' OR kind = 'alerts', 0,
  rejected + (parent ISNULL AND state IN ('failed', 'refused'))
));
UPDATE runs SET messages = 1 WHERE kind IN ('file', 'inbox', 'query');

-- Filters scan this narrow index in place of the table.
CREATE INDEX runs_for_filters ON runs (id, job, state, started, partners, types, name) WHERE kind <> 'alerts';
CREATE INDEX runs_in_trouble ON runs (state, id)
  WHERE (state = 'failed' OR state = 'refused' OR state = 'held');
CREATE INDEX rejects_open ON rejects (code = 'route.none', id) WHERE NOT is_closed;
CREATE INDEX sent_in_trouble ON sent (id) WHERE state IN ('rejected', 'overdue') AND dismissal ISNULL;
CREATE INDEX interchanges_by_root ON interchanges (root);

-- Each name in `runs.partners` and `runs.types`, once.
CREATE TABLE traffic_names (
  job TEXT NOT NULL,
  kind TEXT NOT NULL,               -- partners or types
  name TEXT NOT NULL,
  PRIMARY KEY (kind, name, job)
) WITHOUT ROWID;

-- The sums of the runs that started on one day. They outlast those runs.
CREATE TABLE days (
  day INTEGER NOT NULL,             -- counts from 1970, in UTC
  job TEXT NOT NULL,
  messages INTEGER NOT NULL,
  failures INTEGER NOT NULL,
  PRIMARY KEY (day, job)
) WITHOUT ROWID;
INSERT INTO days SELECT started / 86400000, job, sum(messages), sum(failures) FROM runs
  WHERE state <> 'abandoned' GROUP BY 1, 2;
CREATE TRIGGER sum_days AFTER UPDATE OF messages, rejected, state ON runs
WHEN new.messages <> old.messages OR new.failures <> old.failures OR 'abandoned' IN (new.state, old.state)
BEGIN
  INSERT INTO days VALUES (
    new.started / 86400000, new.job,
    new.messages * (new.state <> 'abandoned') - old.messages * (old.state <> 'abandoned'),
    new.failures - old.failures
  ) ON CONFLICT DO UPDATE SET messages = messages + excluded.messages, failures = failures + excluded.failures;
END;

-- The replays that the page asks of a job which is running, and so holds its lock.
CREATE TABLE replay_requests (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  job TEXT NOT NULL,
  target TEXT NOT NULL,             -- JSON
  expires INTEGER NOT NULL,         -- the job does not take it after this time
  is_taken INTEGER NOT NULL DEFAULT 0,
  answer TEXT                       -- JSON
);
