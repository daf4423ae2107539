//! Finds a bucket's endpoint, region and keys: in the settings, the environment, or AWS's own files.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};

use recordmill_settings::{S3, Secret};
use rusty_s3::{Bucket, Credentials, UrlStyle};
use url::Url;

use crate::remote::{RemoteError, RemoteResult};

pub(super) struct Account {
    name: String,
    /// Absent for Amazon's own.
    endpoint: Option<String>,
    pub region: String,
    /// Without them, only a public bucket can be read.
    pub credentials: Option<Credentials>,
}

impl Account {
    pub fn new(name: &str, settings: &S3, folder: &Path) -> RemoteResult<Self> {
        let endpoint = settings.endpoint.as_ref().map(|endpoint| endpoint.text.clone());
        let region = settings.region.as_ref().map(|region| region.text.clone());
        Ok(Self {
            name: name.into(),
            endpoint: endpoint
                .or_else(|| variable("AWS_ENDPOINT_URL_S3"))
                .or_else(|| variable("AWS_ENDPOINT_URL"))
                .or_else(|| from_files("endpoint_url")),
            region: region
                .or_else(|| variable("AWS_REGION"))
                .or_else(|| variable("AWS_DEFAULT_REGION"))
                .or_else(|| from_files("region"))
                .unwrap_or_else(|| "us-east-1".into()),
            credentials: credentials(settings, folder)?,
        })
    }

    pub fn bucket(&self) -> RemoteResult<Bucket> {
        let amazon = format!("https://s3.{}.amazonaws.com", self.region);
        // Amazon's certificate does not cover a bucket with a dot in its name.
        let has_own_host = self.endpoint.is_none() && !self.name.contains('.');
        let style = if has_own_host { UrlStyle::VirtualHost } else { UrlStyle::Path };
        let endpoint = Url::parse(self.endpoint.as_ref().unwrap_or(&amazon)).ok();
        let bucket = endpoint
            .and_then(|url| Bucket::new(url, style, self.name.clone(), self.region.clone()).ok());
        let advice = "the bucket's name or the endpoint is wrong; an endpoint begins with https:// or http://";
        bucket.ok_or_else(|| RemoteError::Settings(advice.into()))
    }
}

fn credentials(settings: &S3, folder: &Path) -> RemoteResult<Option<Credentials>> {
    let read = |secret: &Secret| {
        secret.read(folder).map_err(|error| RemoteError::Settings(error.to_string()))
    };
    match (&settings.access_key, &settings.secret_key) {
        (Some(key), Some(secret)) => return Ok(Some(Credentials::new(read(key)?, read(secret)?))),
        (None, None) => {}
        _ => return Err(RemoteError::Settings("give both s3.access_key and s3.secret_key".into())),
    }
    let find = |look_up: &dyn Fn(&str) -> Option<String>| {
        let key = look_up("aws_access_key_id")?;
        let secret = look_up("aws_secret_access_key")?;
        Some(match look_up("aws_session_token") {
            Some(token) => Credentials::new_with_token(key, secret, token),
            None => Credentials::new(key, secret),
        })
    };
    Ok(find(&|name| variable(&name.to_uppercase())).or_else(|| find(&from_files)))
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// A value of the profile `AWS_PROFILE` in `~/.aws/credentials` or `~/.aws/config`.
fn from_files(key: &str) -> Option<String> {
    let profile = variable("AWS_PROFILE").unwrap_or_else(|| "default".into());
    let headings = [format!("[{profile}]"), format!("[profile {profile}]")];
    for (name, default) in
        [("AWS_SHARED_CREDENTIALS_FILE", "credentials"), ("AWS_CONFIG_FILE", "config")]
    {
        let path = variable(name).map(PathBuf::from);
        let path = path.or_else(|| Some(env::home_dir()?.join(".aws").join(default)))?;
        let mut is_in_profile = false;
        for line in fs::read_to_string(path).unwrap_or_default().lines() {
            if line.starts_with('[') {
                is_in_profile = headings.iter().any(|heading| heading == line.trim());
            } else if let Some((own_key, value)) = line.split_once('=')
                && is_in_profile
                && own_key.trim_end() == key
            {
                return Some(value.trim().into());
            }
        }
    }
    None
}
