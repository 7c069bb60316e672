//! A request's body, on its way to a machine.

use std::{
    pin::Pin,
    task::{Context, Poll, ready},
};

use bytes::{Buf, Bytes};
use http::{HeaderMap, Version};
use http_body::{Body, Frame};
use http_body_util::BodyExt;
use hyper::body::Incoming;

use super::{
    Fault,
    link::{Writer, send},
    request::{Head, passes},
};

pub(crate) struct Upload {
    pub body: Incoming,
    /// As announced to the machine. Without one, the body goes in chunks.
    pub length: Option<u64>,
    pub version: Version,
}

impl Upload {
    /// Gives the writer back, unless the machine stopped reading; it may still have answered.
    /// A body that the caller broke off is never made to look whole.
    pub(super) async fn send(mut self, mut writer: Writer) -> Result<Option<Writer>, Fault> {
        let mut trailers = HeaderMap::new();
        while let Some(frame) = self.body.frame().await {
            let data = match frame.map_err(|_| Fault::CallerBody)?.into_data() {
                Ok(data) if data.is_empty() => continue,
                Ok(data) => data,
                Err(frame) => {
                    trailers = frame.into_trailers().unwrap_or_default();
                    continue;
                }
            };
            let written = if let Some(left) = &mut self.length {
                *left = left.checked_sub(data.len() as u64).ok_or(Fault::CallerBody)?;
                send(&mut writer, data).await
            } else {
                let size = format!("{:x}\r\n", data.len());
                send(&mut writer, size.as_bytes().chain(data).chain(&b"\r\n"[..])).await
            };
            if written.is_err() {
                return Ok(None);
            }
        }

        match self.length {
            Some(0) => Ok(Some(writer)),
            Some(_) => Err(Fault::CallerBody),
            // hyper reports some resets of an HTTP/2 stream as the end of its body.
            None if self.version == Version::HTTP_2 && !self.body.is_end_stream() => {
                Err(Fault::CallerBody)
            }
            None => Ok(send(&mut writer, &last_chunk(&trailers)[..]).await.ok().map(|()| writer)),
        }
    }
}

/// For a machine that is spoken to in HTTP/2.
impl Body for Upload {
    type Data = Bytes;
    type Error = Fault;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Fault>>> {
        Poll::Ready(match ready!(Pin::new(&mut self.body).poll_frame(cx)) {
            None if self.body.is_end_stream() => None,
            None | Some(Err(_)) => Some(Err(Fault::CallerBody)),
            Some(Ok(mut frame)) => {
                if let Some(trailers) = frame.trailers_mut() {
                    let passing = trailers.iter().filter(|(name, _)| passes(name));
                    *trailers =
                        passing.map(|(name, value)| (name.clone(), value.clone())).collect();
                }
                Some(Ok(frame))
            }
        })
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }
}

fn last_chunk(trailers: &HeaderMap) -> Vec<u8> {
    let mut end = Head(b"0\r\n".to_vec());
    for (name, value) in trailers.iter().filter(|(name, _)| passes(name)) {
        end.field(name, value.as_bytes());
    }
    end.text(&["\r\n"]);
    end.0
}
