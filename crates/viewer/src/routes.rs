//! The page and what it asks for. No route is stable: the page and its server ship together.

use std::io::Write;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Query, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use axum::{Json, Router};
use http_body_util::BodyExt;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::choices::{Choices, profile_text};
use crate::source::Source;
use crate::{Attempt, Viewer, detail, lock, preview, search};
use recordmill_jobs::history::JobHistory;

const SCRIPT: &str = "text/javascript; charset=utf-8";
const FILES: [(&str, &str, &str); 8] = [
    ("", "text/html; charset=utf-8", include_str!("page/index.html")),
    ("style.css", "text/css; charset=utf-8", include_str!("page/style.css")),
    ("main.js", SCRIPT, include_str!("page/main.js")),
    ("common.js", SCRIPT, include_str!("page/common.js")),
    ("lists.js", SCRIPT, include_str!("page/lists.js")),
    ("record.js", SCRIPT, include_str!("page/record.js")),
    ("jobs.js", SCRIPT, include_str!("page/jobs.js")),
    ("icon.svg", "image/svg+xml", include_str!("page/icon.svg")),
];
const HEADERS: [(header::HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];
const PAGE: u64 = 100;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Asked {
    index: Option<u64>,
    document: u64,
    byte: Option<u64>,
    from: u64,
    text: String,
}

pub fn serve(listener: std::net::TcpListener, secret: &str, viewer: Viewer) -> Attempt<()> {
    let calls = [
        ("status", call(status)),
        (
            "open",
            call(|viewer, asked: Asked| {
                viewer.open(Source::open(asked.text.as_ref(), &viewer.profile)?)
            }),
        ),
        ("upload", post(upload)),
        (
            "choose",
            call(|viewer, choices: Choices| viewer.read(choices, viewer.viewing()?.source.clone())),
        ),
        ("records", call(records)),
        (
            "record",
            call(|viewer, asked: Asked| {
                detail::detail(
                    &*viewer.viewing()?,
                    asked.index,
                    asked.byte.map(|byte| (asked.document, byte.min(u64::MAX / 2))),
                )
            }),
        ),
        ("faults", call(faults)),
        (
            "search",
            call(|viewer, asked: Asked| {
                search::search(&*viewer.viewing()?, &asked.text, asked.from)
            }),
        ),
        (
            "map",
            call(|viewer, asked: Asked| {
                preview::preview(&*viewer.viewing()?, asked.index.unwrap_or(0), &asked.text)
            }),
        ),
        (
            "profile",
            call(|viewer, asked: Asked| profile_text(&viewer.viewing()?.profile, &asked.text)),
        ),
        ("jobs", call(|viewer, _: Asked| Ok(job_history(viewer)?.status(200)?))),
        ("original", call(original)),
    ];
    let files = FILES.map(|(name, kind, text)| {
        (name, get(move || async move { ([(header::CONTENT_TYPE, kind)], text) }))
    });
    let router = calls.into_iter().chain(files).fold(Router::new(), |router, (name, route)| {
        router.route(&format!("/{secret}/{name}"), route)
    });
    let router = router.fallback(|| async {
        (StatusCode::NOT_FOUND, "Open the whole address that `recordmill view` has printed.")
    });
    let router = router.layer(middleware::from_fn(guard)).with_state(Arc::new(viewer));
    listener.set_nonblocking(true)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    Ok(runtime.block_on(async {
        axum::serve(tokio::net::TcpListener::from_std(listener)?, router).await
    })?)
}

/// Refuses other sites, and names that have been pointed at this machine. Any port will do, since a tunnel may change it.
async fn guard(request: Request, next: Next) -> Response {
    let [host, origin, site] = ["host", "origin", "sec-fetch-site"]
        .map(|name| request.headers().get(name).map(|value| value.to_str().unwrap_or("?")));
    let name = host.map(|host| {
        host.rsplit_once(':')
            .filter(|(_, port)| port.parse::<u16>().is_ok())
            .map_or(host, |(name, _)| name)
    });
    let is_own = matches!(name, Some("127.0.0.1" | "localhost"))
        && origin.is_none_or(|origin| origin.strip_prefix("http://") == host)
        && matches!(site, None | Some("same-origin" | "none"));
    let mut response = if is_own {
        next.run(request).await
    } else {
        (
            StatusCode::FORBIDDEN,
            "The viewer answers only its own page. Paste its address into the browser.",
        )
            .into_response()
    };
    response
        .headers_mut()
        .extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

fn call<A: DeserializeOwned + Send + 'static, T: Serialize + Send + 'static>(
    work: fn(&Viewer, A) -> Attempt<T>,
) -> MethodRouter<Arc<Viewer>> {
    post(move |State(viewer): State<Arc<Viewer>>, Json(asked): Json<A>| {
        answer(move || work(&viewer, asked))
    })
}

async fn answer<T: Serialize + Send + 'static>(
    work: impl FnOnce() -> Attempt<T> + Send + 'static,
) -> Response {
    match tokio::task::spawn_blocking(work).await.unwrap_or_else(|cause| Err(cause.into())) {
        Ok(value) => Json(value).into_response(),
        Err(cause) => (StatusCode::UNPROCESSABLE_ENTITY, cause.to_string()).into_response(),
    }
}

async fn upload(
    State(viewer): State<Arc<Viewer>>,
    Query(asked): Query<Asked>,
    mut body: Body,
) -> Response {
    let copy = async {
        let mut file = viewer.profile.swap_space().private_file()?;
        while let Some(frame) = body.frame().await {
            file.write_all(&frame?.into_data().unwrap_or_default())?;
        }
        Source::of(&asked.text, file)
    };
    let source = copy.await;
    answer(move || viewer.open(source?)).await
}

fn status(viewer: &Viewer, _: Asked) -> Attempt<Value> {
    let map = &viewer.profile.settings.map;
    let file = map
        .file
        .as_ref()
        .filter(|path| path.extension().is_some_and(|extension| extension == "jq"));
    let (has_jobs, jq) = (
        viewer.journal().is_some(),
        map.jq.clone().or_else(|| std::fs::read_to_string(file?).ok()),
    );
    let Ok(viewing) = viewer.viewing() else { return Ok(json!({"has_jobs": has_jobs, "jq": jq})) };
    let shelf = lock(&viewing.shelf);
    let first = shelf.documents.values().next().map(|first| &first.0);
    let nodes = first
        .iter()
        .flat_map(|first| &first.rules.settings.nodes)
        .map(|node| node.name.get_ref().clone());
    let tiers = first
        .filter(|first| {
            matches!(
                first.format,
                Some(recordmill_core::Format::Edifact | recordmill_core::Format::X12)
            )
        })
        .map_or(&[][..], |_| &["message", "group", "interchange"]);
    let each: Vec<_> = nodes
        .chain(tiers.iter().map(|&tier| tier.into()))
        .chain(first.iter().flat_map(|first| first.suggested_each.clone()))
        .collect();
    Ok(json!({
        "has_jobs": has_jobs, "jq": jq, "file": viewing.source.name, "size": viewing.source.size, "read": shelf.bytes_read,
        "format": first.and_then(|first| first.format), "choices": viewing.choices, "each": each,
        "records": shelf.records, "rejected": shelf.rejected, "faults": shelf.fault_count(), "kept_faults": shelf.faults.len(),
        "is_done": shelf.report.is_some(), "left_out": shelf.report.as_ref().map(|report| &report.left_out), "failure": shelf.failure,
    }))
}

fn records(viewer: &Viewer, asked: Asked) -> Attempt<Vec<detail::Line>> {
    let viewing = viewer.viewing()?;
    let shelf = lock(&viewing.shelf);
    (asked.from..shelf.records.min(asked.from.saturating_add(PAGE)))
        .map(|index| detail::line(&shelf, index))
        .collect()
}

fn faults(viewer: &Viewer, asked: Asked) -> Attempt<Vec<Value>> {
    let viewing = viewer.viewing()?;
    let shelf = lock(&viewing.shelf);
    let located = |fault: &recordmill_engine::Diagnostic| {
        Ok(
            json!({"fault": fault, "document": fault.input, "index": shelf.index_at(fault.input, fault.byte)?}),
        )
    };
    shelf.faults.iter().skip(asked.from as usize).take(PAGE as usize).map(located).collect()
}

fn job_history(viewer: &Viewer) -> Attempt<JobHistory> {
    Ok(JobHistory::open(
        &viewer.journal().ok_or("give the job's folder with --state")?,
        viewer.profile.settings.name.clone(),
    )?)
}

/// The start of a job's rejected record.
fn original(viewer: &Viewer, asked: Asked) -> Attempt<String> {
    let mut start = std::io::Cursor::new(vec![0; 64 << 10].into_boxed_slice());
    let written = job_history(viewer)?.write_original(asked.index.unwrap_or(0), &mut start);
    let bytes = &start.get_ref()[..start.position() as usize];
    if bytes.is_empty() {
        written?;
    }
    Ok(recordmill_core::Charset::guess(bytes).0.decode(bytes).0.into())
}
