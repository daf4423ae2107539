//! Tests of the library and the command as users meet them. One binary, since each takes a link.

mod cases;
mod command;
mod containers;
mod damage;
mod docs;
mod library;
mod limits;
mod properties;
mod reference;
mod second_opinion;
mod store;
mod support;
mod swapping;
