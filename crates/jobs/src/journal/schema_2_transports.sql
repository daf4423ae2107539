-- Version 2, continued: what comes and goes over connections.

-- The files of remote inboxes, and the requests that were posted. A body is a file in `received/`,
-- named by its id, from its arrival until its run has ended.
CREATE TABLE received (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  job TEXT NOT NULL,
  connection TEXT NOT NULL,
  kind TEXT NOT NULL,               -- remote, http or as2
  key TEXT,                         -- a file's name and version, an Idempotency-Key or a Message-ID
  name TEXT NOT NULL,
  metadata TEXT NOT NULL,           -- JSON
  state TEXT NOT NULL,              -- fetching, stored, done or failed
  expires INTEGER NOT NULL,         -- a request's key is known until then
  hash TEXT,                        -- of a request's body
  mdn BLOB,                         -- an asynchronous one, until it has been sent
  UNIQUE (job, connection, kind, key)
);
CREATE INDEX received_stored ON received (job, id) WHERE state = 'stored';
CREATE INDEX received_with_mdn ON received (job, id) WHERE mdn NOTNULL;

-- A letter's state is 0 while it waits, 1 if it is dead, 2 while its receipt is awaited, and 3 if it is dismissed.
ALTER TABLE letters RENAME is_dead TO state;
ALTER TABLE letters ADD note TEXT;  -- what its transport has noted for the next attempt
ALTER TABLE letters ADD body_file TEXT;  -- in `outbox/`, in place of rows in `bodies`
CREATE INDEX letters_by_body_file ON letters (body_file) WHERE body_file NOTNULL;
ALTER TABLE letters ADD receipt_due INTEGER;
ALTER TABLE letters ADD dismissal TEXT;  -- the operator's reason
ALTER TABLE letters ADD dismissed INTEGER;  -- when
CREATE INDEX letters_by_message_id ON letters (iif(json_valid(note), note ->> 'message_id', NULL))
  WHERE note NOTNULL;
CREATE INDEX letters_awaiting ON letters (receipt_due) WHERE state = 2;
ALTER TABLE receipts ADD document BLOB;  -- an MDN, as it came
