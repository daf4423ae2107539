//! Writes an object: in one request if it is small, and else in parts, of which several go at once.

use std::collections::VecDeque;
use std::io::Read;
use std::thread;
use std::time::Duration;

use rusty_s3::Method;

use super::client::{Call, Client, find_text, header};
use crate::remote::{RemoteError, RemoteResult, Upload};

/// The object's metadata has the upload's key, by which a later attempt knows it as its own.
const KEY_HEADER: &str = "x-amz-meta-recordmill-key";
/// S3 takes no shorter part, except as the last.
const FIRST_PART_LEN: u64 = 5 << 20;
/// An object has at most 10,000 parts, so their length doubles after every so many.
const PARTS_OF_ONE_LEN: usize = 1000;
const PARALLEL_PARTS: usize = 4;
/// The waits before a request is sent again. A stream cannot begin anew, so each part must get through.
const RETRY_DELAYS: [u64; 4] = [0, 1, 2, 4];

pub(super) fn upload(
    client: &Client,
    upload: &Upload<'_>,
    body: &mut dyn Read,
) -> RemoteResult<()> {
    if let Some(earlier_id) = upload.progress.load()? {
        abort(client, upload.path, &earlier_id)?;
    }
    let first = read_part(body, 0, Vec::new())?;
    let result = if (first.len() as u64) < FIRST_PART_LEN {
        let call = with_metadata(Call::new(Method::Put, upload.path), upload);
        let call = with_condition(call, upload).body(&first);
        with_retries(|| client.call(&call)).map(drop)
    } else {
        upload_in_parts(client, upload, first, body)
    };
    match result {
        Err(RemoteError::Exists(_) | RemoteError::NotFound(_))
            if owner_of(client, upload.path)?.is_some_and(|key| key == upload.key) =>
        {
            Ok(())
        }
        result => result,
    }
}

fn with_metadata<'a>(call: Call<'a>, upload: &Upload<'a>) -> Call<'a> {
    call.header(KEY_HEADER, upload.key).header("content-type", upload.media_type)
}

fn with_condition<'a>(call: Call<'a>, upload: &Upload<'_>) -> Call<'a> {
    if upload.replaces { call } else { call.header("if-none-match", "*") }
}

/// The key of the upload that has made the object, if there is one. It is empty for another's object.
fn owner_of(client: &Client, path: &str) -> RemoteResult<Option<String>> {
    match client.call(&Call::new(Method::Head, path)) {
        Ok(response) => Ok(Some(header(&response, KEY_HEADER).unwrap_or_default().into())),
        // An account may have the right to write alone.
        Err(RemoteError::NotFound(_) | RemoteError::Refused(_)) => Ok(None),
        Err(error) => Err(error),
    }
}

fn with_retries<T>(request: impl Fn() -> RemoteResult<T>) -> RemoteResult<T> {
    for seconds in RETRY_DELAYS {
        match request() {
            Err(RemoteError::Interrupted(_)) => thread::sleep(Duration::from_secs(seconds)),
            result => return result,
        }
    }
    request()
}

fn read_part(body: &mut dyn Read, index: usize, mut buffer: Vec<u8>) -> RemoteResult<Vec<u8>> {
    let len = FIRST_PART_LEN << (index / PARTS_OF_ONE_LEN).min(9);
    buffer.clear();
    buffer.reserve_exact(len as usize);
    body.take(len).read_to_end(&mut buffer)?;
    Ok(buffer)
}

fn upload_in_parts(
    client: &Client,
    upload: &Upload<'_>,
    first: Vec<u8>,
    body: &mut dyn Read,
) -> RemoteResult<()> {
    if !upload.replaces && owner_of(client, upload.path)?.is_some() {
        return Err(RemoteError::Exists(upload.path.into()));
    }
    let id = begin(client, with_metadata(Call::new(Method::Post, upload.path), upload))?;
    // Parts that are left behind are billed, so the next attempt must know of them.
    upload.progress.save(Some(&id))?;
    let result = send_parts(client, upload.path, &id, first, body).and_then(|tags| {
        complete(client, with_condition(Call::new(Method::Post, upload.path), upload), &id, &tags)
    });
    if result.is_err() {
        let _ = abort(client, upload.path, &id);
    }
    result
}

/// Returns the ETag of each part.
fn send_parts(
    client: &Client,
    path: &str,
    id: &str,
    first: Vec<u8>,
    body: &mut dyn Read,
) -> RemoteResult<Vec<String>> {
    let send = |index: usize, part: Vec<u8>| -> RemoteResult<(String, Vec<u8>)> {
        let number = (index + 1).to_string();
        let call = Call::new(Method::Put, path).query("partNumber", &number).query("uploadId", id);
        let call = call.body(&part);
        let response = with_retries(|| client.call(&call))?;
        Ok((header(&response, "etag").unwrap_or_default().into(), part))
    };
    thread::scope(|scope| {
        let mut tags = Vec::new();
        let mut under_way = VecDeque::new();
        let mut part = first;
        for index in 0.. {
            let is_last = part.is_empty();
            if !is_last {
                under_way.push_back(scope.spawn(move || send(index, part)));
            }
            let mut buffer = Vec::new();
            while (is_last || under_way.len() >= PARALLEL_PARTS)
                && let Some(oldest) = under_way.pop_front()
            {
                let (tag, used) =
                    oldest.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
                tags.push(tag);
                buffer = used;
            }
            if is_last {
                break;
            }
            part = read_part(body, index + 1, buffer)?;
        }
        Ok(tags)
    })
}

/// Returns the id of a new upload in parts.
pub(super) fn begin(client: &Client, post: Call<'_>) -> RemoteResult<String> {
    let answer = client.call_for_xml(&post.query("uploads", ""))?;
    find_text(&answer, "UploadId")
        .ok_or_else(|| RemoteError::Interrupted("the store gives no upload id".into()))
}

pub(super) fn complete(
    client: &Client,
    post: Call<'_>,
    id: &str,
    tags: &[String],
) -> RemoteResult<()> {
    let mut xml = String::from("<CompleteMultipartUpload>");
    for (number, tag) in (1..).zip(tags) {
        let tag = tag.replace('&', "&amp;").replace('<', "&lt;");
        xml += &format!("<Part><PartNumber>{number}</PartNumber><ETag>{tag}</ETag></Part>");
    }
    xml += "</CompleteMultipartUpload>";
    let call = post.query("uploadId", id).body(xml.as_bytes());
    with_retries(|| client.call_for_xml(&call)).map(drop)
}

pub(super) fn abort(client: &Client, path: &str, id: &str) -> RemoteResult<()> {
    match client.call(&Call::new(Method::Delete, path).query("uploadId", id)) {
        Ok(_) | Err(RemoteError::NotFound(_) | RemoteError::Refused(_)) => Ok(()),
        Err(error) => Err(error),
    }
}
