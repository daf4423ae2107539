//! `recordmill keygen`: makes a key and a certificate for AS2, and says what a partner needs to know.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use recordmill_as2::NewIdentity;
use recordmill_engine::Error;
use recordmill_tools::WriteError;

use super::arguments::KeygenArgs;
use super::destination::print_text;
use super::exit::{CommandResult, ExitStatus, UsageError};

pub fn run(args: &KeygenArgs) -> CommandResult {
    let id = &args.id;
    let plain_id = id.to_lowercase().replace(|sign: char| !sign.is_ascii_alphanumeric(), "-");
    let stem = args.output.clone().unwrap_or(plain_id.into());
    let [key, certificate] = ["key", "crt"].map(|extension| stem.with_added_extension(extension));
    if let Some(taken) = [&key, &certificate].into_iter().find(|path| path.exists()) {
        return Err(UsageError::OutputExists(taken.clone()).into());
    }
    let made = NewIdentity::generate(id, args.days, Timestamp::now());
    let made = made.map_err(|cause| Error::profile(cause.to_string()))?;
    write_new(&key, &made.key_pem, 0o600).map_err(|cause| WriteError::new(&key, cause))?;
    write_new(&certificate, &made.certificate_pem, 0o644)
        .map_err(|cause| WriteError::new(&certificate, cause))?;

    let quoted = |path: &PathBuf| serde_json::json!(path.to_string_lossy());
    print_text(&format!(
        "Add this to your job's profile, and give the key to nobody:\n\n\
         [as2]\nid = {}\ncertificate = {}\nkey = {}\n\n\
         Send your partner {}, the address at which it reaches input.listen, and this:\n\n  \
         AS2 id       {id}\n  \
         Certificate  self-signed RSA, for both signing and encryption, valid until {}\n  \
         SHA-256      {}\n  \
         Messages     signed with SHA-256 and encrypted with AES-128-CBC, or stronger\n  \
         MDN          signed; synchronous, or asynchronous to an address that it tells you\n",
        serde_json::json!(id),
        quoted(&certificate),
        quoted(&key),
        certificate.display(),
        made.certificate.not_after.strftime("%F"),
        made.certificate.fingerprint(),
    ))?;
    Ok(ExitStatus::Success)
}

#[cfg_attr(not(unix), expect(unused_variables, reason = "only Unix has modes"))]
fn write_new(path: &Path, text: &str, mode: u32) -> io::Result<()> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, mode);
    fs::create_dir_all(path.parent().unwrap_or(Path::new("")))?;
    let mut file = options.write(true).create_new(true).open(path)?;
    file.write_all(text.as_bytes())?;
    file.sync_all()
}
