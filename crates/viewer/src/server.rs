//! The HTTP server: its routes, and what keeps everyone but the user's own page out.
//!
//! It listens only on 127.0.0.1, every route stands under a secret path, and requests from other
//! sites are refused. All of the crate's async code is here.

use std::io::{Read, Write};
use std::iter;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Query, Request, State};
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use axum::{Json, Router};
use futures_util::stream;
use http_body_util::BodyExt;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::runtime;
use tokio::task::spawn_blocking;

use crate::error::{ViewerError, ViewerResult};
use crate::jobs_page;
use crate::requests::{self, FileRequest};
use crate::status::viewer_status;
use crate::sync::lock;
use crate::viewed_file::ViewedFile;
use crate::viewer::Viewer;

const HTML: &str = "text/html; charset=utf-8";
const CSS: &str = "text/css; charset=utf-8";
const JAVASCRIPT: &str = "text/javascript; charset=utf-8";
const SVG: &str = "image/svg+xml";

/// Sent with every response. An input's text can then neither run as a script nor stay in a cache.
const SECURITY_HEADERS: [(HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

const DOWNLOAD_PIECE_LEN: u64 = 256 << 10;

const NOT_FOUND_TEXT: &str = "Open the whole address that `recordmill view` has printed.";
const FORBIDDEN_TEXT: &str =
    "The viewer answers only its own page. Paste its address into the browser.";

type Route = MethodRouter<Arc<Viewer>>;

/// The viewer's port on 127.0.0.1.
pub struct Server {
    listener: TcpListener,
    /// The first part of every path. Other users of the machine reach the port, but lack this.
    secret: String,
    /// The address of the page, with the secret.
    pub address: String,
}

impl Server {
    /// The port 0 stands for any that is free.
    pub fn bind(port: u16) -> ViewerResult<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .map_err(|source| ViewerError::Listen { port, source })?;
        let secret = format!("{:016x}{:016x}", getrandom::u64()?, getrandom::u64()?);
        let address = format!("http://127.0.0.1:{}/{secret}/", listener.local_addr()?.port());
        Ok(Self { listener, secret, address })
    }

    /// Serves until the process is ended.
    pub fn serve(self, viewer: Viewer) -> ViewerResult<()> {
        let router = router(&self.secret, viewer);
        self.listener.set_nonblocking(true)?;
        let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async {
            let listener = tokio::net::TcpListener::from_std(self.listener)?;
            axum::serve(listener, router).await
        })?;
        Ok(())
    }
}

fn router(secret: &str, viewer: Viewer) -> Router {
    let routes = [
        ("", static_file(HTML, include_str!("page/index.html"))),
        ("style.css", static_file(CSS, include_str!("page/style.css"))),
        ("jobs.css", static_file(CSS, include_str!("page/jobs.css"))),
        ("icon.svg", static_file(SVG, include_str!("page/icon.svg"))),
        ("main.js", static_file(JAVASCRIPT, include_str!("page/main.js"))),
        ("common.js", static_file(JAVASCRIPT, include_str!("page/common.js"))),
        ("reading.js", static_file(JAVASCRIPT, include_str!("page/reading.js"))),
        ("list.js", static_file(JAVASCRIPT, include_str!("page/list.js"))),
        ("lists.js", static_file(JAVASCRIPT, include_str!("page/lists.js"))),
        ("record.js", static_file(JAVASCRIPT, include_str!("page/record.js"))),
        ("raw.js", static_file(JAVASCRIPT, include_str!("page/raw.js"))),
        ("output.js", static_file(JAVASCRIPT, include_str!("page/output.js"))),
        ("jobs.js", static_file(JAVASCRIPT, include_str!("page/jobs.js"))),
        ("troubles.js", static_file(JAVASCRIPT, include_str!("page/troubles.js"))),
        ("runs.js", static_file(JAVASCRIPT, include_str!("page/runs.js"))),
        ("trace.js", static_file(JAVASCRIPT, include_str!("page/trace.js"))),
        ("chart.js", static_file(JAVASCRIPT, include_str!("page/chart.js"))),
        ("upload", post(upload)),
        ("download", get(download)),
        ("status", json_route(requests::status)),
        ("open", json_route(requests::open)),
        ("records", json_route(requests::records)),
        ("record", json_route(requests::record)),
        ("faults", json_route(requests::faults)),
        ("search", json_route(requests::search)),
        ("map", json_route(requests::map)),
        ("table", json_route(requests::table)),
        ("export", json_route(requests::export)),
        ("profile", json_route(requests::profile)),
        ("redact", json_route(requests::redacted_example)),
        ("overview", json_route(jobs_page::overview)),
        ("runs", json_route(jobs_page::runs)),
        ("troubles", json_route(jobs_page::troubles)),
        ("trace", json_route(jobs_page::trace)),
        ("replay", json_route(jobs_page::replay)),
        ("dismiss", json_route(jobs_page::dismiss)),
    ];
    let mut router = Router::new();
    for (name, route) in routes {
        router = router.route(&format!("/{secret}/{name}"), route);
    }
    router
        .fallback(|| async { (StatusCode::NOT_FOUND, NOT_FOUND_TEXT) })
        .layer(middleware::from_fn(guard))
        .with_state(Arc::new(viewer))
}

