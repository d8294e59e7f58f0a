//! Mews asks for no compression, but some servers and their proxies compress anyway.

use std::io::Write;

use bytes::Bytes;
use flate2::write::MultiGzDecoder;
use http::HeaderMap;
use http::header::CONTENT_ENCODING;

use crate::{Error, ErrorCode};

/// It grows a thousandfold at most, so the limit on a message's size is checked in time.
const PIECE: usize = 1024;

pub(super) struct Gzip {
    decoder: MultiGzDecoder<Vec<u8>>,
    pub unread: Bytes,
}

impl Gzip {
    pub fn announced_in(headers: &HeaderMap) -> Option<Box<Self>> {
        let is_gzip = headers.get(CONTENT_ENCODING)?.as_bytes().eq_ignore_ascii_case(b"gzip");
        is_gzip.then(|| Box::new(Self { decoder: MultiGzDecoder::new(Vec::new()), unread: Bytes::new() }))
    }

    pub fn next_piece(&mut self) -> Result<Bytes, Error> {
        let piece = self.unread.split_to(self.unread.len().min(PIECE));
        match self.decoder.write_all(&piece).and_then(|()| self.decoder.flush()) {
            Ok(()) => Ok(std::mem::take(self.decoder.get_mut()).into()),
            Err(_) => Err(Error::new(ErrorCode::Protocol, "the server's response is damaged gzip").after_sending()),
        }
    }
}
