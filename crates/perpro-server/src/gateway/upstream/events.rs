//! The data of server-sent events, in bounded memory.

use bytes::Bytes;

use crate::gateway::{fault::Fault, web::Response};

pub struct Events {
    response: Response,
    unread: Bytes,
    /// Whether the last line ended with a carriage return, so that a line feed belongs to it.
    after_return: bool,
    limit: usize,
}

impl Events {
    pub fn new(response: Response, limit: usize) -> Self {
        Self { response, unread: Bytes::new(), after_return: false, limit }
    }

    pub async fn next(&mut self) -> Result<Vec<u8>, Fault> {
        let mut data = Vec::new();
        loop {
            let line = self.line(self.limit.saturating_sub(data.len())).await?;
            match line.strip_prefix(b"data:") {
                Some(more) => data.extend(more.iter().chain(b"\n")),
                None if line.is_empty() && !data.is_empty() => return Ok(data),
                None => {}
            }
        }
    }

    /// Reads to the end of the stream, so that its connection can be used again.
    pub async fn finish(mut self) {
        while let Ok(Some(_)) = self.response.chunk().await {}
    }

    async fn line(&mut self, limit: usize) -> Result<Vec<u8>, Fault> {
        let mut line = Vec::new();
        loop {
            while self.unread.is_empty() {
                self.unread = self.response.chunk().await?.ok_or(Fault::Lost)?;
            }
            if std::mem::take(&mut self.after_return) && self.unread.starts_with(b"\n") {
                self.unread = self.unread.slice(1..);
            }
            let end = memchr::memchr2(b'\n', b'\r', &self.unread);
            line.extend_from_slice(&self.unread.split_to(end.unwrap_or(self.unread.len())));
            if line.len() > limit {
                return Err(Fault::TooLarge);
            }
            if end.is_some() {
                self.after_return = self.unread.split_to(1).starts_with(b"\r");
                return Ok(line);
            }
        }
    }
}
