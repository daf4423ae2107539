//! The outputs whose documents a transport sends, and how each is reached.

use std::path::PathBuf;

use recordmill_engine::read::program;
use recordmill_settings::{self as settings, Expanded, IfExists, S3, Settings, Sftp};
use recordmill_transports::command::{self, CommandTransport};
use recordmill_transports::http::{self, HttpTransport};
use recordmill_transports::remote::{self, RemoteAddress, RemoteSettings, RemoteTransport};
use recordmill_transports::transport::Transport;

use super::file_name::split_fixed_folder;
use crate::as2;
use crate::error::{JobProfileError, OutputSettingsError};

/// The file name of an AS2 message, unless its output gives one.
const DEFAULT_AS2_NAME: &str = "{input}-{index}.edi";

pub(super) enum TransportPlan {
    Http(settings::Http),
    Command(Vec<Expanded>),
    Remote(Box<RemotePlan>),
    As2(settings::As2Output),
}

pub(super) struct RemotePlan {
    /// The address as the profile writes it, without a password.
    name: String,
    address: RemoteAddress,
    sftp: Option<Sftp>,
    s3: Option<S3>,
    /// Where the relative paths in those settings count from.
    folder: PathBuf,
}

impl RemotePlan {
    /// An output without settings of its own has those of an inbox in the same account or bucket.
    pub fn new(
        file: &Expanded,
        output: &settings::Output,
        settings: &Settings,
    ) -> Result<Self, OutputSettingsError> {
        let name = remote::display_name(&file.written);
        let address = RemoteAddress::parse(&file.text);
        let address = address
            .map_err(|source| OutputSettingsError::Remote { address: name.clone(), source })?;
        let mut plan = Self {
            name,
            address,
            sftp: output.sftp.clone(),
            s3: output.s3.clone(),
            folder: settings.folder.clone(),
        };
        let has_same_account = |connection: &settings::Connection| {
            let inbox =
                connection.inbox.as_ref().and_then(|inbox| RemoteAddress::parse(&inbox.text).ok());
            inbox.is_some_and(|inbox| inbox.has_same_account(&plan.address))
        };
        let shared = settings.all_connections().into_values().find(has_same_account);
        if let (None, None, Some(connection)) = (&plan.sftp, &plan.s3, shared) {
            plan.sftp = connection.sftp;
            plan.s3 = connection.s3;
            plan.folder = settings.connection_folder().into();
        }
        Ok(plan)
    }

    fn open(&self, if_exists: IfExists) -> Result<RemoteTransport, JobProfileError> {
        let settings =
            RemoteSettings { sftp: self.sftp.as_ref(), s3: self.s3.as_ref(), folder: &self.folder };
        let store = remote::open(&self.address, settings);
        Ok(RemoteTransport {
            store: store
                .map_err(|source| JobProfileError::Remote { address: self.name.clone(), source })?,
            folder: split_fixed_folder(&self.address.path).0.into(),
            replaces: if_exists == IfExists::Replace,
        })
    }
}

/// What the journal calls the AS2 outputs of a connection. An asynchronous MDN finds its delivery by that.
pub fn as2_destination(connection: &str) -> String {
    format!("as2:{connection}")
}

impl TransportPlan {
    /// As the profile writes it, without a secret.
    pub fn display_name(&self) -> String {
        match self {
            Self::Http(settings) => http::display_name(settings),
            Self::Command(words) => command::display_name(words),
            Self::Remote(plan) => plan.name.clone(),
            Self::As2(output) => as2_destination(&output.connection),
        }
    }

    /// The template of its documents' file names, if they have any.
    pub fn name_template(&self) -> Option<&str> {
        match self {
            Self::Http(_) | Self::Command(_) => None,
            Self::Remote(plan) => Some(&plan.address.path),
            Self::As2(output) => {
                Some(output.name.as_ref().map_or(DEFAULT_AS2_NAME, |name| &name.text))
            }
        }
    }

    /// What stands before such a name where `trace` shows it.
    pub fn name_prefix(&self) -> String {
        match self {
            Self::Remote(plan) => {
                // The brace of `${NAME}` must not count as a placeholder. The mask keeps the
                // length.
                let masked = plan.name.replace("${", "$$");
                plan.name[..split_fixed_folder(&masked).0.len()].into()
            }
            _ => format!("{}/", self.display_name()),
        }
    }

    pub fn open(
        &self,
        output: &settings::Output,
        settings: &Settings,
    ) -> Result<Box<dyn Transport>, JobProfileError> {
        let timeout = output.timeout.map(|period| period.0);
        Ok(match self {
            Self::Http(http) => {
                Box::new(HttpTransport::new(http, timeout).map_err(JobProfileError::Http)?)
            }
            Self::Command(words) => {
                let words = words.clone();
                let folder = settings.folder.clone();
                Box::new(CommandTransport::new(move || program::command(&words, &folder), timeout))
            }
            Self::Remote(plan) => Box::new(plan.open(output.if_exists)?),
            Self::As2(as2) => as2::transport(settings, &as2.connection, timeout)?,
        })
    }
}
