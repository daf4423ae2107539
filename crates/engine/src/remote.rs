//! Files at `sftp://` and `s3://` addresses, outside a job. The profile's `input.sftp` and `input.s3` hold for all.

use std::io::{self, Write};
use std::path::Path;

use recordmill_settings::Settings;
pub use recordmill_transports::remote::RemoteWriter;
use recordmill_transports::remote::{self, RemoteSettings};

/// The path as an address, if it is one.
pub fn address_of(path: &Path) -> Option<&str> {
    path.to_str().filter(|text| remote::is_remote(text))
}

/// What messages call a path. An address loses its password.
pub fn display_name(path: &Path) -> String {
    remote::display_name(&path.to_string_lossy())
}

fn remote_settings(settings: &Settings) -> RemoteSettings<'_> {
    RemoteSettings {
        sftp: settings.input.sftp.as_ref(),
        s3: settings.input.s3.as_ref(),
        folder: &settings.folder,
    }
}

pub fn read_to(address: &str, settings: &Settings, out: &mut dyn Write) -> io::Result<()> {
    Ok(remote::read_to(address, remote_settings(settings), out)?)
}

pub fn create(address: &str, settings: &Settings) -> io::Result<RemoteWriter> {
    Ok(RemoteWriter::create(address, remote_settings(settings))?)
}

/// Lists the files at or under `address`. Each has the rest of its own address, its size, and its
/// time of change in seconds since 1970.
pub fn list(address: &str, settings: &Settings) -> io::Result<Vec<(String, u64, u64)>> {
    Ok(remote::list_files(address, remote_settings(settings))?)
}
