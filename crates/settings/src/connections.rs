//! The keys of connections: SFTP, S3, inbound HTTP and AS2.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::{self, Deserializer};

use crate::profile::Settings;
use crate::values::{Expanded, List, Period, Size};

/// The names by which routes know `input.inbox`, `input.listen`, and the files that a command names.
pub const INBOX_CONNECTION: &str = "inbox";
pub const HTTP_CONNECTION: &str = "http";
pub const FILE_CONNECTION: &str = "file";

impl Settings {
    /// The named connections, and the two that `[input]` can have.
    pub fn all_connections(&self) -> BTreeMap<String, Connection> {
        let input = &self.input;
        let mut all = self.connections.clone();
        if input.inbox.is_some() {
            let connection = Connection {
                inbox: input.inbox.clone(),
                sftp: input.sftp.clone(),
                s3: input.s3.clone(),
                after_reading: input.after_reading,
                ..Default::default()
            };
            all.insert(INBOX_CONNECTION.into(), connection);
        }
        if input.listen.is_some() {
            let connection = Connection {
                token: input.http.token.clone(),
                client_certificate: input.http.client_certificate.clone(),
                ..Default::default()
            };
            all.insert(HTTP_CONNECTION.into(), connection);
        }
        all
    }

    /// Where the connections' relative paths count from. A route has its job's connections.
    pub fn connection_folder(&self) -> &Path {
        self.job_folder.as_ref().unwrap_or(&self.folder)
    }
}

/// Text, best written as `${NAME}`, or `{ file = "PATH" }`. It has no way to be printed.
#[derive(Clone)]
pub enum Secret {
    Text(String),
    File(PathBuf),
}

impl Secret {
    /// A relative path counts from `folder`. A file's last line break is no part of the secret.
    pub fn read(&self, folder: &Path) -> io::Result<String> {
        let path = match self {
            Self::Text(text) => return Ok(text.clone()),
            Self::File(path) => folder.join(path),
        };
        match fs::read_to_string(&path) {
            Ok(text) => Ok(text.trim_end_matches(['\r', '\n']).into()),
            Err(cause) => Err(io::Error::other(format!("cannot read {}: {cause}", path.display()))),
        }
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let expand = |text: &str| text.parse::<Expanded>().map_err(de::Error::custom);
        let value = toml::Value::deserialize(deserializer)?;
        let only_key = value.as_table().filter(|table| table.len() == 1);
        match (value.as_str(), only_key.and_then(|table| table.get("file")?.as_str())) {
            (Some(text), _) => Ok(Self::Text(expand(text)?.text)),
            (None, Some(path)) => Ok(Self::File(expand(path)?.text.into())),
            (None, None) => Err(de::Error::custom("expected text, or { file = \"PATH\" }")),
        }
    }
}

/// One partner's way in or out. Routes know it by its name.
#[derive(Clone, Default, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Connection {
    /// A further folder to watch: here, or at an sftp:// or s3:// address.
    pub inbox: Option<Expanded>,
    pub sftp: Option<Sftp>,
    pub s3: Option<S3>,
    /// What becomes of a remote inbox's file once its run has ended.
    pub after_reading: Option<AfterReading>,
    /// The bearer token of its requests to `input.listen`.
    pub token: Option<Secret>,
    /// The certificates that it may show to `input.listen`.
    pub client_certificate: List<Expanded>,
    pub as2: Option<As2Partner>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum AfterReading {
    /// It goes to `done/` or `failed/`.
    Move,
    Delete,
    /// It stays, and the journal remembers it.
    Leave,
}

