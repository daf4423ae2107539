//! Hands a request's body from the server's thread to its handler's, and keeps it within its limits.

use std::io::{self, Read};
use std::time::Duration;

use bytes::{Buf, Bytes};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout_at};

/// A body that keeps below this many bytes a second is given up, or a few could hold all connections.
const MIN_SPEED: u64 = 4 << 10;

#[derive(Debug, thiserror::Error)]
pub(super) enum BodyFault {
    #[error("the body has more than {0} bytes")]
    TooLarge(u64),
    #[error("the body comes too slowly")]
    TooSlow,
    #[error("the body is cut off")]
    CutOff,
}

impl BodyFault {
    pub fn status(&self) -> u16 {
        match self {
            Self::TooLarge(_) => 413,
            Self::TooSlow => 408,
            Self::CutOff => 400,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub stated_len: u64,
    pub max_len: u64,
    pub max_silence: Duration,
}

/// `None` is the body's proper end.
type Piece = Result<Option<Bytes>, BodyFault>;

pub(super) struct BodyReader {
    /// Nothing is asked of the client before the handler wants it.
    demand: Option<oneshot::Sender<()>>,
    /// It is gone after the last piece.
    pieces: Option<mpsc::Receiver<Piece>>,
    piece: Bytes,
}

/// The future feeds the reader, and ends with the body or when the reader is dropped.
pub(super) fn channel(
    incoming: Incoming,
    limits: Limits,
) -> (BodyReader, impl Future<Output = ()>) {
    let (demand, is_demanded) = oneshot::channel();
    let (sender, pieces) = mpsc::channel(2);
    let pump = async move {
        if is_demanded.await.is_ok() {
            let end = pump(incoming, limits, &sender).await;
            let _ = sender.send(end.map(|()| None)).await;
        }
    };
    (BodyReader { demand: Some(demand), pieces: Some(pieces), piece: Bytes::new() }, pump)
}

async fn pump(
    mut incoming: Incoming,
    limits: Limits,
    sender: &mpsc::Sender<Piece>,
) -> Result<(), BodyFault> {
    let start = Instant::now();
    let mut len = 0;
    while len.max(limits.stated_len) <= limits.max_len {
        let earned = start + Duration::from_millis(len * 1000 / MIN_SPEED);
        let deadline = earned.min(Instant::now()) + limits.max_silence;
        let frame = timeout_at(deadline, incoming.frame()).await.map_err(|_| BodyFault::TooSlow)?;
        let Some(frame) = frame else { return Ok(()) };
        let piece = frame.map_err(|_| BodyFault::CutOff)?.into_data().unwrap_or_default();
        len += piece.len() as u64;
        sender.send(Ok(Some(piece))).await.map_err(|_| BodyFault::CutOff)?;
    }
    Err(BodyFault::TooLarge(limits.max_len))
}

impl Read for BodyReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(demand) = self.demand.take() {
            let _ = demand.send(());
        }
        while self.piece.is_empty()
            && let Some(pieces) = &mut self.pieces
        {
            match pieces.blocking_recv().unwrap_or(Err(BodyFault::CutOff)) {
                Ok(Some(piece)) => self.piece = piece,
                Ok(None) => self.pieces = None,
                Err(fault) => return Err(io::Error::other(fault)),
            }
        }
        (&mut self.piece).reader().read(buffer)
    }
}
