//! Logs in over SSH, and gives the SFTP subsystem as a stream that blocks.

use std::env;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use recordmill_settings::{Secret, Sftp};
use russh::client::{self, Config, Handle, KeyboardInteractiveAuthResponse, Msg};
use russh::keys::{
    Algorithm, HashAlg, PrivateKey, PrivateKeyWithHashAlg, PublicKey, PublicKeyOrCertificate,
    load_secret_key,
};
use russh::{ChannelMsg, ChannelStream, Preferred, cipher, kex};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::runtime::{self, Runtime};
use tokio::time::timeout;

use super::host_keys::{HostKeys, is_same_type};
use crate::remote::{RemoteAddress, RemoteError, RemoteResult};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
/// The keys in `~/.ssh` that are tried if the settings name no way to log in.
const DEFAULT_KEYS: [&str; 3] = ["id_ed25519", "id_ecdsa", "id_rsa"];
/// The fastest come first.
const CIPHERS: [cipher::Name; 5] = [
    cipher::AES_128_GCM,
    cipher::AES_256_GCM,
    cipher::CHACHA20_POLY1305,
    cipher::AES_256_CTR,
    cipher::AES_128_CTR,
];

pub(super) struct Account {
    host: String,
    port: u16,
    user: String,
    keys: Vec<Arc<PrivateKey>>,
    password: Option<String>,
    host_keys: HostKeys,
    timeout: Duration,
}

impl Account {
    pub fn new(address: &RemoteAddress, settings: &Sftp, folder: &Path) -> RemoteResult<Self> {
        let read = |secret: &Option<Secret>| {
            let text = secret.as_ref().map(|secret| secret.read(folder)).transpose();
            text.map_err(|error| RemoteError::Settings(error.to_string()))
        };
        let home = env::home_dir().unwrap_or_default();
        let resolve = |path: &str| -> PathBuf {
            path.strip_prefix("~/").map_or_else(|| folder.join(path), |rest| home.join(rest))
        };
        let port = address.port.unwrap_or(22);
        let password = read(&settings.password)?.or(address.password.clone());
        let passphrase = read(&settings.passphrase)?;

        let mut keys = Vec::new();
        if let Some(key) = &settings.key {
            keys.push(load_secret_key(resolve(&key.text), passphrase.as_deref()).map_err(|cause| {
                RemoteError::Settings(format!(
                    "cannot use the key {}: {cause}; name a private key's file, with sftp.passphrase if it has one",
                    key.written
                ))
            })?);
        } else if password.is_none() {
            let paths = DEFAULT_KEYS.map(|name| home.join(".ssh").join(name));
            keys.extend(paths.iter().flat_map(|path| load_secret_key(path, passphrase.as_deref())));
        }

        let mut host_keys = HostKeys::default();
        settings.fingerprint.iter().for_each(|fingerprint| host_keys.pin(&fingerprint.text));
        if let Some(file) = &settings.known_hosts {
            host_keys.read(&resolve(&file.text), true, &address.host, port)?;
        } else if settings.fingerprint.is_empty() {
            host_keys.read(&home.join(".ssh/known_hosts"), false, &address.host, port)?;
        }
        Ok(Self {
            host: address.host.clone(),
            port,
            user: address.user.clone(),
            keys: keys.into_iter().map(Arc::new).collect(),
            password,
            host_keys,
            timeout: settings.timeout.map_or(DEFAULT_TIMEOUT, |period| period.0),
        })
    }

    pub fn connect(&self) -> RemoteResult<SshStream> {
        // The worker answers the server's keep-alives while the job does other things.
        let mut builder = runtime::Builder::new_multi_thread();
        let runtime =
            builder.worker_threads(1).thread_name("recordmill-ssh").enable_all().build()?;
        let opened = runtime.block_on(async { timeout(self.timeout, self.open_subsystem()).await });
        let silence = || RemoteError::Unreachable(format!("no login within {:?}", self.timeout));
        let (session, channel) = opened.map_err(|_| silence())??;
        Ok(SshStream { channel: Some(channel), _session: session, runtime, timeout: self.timeout })
    }

    async fn open_subsystem(&self) -> RemoteResult<(Handle<KeyCheck>, ChannelStream<Msg>)> {
        let mut session = self.shake_hands().await?;
        if !self.log_in(&mut session).await.map_err(interrupted)? {
            let tried = match (self.keys.is_empty(), self.password.is_none()) {
                (true, true) => "there is no key or password; set sftp.key or sftp.password",
                (false, true) => "the server refuses the key; have its public half added there",
                (true, false) => "the server refuses the password",
                (false, false) => "the server refuses both the key and the password",
            };
            return Err(RemoteError::Login(format!("cannot log in: {tried}")));
        }
        let mut channel = session.channel_open_session().await.map_err(interrupted)?;
        channel.request_subsystem(true, "sftp").await.map_err(interrupted)?;
        loop {
            match channel.wait().await {
                Some(ChannelMsg::Success) => return Ok((session, channel.into_stream())),
                Some(ChannelMsg::Failure) => {
                    return Err(RemoteError::Login("the server offers this user no SFTP".into()));
                }
                Some(_) => {}
                None => return Err(interrupted(russh::Error::Disconnect)),
            }
        }
    }

