//! A bucket of S3, or of a store that speaks it, as a [`RemoteStore`].
//!
//! A file's version is its ETag, so each read, copy and delete can insist on the object that was listed.

mod account;
mod client;
mod upload;

use std::io::{Read, Write};
use std::time::Duration;

use jiff::Timestamp;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use recordmill_settings::S3;
use rusty_s3::Method;

use crate::remote::{
    RemoteAddress, RemoteError, RemoteFile, RemoteResult, RemoteSettings, RemoteStore, Upload,
};
use account::Account;
use client::{Call, Client, child_text, find_text, header, parse_xml};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
/// A larger object is copied in parts of this length.
const MAX_COPY_LEN: u64 = 1 << 30;
const ESCAPED_IN_PATHS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub struct S3Store {
    client: Client,
    knows_region: bool,
}

impl S3Store {
    pub fn new(address: &RemoteAddress, settings: RemoteSettings<'_>) -> RemoteResult<Self> {
        let default = S3::default();
        let s3 = settings.s3.unwrap_or(&default);
        let account = Account::new(&address.host, s3, settings.folder)?;
        let timeout = s3.timeout.map_or(DEFAULT_TIMEOUT, |period| period.0);
        Ok(Self { client: Client::new(account, timeout)?, knows_region: false })
    }

    fn client(&mut self) -> RemoteResult<&Client> {
        if !self.knows_region {
            self.client.find_region()?;
            self.knows_region = true;
        }
        Ok(&self.client)
    }

    fn list_keys(
        &mut self,
        folder: &str,
        delimiter: Option<&str>,
    ) -> RemoteResult<Vec<RemoteFile>> {
        let client = self.client()?;
        let mut files = Vec::new();
        let mut token: Option<String> = None;
        loop {
            let call =
                Call::new(Method::Get, "").query("list-type", "2").query("encoding-type", "url");
            let mut call = call.query("prefix", folder);
            if let Some(delimiter) = delimiter {
                call = call.query("delimiter", delimiter);
            }
            if let Some(token) = &token {
                call = call.query("continuation-token", token);
            }
            token = read_page(&client.call_for_xml(&call)?, folder, &mut files)?;
            if token.is_none() {
                return Ok(files);
            }
        }
    }

    fn copy(&mut self, file: &RemoteFile, to: &str) -> RemoteResult<()> {
        let client = self.client()?;
        let source = format!("/{}/{}", client.bucket.name(), file.display_path());
        let source = utf8_percent_encode(&source, ESCAPED_IN_PATHS).to_string();
        let copy = || {
            let call = Call::new(Method::Put, to).header("x-amz-copy-source", &source);
            call.header("x-amz-copy-source-if-match", &file.version)
        };
        if file.size <= MAX_COPY_LEN {
            return client.call_for_xml(&copy()).map(drop);
        }
        let id = upload::begin(client, Call::new(Method::Post, to))?;
        let copy_part = |index: u64| {
            let number = (index + 1).to_string();
            let start = index * MAX_COPY_LEN;
            let range = format!("bytes={start}-{}", file.size.min(start + MAX_COPY_LEN) - 1);
            let call = copy().query("partNumber", &number).query("uploadId", &id);
            let answer = client.call_for_xml(&call.header("x-amz-copy-source-range", &range))?;
            Ok(find_text(&answer, "ETag").unwrap_or_default())
        };
        let tags: RemoteResult<Vec<_>> =
            (0..file.size.div_ceil(MAX_COPY_LEN)).map(copy_part).collect();
        let result =
            tags.and_then(|tags| upload::complete(client, Call::new(Method::Post, to), &id, &tags));
        if result.is_err() {
            let _ = upload::abort(client, to, &id);
        }
        result
    }
}

/// Adds the files of one page, and returns the token of the next.
fn read_page(xml: &str, folder: &str, files: &mut Vec<RemoteFile>) -> RemoteResult<Option<String>> {
    let document = parse_xml(xml)?;
    let root = document.root_element();
    let is_encoded = child_text(root, "EncodingType") == Some("url");
    for object in root.children().filter(|child| child.has_tag_name("Contents")) {
        let mut key = child_text(object, "Key").unwrap_or_default().to_owned();
        if is_encoded {
            key = percent_decode_str(&key.replace('+', " ")).decode_utf8_lossy().into();
        }
        // The folder's own marker has no name.
        let Some(name) = key.strip_prefix(folder).filter(|name| !name.is_empty()) else { continue };
        let modified =
            child_text(object, "LastModified").and_then(|time| time.parse::<Timestamp>().ok());
        files.push(RemoteFile {
            folder: folder.into(),
            name: name.into(),
            size: child_text(object, "Size").and_then(|size| size.parse().ok()).unwrap_or_default(),
            version: quoted(child_text(object, "ETag").unwrap_or_default()),
            modified: modified.map_or(0, |time| time.as_second().max(0) as u64),
        });
    }
    let is_truncated = child_text(root, "IsTruncated") == Some("true");
    Ok(child_text(root, "NextContinuationToken").filter(|_| is_truncated).map(String::from))
}

