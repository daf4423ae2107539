//! Moves bytes and rows to and from other systems.
//!
//! Internal to `recordmill`, with no stable API.
//!
//! [`sql`] reads and loads rows. Each other transport sends whole documents: it implements
//! [`transport::Transport`], and has a cargo feature of its own name. [`listen`] serves pages.

#[cfg(feature = "command")]
pub mod command;
#[cfg(feature = "http")]
pub mod http;
#[cfg(feature = "listen")]
pub mod listen;
#[cfg(feature = "http")]
mod proxy;
pub mod sql;
mod tls;
pub mod transport;
