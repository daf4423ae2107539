//! An HTTP server for partners' requests, in which size, time and connections are bounded.
//!
//! `access` says who may post, and `tls` has the server's certificate. Each request gets a thread, on
//! which its [`Handler`] may block.

mod access;
mod body;
mod tls;

use std::convert::Infallible;
use std::io::{self, Read};
use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::path::Path;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::Full;
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use recordmill_settings::HttpInput;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::runtime;
use tokio::sync::{Semaphore, oneshot};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use crate::listen::listen_address;
pub use access::{Access, Credentials};

/// The seconds after which a client that got 503 should try again.
const RETRY_AFTER: &str = "10";
const MAX_HEAD_LEN: usize = 512 << 10;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InboundError(pub String);

pub struct Request<'a> {
    pub method: &'a str,
    pub path: &'a str,
    /// Their names are in lower case.
    pub headers: Vec<(String, String)>,
    pub peer: SocketAddr,
    pub credentials: Credentials,
    /// It fails unless the whole body arrives within the limits. [`Response::for_unread_body`] answers that.
    pub body: &'a mut dyn Read,
}

impl Request<'_> {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }
}

pub struct Response {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Response {
    pub fn text(status: u16, text: &str) -> Self {
        let mut headers = vec![("content-type", "text/plain; charset=utf-8")];
        match status {
            401 => headers.push(("www-authenticate", "Basic realm=\"recordmill\"")),
            405 => headers.push(("allow", "POST, PUT")),
            503 => headers.push(("retry-after", RETRY_AFTER)),
            _ => {}
        }
        let headers =
            headers.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        Self { status, headers, body: format!("{text}\n").into() }
    }

    /// The answer to a body that is too large, too slow or cut off. Any other error gives `None`.
    pub fn for_unread_body(error: &io::Error) -> Option<Self> {
        let fault = error.get_ref()?.downcast_ref::<body::BodyFault>()?;
        Some(Self::text(fault.status(), &fault.to_string()))
    }
}

pub trait Handler: Send + Sync + 'static {
    fn handle(&self, request: Request<'_>) -> Response;
}

/// A server that does not listen yet.
#[derive(Clone)]
pub struct ServerPlan {
    addresses: Vec<SocketAddr>,
    tls: Option<TlsAcceptor>,
    settings: HttpInput,
}

impl ServerPlan {
    pub fn new(
        listen: &str,
        settings: &HttpInput,
        access: &Access,
        folder: &Path,
    ) -> Result<Self, InboundError> {
        let addresses = listen_address(listen).to_socket_addrs().map_err(|cause| {
            InboundError(format!("input.listen is no port or address with a port: {cause}"))
        })?;
        let tls = tls::acceptor(settings, access.uses_certificates(), folder)?;
        Ok(Self { addresses: addresses.collect(), tls, settings: settings.clone() })
    }

    pub fn is_loopback(&self) -> bool {
        self.addresses.iter().all(|address| address.ip().is_loopback())
    }

    pub fn has_tls(&self) -> bool {
        self.tls.is_some()
    }

    pub fn bind(&self) -> io::Result<TcpListener> {
        TcpListener::bind(&self.addresses[..])
    }

