//! Takes a plain request, whose body is the input.

use percent_encoding::percent_decode_str;
use recordmill_transports::inbound::{Request, Response};

use super::intake::{Arrival, Intake, Stored};
use crate::error::JobResult;
use crate::journal::ReceivedKind;

const MAX_KEY_LEN: usize = 255;

pub(super) fn receive(
    request: &mut Request<'_>,
    connection: &str,
    intake: &Intake,
) -> JobResult<Response> {
    let key = request.header("idempotency-key").map(|key| key.trim_matches('"').to_owned());
    if key.as_ref().is_some_and(|key| key.is_empty() || key.len() > MAX_KEY_LEN) {
        return Ok(Response::text(400, "an Idempotency-Key has 1 to 255 characters"));
    }
    if request
        .header("content-type")
        .is_some_and(|kind| kind.to_lowercase().starts_with("multipart/"))
    {
        return Ok(Response::text(
            415,
            "send the file itself as the body, as curl's --data-binary does, and no form",
        ));
    }
    if intake.is_behind()? {
        return Ok(Response::text(503, "too many inputs wait"));
    }
    let file = intake.spool(request.body)?;
    if file.as_file().metadata()?.len() == 0 {
        return Ok(Response::text(400, "the body is empty"));
    }

    let mut metadata = vec![("peer".into(), request.peer.ip().to_string())];
    metadata.extend(key.clone().map(|key| ("idempotency_key".into(), key)));
    let arrival = Arrival {
        connection,
        kind: ReceivedKind::Http,
        key: key.as_deref(),
        name: &percent_decode_str(request.path).decode_utf8_lossy(),
        metadata: metadata.into_iter().collect(),
    };
    Ok(match intake.store(arrival, file, None)? {
        Stored::New => Response::text(200, "stored"),
        Stored::Repeat => Response::text(200, "stored before"),
        Stored::Conflict => Response::text(422, "this Idempotency-Key has come with another body"),
    })
}
