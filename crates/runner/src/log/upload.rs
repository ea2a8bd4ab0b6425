//! Uploading the log to the gateway.

use std::rc::Rc;

use nigari_util::{digest, gzip};
use tokio::sync::Mutex;

use super::Log;
use crate::{
    gateway::Gateway,
    upload_interval::{self, Size},
};

pub struct LogUploader {
    log: Rc<Log>,
    gateway: Rc<Gateway>,
    /// A preview may write nothing but its report, so the report carries the log.
    is_preview: bool,
    /// The digest of the log that the gateway has. It is locked during an upload, so that an older log cannot replace
    /// a newer log.
    uploaded_digest: Mutex<String>,
}

impl LogUploader {
    pub fn new(log: Rc<Log>, gateway: Rc<Gateway>, is_preview: bool) -> Self {
        Self { log, gateway, is_preview, uploaded_digest: Mutex::default() }
    }

    /// Runs until it is dropped.
    pub async fn upload_as_it_grows(&self) {
        let (mut uploaded, mut size) = (0, Size::default());
        loop {
            tokio::time::sleep(upload_interval::LOG.after(std::mem::take(&mut size))).await;
            let lines = self.log.line_count();
            if std::mem::replace(&mut uploaded, lines) != lines {
                size = self.upload().await;
            }
        }
    }

    /// Uploads the log if its text has changed, and returns the size of what was sent. The text can change without a
    /// new line, when a value in it turns out to be a secret.
    pub async fn upload(&self) -> Size {
        if self.is_preview {
            return Size::default();
        }
        let mut uploaded = self.uploaded_digest.lock().await;
        let text = self.log.text();
        let digest = digest::sha256(&text);
        if *uploaded == digest {
            return Size::default();
        }
        let packed = gzip::pack(text.as_bytes());
        let size = Size { plain: text.len(), packed: packed.len() };
        if let Err(problem) = self.gateway.put_log(packed.into(), &uploaded).await {
            eprintln!("The log was not stored: {problem}");
        }
        *uploaded = digest;
        size
    }

    /// The log, if the report has to carry it.
    pub fn text_for_report(&self) -> Option<String> {
        self.is_preview.then(|| self.log.text())
    }
}
