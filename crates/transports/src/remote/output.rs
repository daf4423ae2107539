//! Sends a job's documents as remote files.

use super::{RemoteError, RemoteStore, Upload};
use crate::transport::{OutgoingDocument, Receipt, SendError, Sent, Transport};

pub struct RemoteTransport {
    pub store: Box<dyn RemoteStore>,
    /// The documents' names count from this folder.
    pub folder: String,
    pub replaces: bool,
}

impl Transport for RemoteTransport {
    fn send(&mut self, mut document: OutgoingDocument<'_>, _now: u64) -> Result<Sent, SendError> {
        let OutgoingDocument { name, key, media_type, progress, .. } = document;
        if name.is_empty() {
            let cause = "the delivery was made for another kind of output, and has no file name";
            return Err(RemoteError::Refused(cause.into()).into());
        }
        let size = document.body.metadata().map_err(RemoteError::Local)?.len();
        let path = format!("{}{name}", self.folder);
        let upload = Upload { path: &path, key, replaces: self.replaces, media_type, progress };
        self.store.upload(&upload, &mut document.body)?;
        Ok(Sent::Taken(Receipt::from(format!("{path}, {size} bytes"))))
    }

    fn check(&mut self) -> Result<String, SendError> {
        match self.store.list(&self.folder) {
            Ok(_) => Ok("logged in, and the folder can be listed".into()),
            Err(RemoteError::NotFound(_)) => Ok("logged in; the folder will be made".into()),
            Err(RemoteError::Refused(cause)) => Ok(format!("logged in, but {cause}")),
            Err(error) => Err(error.into()),
        }
    }
}