    pub fn start(self, handler: impl Handler) -> io::Result<Server> {
        let listener = self.bind()?;
        listener.set_nonblocking(true)?;
        let scheme = if self.has_tls() { "https" } else { "http" };
        let url = format!("{scheme}://{}/", listener.local_addr()?);
        let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = {
            let _context = runtime.enter();
            tokio::net::TcpListener::from_std(listener)?
        };
        let service = Arc::new(Service { plan: self, handler: Box::new(handler) });
        let (stop, stopped) = oneshot::channel();
        let thread = thread::Builder::new().name("recordmill-inbound".into()).spawn(move || {
            runtime.spawn(service.accept_all(listener));
            // Dropping the runtime then closes all connections, and waits for their handlers.
            let _ = runtime.block_on(stopped);
        })?;
        Ok(Server { url, stop: Some(stop), thread: Some(thread) })
    }
}

/// A running server. It serves until it is dropped.
pub struct Server {
    pub url: String,
    stop: Option<oneshot::Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

struct Service {
    plan: ServerPlan,
    handler: Box<dyn Handler>,
}

#[derive(Clone)]
struct Client {
    peer: SocketAddr,
    certificate: Option<Vec<u8>>,
    /// Whether it is one too many, and only gets told so.
    is_surplus: bool,
}

impl Service {
    async fn accept_all(self: Arc<Self>, listener: tokio::net::TcpListener) {
        let max_connections = self.plan.settings.max_connections.get() as usize;
        let served = Arc::new(Semaphore::new(max_connections));
        // As many further connections are answered with 503. Any beyond those are closed at once.
        let surplus = Arc::new(Semaphore::new(max_connections));
        loop {
            let Ok((socket, peer)) = listener.accept().await else {
                // The process may have run out of descriptors.
                sleep(Duration::from_millis(100)).await;
                continue;
            };
            let permit = served.clone().try_acquire_owned();
            let client = Client { peer, certificate: None, is_surplus: permit.is_err() };
            let Ok(permit) = permit.or_else(|_| surplus.clone().try_acquire_owned()) else {
                continue;
            };
            let service = self.clone();
            tokio::spawn(async move {
                service.serve_socket(socket, client).await;
                drop(permit);
            });
        }
    }

    async fn serve_socket(self: Arc<Self>, socket: TcpStream, mut client: Client) {
        let _ = socket.set_nodelay(true);
        let Some(tls) = &self.plan.tls else { return self.serve_stream(socket, client).await };
        if let Ok(Ok(stream)) = timeout(self.plan.settings.timeout.0, tls.accept(socket)).await {
            let chain = stream.get_ref().1.peer_certificates();
            client.certificate =
                chain.and_then(<[_]>::first).map(|certificate| certificate.to_vec());
            self.serve_stream(stream, client).await;
        }
    }

    /// Each connection has one request, so that none can hold its place for long without sending.
    async fn serve_stream(
        self: Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        client: Client,
    ) {
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(self.plan.settings.timeout.0);
        builder.keep_alive(false).title_case_headers(true).max_buf_size(MAX_HEAD_LEN);
        let service = service_fn(move |request| {
            let service = self.clone();
            let client = client.clone();
            async move { Ok::<_, Infallible>(to_http(service.respond(request, client).await)) }
        });
        // An error here means that the client has broken off, so there is nobody left to answer.
        let _ = builder.serve_connection(TokioIo::new(stream), service).await;
    }

    async fn respond(
        self: Arc<Self>,
        request: hyper::Request<Incoming>,
        client: Client,
    ) -> Response {
        if client.is_surplus {
            return Response::text(503, "there are too many connections");
        }
        if request.headers().contains_key("content-range") {
            return Response::text(400, "a part of a file is no input; send it whole");
        }
        let (head, incoming) = request.into_parts();
        let limits = body::Limits {
            stated_len: incoming.size_hint().lower(),
            max_len: self.plan.settings.max_size.0 as u64,
            max_silence: self.plan.settings.timeout.0,
        };
        let (mut reader, pump) = body::channel(incoming, limits);
        let handled = tokio::task::spawn_blocking(move || {
            let text = |value: &[u8]| String::from_utf8_lossy(value).into_owned();
            let headers =
                head.headers.iter().map(|(name, value)| (name.to_string(), text(value.as_bytes())));
            let authorization =
                head.headers.get("authorization").map(|value| text(value.as_bytes()));
            self.handler.handle(Request {
                method: head.method.as_str(),
                path: head.uri.path(),
                headers: headers.collect(),
                peer: client.peer,
                credentials: Credentials::new(authorization.as_deref(), client.certificate),
                body: &mut reader,
            })
        });
        pump.await;
        handled.await.unwrap_or_else(|_| Response::text(500, "the request has failed"))
    }
}

fn to_http(response: Response) -> hyper::Response<Full<Bytes>> {
    let mut builder = hyper::Response::builder().status(response.status);
    for (name, value) in &response.headers {
        builder = builder.header(name, value);
    }
    builder
        .body(response.body.into())
        .unwrap_or_else(|_| to_http(Response::text(500, "there is no answer")))
}
