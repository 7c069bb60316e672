//! Where a response's body ends: by length, by chunks or with the connection.

use bytes::{Buf, Bytes, BytesMut};
use http::{HeaderMap, HeaderName, HeaderValue};
use http_body::Frame;
use httparse::Status;

use super::{Fault, MAX_HEAD_BYTES, MAX_HEADERS, hop::is_hop_by_hop};

const BAD_CHUNK: Fault = Fault::Invalid("a malformed chunk");

/// What is expected next. Every body but one that lasts until the close ends as `Length(0)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Framing {
    Length(u64),
    UntilClose,
    ChunkSize,
    ChunkData(u64),
    ChunkEnd,
    Trailers,
}

impl Framing {
    pub const DONE: Self = Self::Length(0);

    /// Takes the next frame from `buffer`. With none, the body is done or more must be read.
    pub fn decode(&mut self, buffer: &mut BytesMut) -> Result<Option<Frame<Bytes>>, Fault> {
        while *self != Self::DONE && !buffer.is_empty() {
            match self {
                Self::UntilClose => return Ok(Some(Frame::data(buffer.split().freeze()))),
                Self::ChunkData(0) => *self = Self::ChunkEnd,
                Self::Length(left) | Self::ChunkData(left) => {
                    let taken = (*left).min(buffer.len() as u64);
                    *left -= taken;
                    return Ok(Some(Frame::data(buffer.split_to(taken as usize).freeze())));
                }
                Self::ChunkSize if !buffer[0].is_ascii_hexdigit() => return Err(BAD_CHUNK),
                Self::ChunkSize => {
                    let line = httparse::parse_chunk_size(buffer).map_err(|_| BAD_CHUNK)?;
                    let Status::Complete((used, size)) = line else { break };
                    buffer.advance(used);
                    *self = if size == 0 { Self::Trailers } else { Self::ChunkData(size) };
                }
                Self::ChunkEnd if buffer.len() < 2 => break,
                Self::ChunkEnd if buffer.starts_with(b"\r\n") => {
                    buffer.advance(2);
                    *self = Self::ChunkSize;
                }
                Self::ChunkEnd => return Err(BAD_CHUNK),
                Self::Trailers => {
                    let Some(trailers) = take_trailers(buffer)? else { break };
                    *self = Self::DONE;
                    return Ok((!trailers.is_empty()).then(|| Frame::trailers(trailers)));
                }
            }
        }
        if buffer.len() > MAX_HEAD_BYTES { Err(BAD_CHUNK) } else { Ok(None) }
    }
}

fn take_trailers(buffer: &mut BytesMut) -> Result<Option<HeaderMap>, Fault> {
    let mut fields = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let parsed = httparse::parse_headers(buffer, &mut fields).map_err(|_| BAD_CHUNK)?;
    let Status::Complete((used, fields)) = parsed else { return Ok(None) };
    let mut trailers = HeaderMap::new();
    for field in fields {
        let name = HeaderName::from_bytes(field.name.as_bytes()).map_err(|_| BAD_CHUNK)?;
        if !is_hop_by_hop(&name) {
            trailers.append(name, HeaderValue::from_bytes(field.value).map_err(|_| BAD_CHUNK)?);
        }
    }
    buffer.advance(used);
    Ok(Some(trailers))
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;

    /// The data and trailers of a whole chunked body that arrives `step` bytes at a time.
    fn decode_all(wire: &[u8], step: usize) -> Result<Option<(Vec<u8>, HeaderMap)>, Fault> {
        let (mut framing, mut buffer) = (Framing::ChunkSize, BytesMut::new());
        let (mut data, mut trailers) = (Vec::new(), HeaderMap::new());
        for piece in wire.chunks(step) {
            buffer.extend_from_slice(piece);
            while let Some(frame) = framing.decode(&mut buffer)? {
                data.extend(frame.data_ref().into_iter().flatten());
                trailers.extend(frame.into_trailers().unwrap_or_default());
            }
        }
        Ok((framing == Framing::DONE).then_some((data, trailers)))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn chunks_decode_the_same_however_they_arrive(
            chunks in vec(vec(any::<u8>(), 1..300), 0..6),
            extension in prop::sample::select(&["", ";name=value"]),
            step in 1..400_usize,
        ) {
            let mut wire = Vec::new();
            for chunk in &chunks {
                wire.extend(format!("{:X}{extension}\r\n", chunk.len()).bytes());
                wire.extend(chunk.iter().chain(b"\r\n"));
            }
            wire.extend(b"0\r\nChecksum: 7\r\nConnection: close\r\n\r\n");
            let (data, trailers) = decode_all(&wire, step).unwrap().unwrap();
            prop_assert_eq!(data, chunks.concat());
            prop_assert_eq!((trailers.len(), trailers["checksum"].as_bytes()), (1, &b"7"[..]));
            prop_assert!(decode_all(&wire[..wire.len() - 1], step).unwrap().is_none());
        }
    }

    #[test]
    fn malformed_chunks_are_faults() {
        let endless = format!("1;{}", "x".repeat(2 * MAX_HEAD_BYTES));
        for wire in ["\r\n\r\n", "g\r\n", "1\nx", "1\r\nxy\r\n", "1ffffffffffffffff\r\n", &endless]
        {
            assert!(decode_all(wire.as_bytes(), 4096).is_err(), "{wire:.20}");
        }
    }
}
