//! Moves bytes and rows to and from other systems.
//!
//! Internal to `recordmill`, with no stable API.
//!
//! [`sql`] reads and loads rows. A transport that sends whole documents implements
//! [`transport::Transport`], and has a cargo feature of its own name. SFTP and S3 do so through
//! [`remote`], by which they are read too. `inbound` takes partners' requests, and `listen` serves pages.

#[cfg(feature = "as2")]
pub mod as2;
#[cfg(feature = "command")]
pub mod command;
#[cfg(feature = "http")]
pub mod http;
#[cfg(feature = "inbound")]
pub mod inbound;
#[cfg(feature = "listen")]
pub mod listen;
#[cfg(feature = "http")]
mod proxy;
pub mod remote;
#[cfg(feature = "s3")]
mod s3;
#[cfg(feature = "sftp")]
mod sftp;
pub mod sql;
mod tls;
pub mod transport;