fn static_file(content_type: &'static str, content: &'static str) -> Route {
    get(move || async move { ([(header::CONTENT_TYPE, content_type)], content) })
}

/// A route that takes JSON by POST, and answers with JSON.
fn json_route<Params, Answer>(handler: fn(&Viewer, Params) -> ViewerResult<Answer>) -> Route
where
    Params: DeserializeOwned + Send + 'static,
    Answer: Serialize + Send + 'static,
{
    post(move |State(viewer): State<Arc<Viewer>>, Json(params): Json<Params>| {
        respond(move || handler(&viewer, params))
    })
}

/// Runs `handler` on a thread that may block. An error is sent as plain text.
async fn respond<Answer: Serialize + Send + 'static>(
    handler: impl FnOnce() -> ViewerResult<Answer> + Send + 'static,
) -> Response {
    let outcome = spawn_blocking(handler).await.unwrap_or_else(|error| Err(error.into()));
    match outcome {
        Ok(answer) => Json(answer).into_response(),
        Err(error @ ViewerError::Outdated) => {
            (StatusCode::CONFLICT, error.for_page()).into_response()
        }
        Err(error) => (StatusCode::UNPROCESSABLE_ENTITY, error.for_page()).into_response(),
    }
}

/// Opens the request's body as a file, whose name is in the query.
async fn upload(
    State(viewer): State<Arc<Viewer>>,
    Query(request): Query<FileRequest>,
    body: Body,
) -> Response {
    let file = save_body(&viewer, &request.text, body).await;
    let open = move || {
        let file = Arc::new(file?);
        viewer.open(&request.tab, &viewer.keep_copy(&file), None)?;
        viewer_status(&viewer, &request.tab)
    };
    respond(open).await
}

/// Sends what the tab has exported. The page gives the download its name.
async fn download(
    State(viewer): State<Arc<Viewer>>,
    Query(request): Query<FileRequest>,
) -> Response {
    let export = spawn_blocking(move || lock(&viewer.tabs.get(&request.tab)).export.take()).await;
    let Ok(Some(mut file)) = export else { return StatusCode::NOT_FOUND.into_response() };
    let pieces = iter::from_fn(move || {
        let mut piece = Vec::new();
        match file.by_ref().take(DOWNLOAD_PIECE_LEN).read_to_end(&mut piece) {
            Ok(0) => None,
            read => Some(read.map(|_| piece)),
        }
    });
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream"),
        (header::CONTENT_DISPOSITION, "attachment"),
    ];
    (headers, Body::from_stream(stream::iter(pieces))).into_response()
}

async fn save_body(viewer: &Viewer, name: &str, mut body: Body) -> ViewerResult<ViewedFile> {
    let mut file = viewer.first_profile.swap_space().private_file()?;
    while let Some(frame) = body.frame().await {
        file.write_all(&frame?.into_data().unwrap_or_default())?;
    }
    Ok(ViewedFile::new(name, file)?)
}

/// Refuses requests from elsewhere, and adds the security headers to every response.
async fn guard(request: Request, next: Next) -> Response {
    let mut response = if is_from_viewer_page(request.headers()) {
        next.run(request).await
    } else {
        (StatusCode::FORBIDDEN, FORBIDDEN_TEXT).into_response()
    };
    for (name, value) in SECURITY_HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// False for other sites, and for host names that have been pointed at this machine.
fn is_from_viewer_page(headers: &HeaderMap) -> bool {
    // A value that is not text must count as present, and match nothing.
    let header = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or("?"));
    let Some(host) = header("host") else { return false };
    // Any port will do, since a tunnel may change it.
    let is_local_host = matches!(without_port(host), "127.0.0.1" | "localhost");
    let is_same_origin =
        header("origin").is_none_or(|origin| origin.strip_prefix("http://") == Some(host));
    let is_same_site = matches!(header("sec-fetch-site"), None | Some("same-origin" | "none"));
    is_local_host && is_same_origin && is_same_site
}

fn without_port(host: &str) -> &str {
    match host.rsplit_once(':') {
        Some((name, port)) if port.parse::<u16>().is_ok() => name,
        _ => host,
    }
}