    /// No secret is sent before the server's key has been accepted.
    async fn shake_hands(&self) -> RemoteResult<Handle<KeyCheck>> {
        let mut key_types = Preferred::DEFAULT.key.to_vec();
        key_types.sort_by_key(|algorithm| !self.host_keys.has_type(algorithm));
        let mut first_refused = None;
        loop {
            let socket = TcpStream::connect((self.host.as_str(), self.port)).await;
            let socket = socket.map_err(|cause| RemoteError::Unreachable(cause.to_string()))?;
            let _ = socket.set_nodelay(true);
            let check = KeyCheck(self.host_keys.clone());
            match client::connect_stream(config(&key_types), socket, check).await {
                Ok(session) => return Ok(session),
                Err(HandshakeError::RefusedKey(key)) => {
                    key_types.retain(|other| !is_same_type(other, &key.algorithm()));
                    let first = first_refused.get_or_insert(key);
                    if !self.host_keys.has_fingerprints() || key_types.is_empty() {
                        return Err(self.host_keys.refusal(first));
                    }
                }
                Err(HandshakeError::Ssh(cause)) => {
                    return Err(match (first_refused, cause) {
                        (Some(key), _) => self.host_keys.refusal(&key),
                        (None, cause @ russh::Error::NoCommonAlgo { .. }) => RemoteError::Login(
                            format!("the server offers no safe algorithm: {cause}"),
                        ),
                        (None, cause) => interrupted(cause),
                    });
                }
            }
        }
    }

    /// A server may ask for both a key and a password.
    async fn log_in(&self, session: &mut Handle<KeyCheck>) -> Result<bool, russh::Error> {
        for key in &self.keys {
            let mut hash = None;
            if key.algorithm().is_rsa() {
                hash = session.best_supported_rsa_hash().await?.unwrap_or(Some(HashAlg::Sha256));
            }
            let key = PrivateKeyWithHashAlg::new(key.clone(), hash);
            if session.authenticate_publickey(&self.user, key).await?.success() {
                return Ok(true);
            }
        }
        let Some(password) = &self.password else { return refused(session) };
        if session.authenticate_password(&self.user, password).await?.success() {
            return Ok(true);
        }
        // Some servers take a password only as the answer to a prompt.
        let mut response =
            session.authenticate_keyboard_interactive_start(&self.user, None).await?;
        for _ in 0..3 {
            let KeyboardInteractiveAuthResponse::InfoRequest { prompts, .. } = response else {
                break;
            };
            let answers = vec![password.clone(); prompts.len()];
            response = session.authenticate_keyboard_interactive_respond(answers).await?;
        }
        if matches!(response, KeyboardInteractiveAuthResponse::Success) {
            return Ok(true);
        }
        refused(session)
    }
}

/// The library reports a connection that breaks during a login as a refusal.
fn refused(session: &Handle<KeyCheck>) -> Result<bool, russh::Error> {
    if session.is_closed() { Err(russh::Error::Disconnect) } else { Ok(false) }
}

fn config(key_types: &[Algorithm]) -> Arc<Config> {
    // Many partners' servers have no newer exchange than these.
    let nist_curves = [kex::ECDH_SHA2_NISTP256, kex::ECDH_SHA2_NISTP384, kex::ECDH_SHA2_NISTP521];
    let preferred = Preferred {
        key: key_types.to_vec().into(),
        cipher: CIPHERS.as_slice().into(),
        kex: [&Preferred::DEFAULT.kex[..], &nist_curves].concat().into(),
        ..Preferred::DEFAULT
    };
    let mut config = Config::default();
    config.preferred = preferred;
    config.window_size = 8 << 20;
    Arc::new(config)
}

fn interrupted(cause: russh::Error) -> RemoteError {
    RemoteError::Interrupted(cause.to_string())
}

struct KeyCheck(HostKeys);

#[derive(Debug)]
enum HandshakeError {
    RefusedKey(Box<PublicKey>),
    Ssh(russh::Error),
}

impl From<russh::Error> for HandshakeError {
    fn from(cause: russh::Error) -> Self {
        Self::Ssh(cause)
    }
}

impl client::Handler for KeyCheck {
    type Error = HandshakeError;

    async fn check_server_key(
        &mut self,
        shown: &PublicKeyOrCertificate,
    ) -> Result<bool, Self::Error> {
        match shown {
            PublicKeyOrCertificate::PublicKey { key, .. } if self.0.accepts(key) => Ok(true),
            PublicKeyOrCertificate::PublicKey { key, .. } => {
                Err(HandshakeError::RefusedKey(key.clone().into()))
            }
            PublicKeyOrCertificate::Certificate(_) => Ok(false),
        }
    }
}

pub(super) struct SshStream {
    /// It must be dropped within the runtime.
    channel: Option<ChannelStream<Msg>>,
    _session: Handle<KeyCheck>,
    runtime: Runtime,
    timeout: Duration,
}

impl Read for SshStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let channel = self.channel.as_mut().ok_or(io::ErrorKind::NotConnected)?;
        self.runtime.block_on(async { timeout(self.timeout, channel.read(buffer)).await })?
    }
}

impl Write for SshStream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let channel = self.channel.as_mut().ok_or(io::ErrorKind::NotConnected)?;
        self.runtime
            .block_on(async { timeout(self.timeout, channel.write_all(bytes)).await })??;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for SshStream {
    fn drop(&mut self) {
        let _context = self.runtime.enter();
        self.channel = None;
    }
}
