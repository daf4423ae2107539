-- Version 2.

-- The types that were inferred for the columns of an output's Parquet files.
CREATE TABLE column_types (
  job TEXT NOT NULL,
  output TEXT NOT NULL,             -- its `file` as the profile writes it, or its number
  name TEXT NOT NULL,
  type TEXT NOT NULL,               -- as `write.types` writes it
  PRIMARY KEY (job, output, name)
);
