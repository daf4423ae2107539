//! Tests of the library and the command as users meet them. One binary, since each takes a link.

mod cases;
mod command;
mod containers;
mod copybooks;
mod cut_off;
mod damage;
mod database;
mod docs;
mod edi;
mod jobs;
mod library;
mod limits;
mod mappings;
mod nacha;
mod promises;
mod properties;
mod reference;
mod second_opinion;
mod split;
mod store;
mod support;
mod swapping;
mod types;
mod workbooks;
mod writers;
mod xslt;
