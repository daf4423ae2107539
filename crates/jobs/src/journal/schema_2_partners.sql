-- Version 2, continued: what is remembered of trading partners.

-- Delivered messages of one interchange. Its rows outlast its run.
CREATE TABLE interchanges (
  id INTEGER PRIMARY KEY,
  key BLOB NOT NULL,                -- a hash of the job and the partners, then the control number
  root INTEGER NOT NULL,            -- the run of the input
  reader INTEGER NOT NULL,          -- the run that has read the messages for delivery
  time INTEGER NOT NULL,
  expires INTEGER NOT NULL,
  envelope TEXT NOT NULL,           -- JSON
  messages BLOB                     -- each one's fingerprint, file and byte, until they are in `fingerprints`
);
CREATE INDEX interchanges_by_key ON interchanges (key, messages NOTNULL, time);

-- The messages of the interchanges whose keys have come a second time. Most never do, so most
-- messages need no row.
CREATE TABLE fingerprints (
  fingerprint BLOB PRIMARY KEY,     -- a hash of the key and the message's content
  interchange INTEGER NOT NULL,
  file INTEGER NOT NULL,
  byte INTEGER NOT NULL
) WITHOUT ROWID;

-- The messages in rejected records, for as long as no mended one has taken their place.
CREATE TABLE rejected_messages (
  reject INTEGER NOT NULL REFERENCES rejects ON DELETE CASCADE,
  key BLOB NOT NULL,
  root INTEGER NOT NULL,
  fingerprint BLOB NOT NULL,
  reference INTEGER NOT NULL,       -- a hash of its type, its group's number and its own
  document INTEGER NOT NULL,        -- a hash of its document's number, or 0
  interchange INTEGER NOT NULL,     -- counts those of its input from 1
  PRIMARY KEY (reject, fingerprint, reference)
) WITHOUT ROWID;
CREATE INDEX rejected_messages_by_key ON rejected_messages (key, reference, document);
CREATE INDEX rejected_messages_by_fingerprint ON rejected_messages (fingerprint);

-- The values of `[journal] keys`, with the place of their record or message in its input.
CREATE TABLE business_keys (
  name TEXT NOT NULL,
  value TEXT NOT NULL,
  run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
  file TEXT NOT NULL,
  start INTEGER NOT NULL,
  end INTEGER NOT NULL,
  line INTEGER NOT NULL,
  message TEXT,                     -- JSON: its envelope and reference, and why it was set aside
  PRIMARY KEY (value, name, run, file, start)
) WITHOUT ROWID;
CREATE INDEX business_keys_by_run ON business_keys (run);

-- The EDI messages that jobs have committed to their outputs.
CREATE TABLE sent (
  id INTEGER PRIMARY KEY,
  run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
  target TEXT NOT NULL,
  file TEXT NOT NULL,               -- with `start`, the record that it was made from
  start INTEGER NOT NULL,
  delivery TEXT,                    -- the key, if it goes through the outbox
  time INTEGER NOT NULL,
  deadline INTEGER NOT NULL,        -- how long the partner may take
  due INTEGER,                      -- when it is overdue; null until it has left the outbox
  is_x12 INTEGER NOT NULL,
  is_test INTEGER NOT NULL,
  takes_ta1 INTEGER NOT NULL,       -- a TA1 is the only answer that it will get
  sender TEXT NOT NULL,
  receiver TEXT NOT NULL,
  control_number TEXT NOT NULL,
  functional_id TEXT NOT NULL,
  group_sender TEXT NOT NULL,
  group_receiver TEXT NOT NULL,
  group_number TEXT NOT NULL,
  type TEXT NOT NULL,
  reference TEXT NOT NULL,
  keys TEXT NOT NULL,               -- JSON
  state TEXT NOT NULL DEFAULT 'waiting',  -- or overdue, accepted, accepted-with-errors, rejected
  reasons TEXT NOT NULL DEFAULT '[]',  -- JSON
  answered INTEGER,
  answer TEXT,                      -- the name of the input that had the answer
  answers TEXT NOT NULL DEFAULT '[]'  -- JSON: a hash of each answer that has been applied
);
CREATE INDEX sent_by_run ON sent (run, start);
CREATE INDEX sent_by_interchange ON sent (ltrim(control_number, '0'), receiver);
CREATE INDEX sent_by_group ON sent (ltrim(group_number, '0'), receiver) WHERE is_x12;
CREATE INDEX sent_in_outbox ON sent (delivery) WHERE due ISNULL;
CREATE INDEX sent_waiting ON sent (due) WHERE state = 'waiting';
CREATE INDEX sent_overdue ON sent (due) WHERE state = 'overdue';
CREATE TABLE sent_keys (
  value TEXT NOT NULL,
  name TEXT NOT NULL,
  sent INTEGER NOT NULL REFERENCES sent ON DELETE CASCADE,
  PRIMARY KEY (value, name, sent)
) WITHOUT ROWID;
CREATE INDEX sent_keys_by_sent ON sent_keys (sent);

-- What somebody may have to be told of.
CREATE TABLE incidents (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
  event TEXT NOT NULL,              -- as `[[alert]]` names it
  time INTEGER NOT NULL,
  message TEXT NOT NULL,
  details TEXT NOT NULL             -- a JSON object
);
CREATE INDEX incidents_by_run ON incidents (run, event);

-- How far each job has turned incidents into alerts.
CREATE TABLE alerted (job TEXT PRIMARY KEY, incident INTEGER NOT NULL);
