//! Serves pages of plain text over HTTP, on a thread of its own.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use axum::Router;
use axum::http::{StatusCode, Uri};
use axum::routing::get;
use tokio::runtime;
use tokio::sync::oneshot;

/// A port alone stands for that of 127.0.0.1.
pub fn listen_address(text: &str) -> String {
    match text.trim_start_matches(':').parse::<u16>() {
        Ok(port) => format!("127.0.0.1:{port}"),
        Err(_) => text.into(),
    }
}

pub enum Page {
    Text(String),
    /// The service is unwell, for this reason.
    Unavailable(String),
    NotFound,
}

/// A running server of pages. It serves until it is dropped.
pub struct PageServer {
    pub address: SocketAddr,
    stop: Option<oneshot::Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

impl PageServer {
    /// `page_at` gets the path of each GET.
    pub fn start(
        address: &str,
        page_at: impl Fn(&str) -> Page + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind(address)?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = {
            let _context = runtime.enter();
            tokio::net::TcpListener::from_std(listener)?
        };

        let page_at = Arc::new(page_at);
        let router = Router::new().fallback(get(move |uri: Uri| async move {
            match page_at(uri.path()) {
                Page::Text(text) => (StatusCode::OK, text),
                Page::Unavailable(text) => (StatusCode::SERVICE_UNAVAILABLE, text),
                Page::NotFound => (StatusCode::NOT_FOUND, String::new()),
            }
        }));
        let (stop, stopped) = oneshot::channel();
        let thread = thread::Builder::new().name("recordmill-listen".into()).spawn(move || {
            runtime.spawn(axum::serve(listener, router).into_future());
            // Dropping the runtime then closes the listener and all connections.
            let _ = runtime.block_on(stopped);
        })?;
        Ok(Self { address, stop: Some(stop), thread: Some(thread) })
    }
}

impl Drop for PageServer {
    fn drop(&mut self) {
        self.stop = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