/// Not every store quotes an ETag in every answer.
fn quoted(tag: &str) -> String {
    format!("\"{}\"", tag.trim_matches('"'))
}

impl RemoteStore for S3Store {
    fn list(&mut self, folder: &str) -> RemoteResult<Vec<RemoteFile>> {
        self.list_keys(folder, Some("/"))
    }

    fn list_below(&mut self, folder: &str) -> RemoteResult<Vec<RemoteFile>> {
        let mut files = self.list_keys(folder, None)?;
        // Some tools mark a folder with an empty object.
        files.retain(|file| !file.name.ends_with(b"/"));
        Ok(files)
    }

    fn find(&mut self, folder: &str, name: &[u8]) -> RemoteResult<Option<RemoteFile>> {
        let key = format!("{folder}{}", String::from_utf8_lossy(name));
        let client = self.client()?;
        let response = match client.call(&Call::new(Method::Head, &key)) {
            Ok(response) => response,
            Err(RemoteError::NotFound(_)) => return Ok(None),
            // The answer to a HEAD has no body, and so gives no reason.
            Err(error @ RemoteError::Refused(_)) => {
                return Err(client.call(&Call::new(Method::Get, &key)).err().unwrap_or(error));
            }
            Err(error) => return Err(error),
        };
        let size = header(&response, "content-length").and_then(|len| len.parse().ok());
        Ok(Some(RemoteFile {
            folder: folder.into(),
            name: name.into(),
            size: size.unwrap_or_default(),
            version: quoted(header(&response, "etag").unwrap_or_default()),
            modified: 0,
        }))
    }

    /// The time-out is that of a request. A download that has made progress goes on with the next.
    fn download(
        &mut self,
        file: &RemoteFile,
        mut offset: u64,
        out: &mut dyn Write,
    ) -> RemoteResult<()> {
        let key = file.display_path();
        let mut buffer = vec![0; 256 << 10];
        while offset < file.size {
            let range = format!("bytes={offset}-");
            let call = Call::new(Method::Get, &key).header("if-match", &file.version);
            let mut response = self.client()?.call(&call.header("range", &range))?;
            let is_other = header(&response, "etag").is_some_and(|tag| quoted(tag) != file.version);
            if is_other || offset > 0 && response.status() != 206 {
                return Err(RemoteError::Changed(key));
            }
            let start = offset;
            let mut body = response.body_mut().as_reader().take(file.size - offset);
            loop {
                match body.read(&mut buffer) {
                    Ok(0) | Err(_) if offset > start => break,
                    Ok(0) => return Err(RemoteError::Interrupted("the answer is empty".into())),
                    Err(cause) => return Err(RemoteError::Interrupted(cause.to_string())),
                    Ok(len) => {
                        out.write_all(&buffer[..len])?;
                        offset += len as u64;
                    }
                }
            }
        }
        Ok(out.flush()?)
    }

    fn upload(&mut self, upload: &Upload<'_>, body: &mut dyn Read) -> RemoteResult<()> {
        upload::upload(self.client()?, upload, body)
    }

    /// S3 has no rename, so this copies and deletes. A crash between the two leaves both, and the
    /// next attempt goes on.
    fn rename(&mut self, file: &RemoteFile, folder: &str, name: &[u8]) -> RemoteResult<()> {
        let to = format!("{folder}{}", String::from_utf8_lossy(name));
        match self.find(folder, name)? {
            None => self.copy(file, &to)?,
            Some(copy) if copy.version == file.version => {}
            Some(_) => return Err(RemoteError::Exists(to)),
        }
        self.remove(file)
    }

    fn remove(&mut self, file: &RemoteFile) -> RemoteResult<()> {
        let key = file.display_path();
        // Some stores ignore the condition on a delete.
        match self.find(&file.folder, &file.name)? {
            None => return Ok(()),
            Some(now) if now.version != file.version => return Err(RemoteError::Changed(key)),
            Some(_) => {}
        }
        let call = Call::new(Method::Delete, &key).header("if-match", &file.version);
        self.client()?.call(&call).map(drop)
    }
}