#[derive(Clone, Default, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Sftp {
    /// The file of a private key.
    pub key: Option<Expanded>,
    /// The passphrase of that key.
    pub passphrase: Option<Secret>,
    pub password: Option<Secret>,
    /// A file of host keys, as OpenSSH writes it.
    pub known_hosts: Option<Expanded>,
    /// The host key's fingerprint, as in SHA256:…
    pub fingerprint: List<Expanded>,
    /// With `false`, no file is ever renamed, for mailboxes that forbid it.
    pub rename: Option<bool>,
    /// The ending, such as `.ok`, of an empty file which says that the file of that name is whole.
    pub marker: Option<String>,
    /// How long the server may take to answer.
    pub timeout: Option<Period>,
}

/// Each key takes the place of its `AWS_` variable.
#[derive(Clone, Default, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct S3 {
    pub endpoint: Option<Expanded>,
    pub region: Option<Expanded>,
    pub access_key: Option<Secret>,
    pub secret_key: Option<Secret>,
    /// How long the store may take to answer.
    pub timeout: Option<Period>,
}

/// How `input.listen` serves.
#[derive(Clone, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct HttpInput {
    /// The bearer token that a request must have.
    pub token: Option<Secret>,
    /// The certificates that a client may show in its place.
    pub client_certificate: List<Expanded>,
    /// The server's certificate chain, in PEM. It turns TLS on.
    pub certificate: Option<Expanded>,
    /// The file of that certificate's key.
    pub key: Option<Expanded>,
    /// The largest body, also after an AS2 message has been inflated.
    pub max_size: Size,
    pub max_connections: NonZeroU32,
    /// Requests are answered with 503 while so many inputs wait.
    pub max_waiting: NonZeroU32,
    /// How long a client may keep silent.
    pub timeout: Period,
}

impl Default for HttpInput {
    fn default() -> Self {
        Self {
            token: None,
            client_certificate: List::default(),
            certificate: None,
            key: None,
            max_size: Size(2 << 30),
            max_connections: const { NonZeroU32::new(64).unwrap() },
            max_waiting: const { NonZeroU32::new(1000).unwrap() },
            timeout: Period::seconds(30),
        }
    }
}

/// Who the job itself is in AS2.
#[derive(Clone, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct As2Station {
    pub id: String,
    /// The files of its certificates. The first signs, and each can decrypt.
    pub certificate: List<Expanded>,
    /// The files of their keys, in the same order.
    pub key: List<Expanded>,
    /// The address at which partners reach `input.listen`, for their asynchronous MDNs.
    pub url: Option<Expanded>,
}

/// What has been agreed with one partner. It holds in both directions.
#[derive(Clone, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct As2Partner {
    pub id: String,
    /// Where messages go.
    pub url: Option<Expanded>,
    /// Where asynchronous MDNs go, if not to `url`.
    pub mdn_url: Option<Expanded>,
    /// The files of its certificates. Each can sign, and the first valid one is encrypted for.
    #[serde(default)]
    pub certificate: List<Expanded>,
    #[serde(default)]
    pub sign: As2Digest,
    #[serde(default)]
    pub encrypt: As2Cipher,
    #[serde(default)]
    pub compress: bool,
    #[serde(default)]
    pub mdn: MdnMode,
    /// How long an asynchronous MDN may take.
    pub mdn_deadline: Option<Period>,
    /// With `true`, digests are spelt without a hyphen, as in `sha256`.
    #[serde(default)]
    pub short_digest_names: bool,
}

/// They stand in the order of their strength.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum As2Digest {
    None,
    Sha1,
    #[default]
    Sha256,
    Sha384,
    Sha512,
}

/// They stand in the order of their strength. Each is used in CBC mode.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum As2Cipher {
    None,
    #[serde(rename = "3des")]
    TripleDes,
    #[default]
    Aes128,
    Aes192,
    Aes256,
}

/// How the partner is asked to return its MDN.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum MdnMode {
    #[default]
    Sync,
    Async,
    None,
}

#[derive(Clone, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct As2Output {
    /// The name of the partner's connection.
    pub connection: String,
    /// The file name that the message gives, which may hold {input}, {index} and any {FIELD}.
    pub name: Option<Expanded>,
}
