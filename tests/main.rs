//! Tests of the library and the command as users meet them. One binary, since each takes a link.

mod cases;
mod column_types;
mod command;
mod containers;
mod copybooks;
mod cut_off;
mod damage;
mod database;
mod docs;
mod edi;
mod empty;
mod import_tables;
mod jobs;
mod jq_language;
mod jq_optimiser;
mod library;
mod limits;
mod mapping_limits;
mod mappings;
mod nacha;
mod parquet_files;
mod promises;
mod properties;
mod reference;
mod second_opinion;
mod split;
mod store;
mod support;
mod swapping;
#[cfg(unix)]
mod transports;
mod typed_rows;
mod types;
mod workbooks;
mod writers;
mod xslt;
