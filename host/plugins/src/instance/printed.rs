//! What a component prints. JavaScript and Python report an uncaught error nowhere else.

use std::sync::Arc;

use bytes::Bytes;
use tokio::io::AsyncWrite;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamResult};

use crate::bindings::mews::plugin::host::Level;
use crate::instance::Shared;

/// A longer line is left out, since cutting it could leave half of a secret.
const MAX_LINE_BYTES: usize = 16 << 10;

/// Standard output or error, logged line by line at the debug level.
#[derive(Clone)]
pub struct Printed {
    shared: Arc<Shared>,
    /// A runtime may open the stream anew for each piece of a line.
    line: Arc<parking_lot::Mutex<Vec<u8>>>,
}

impl Printed {
    pub fn new(shared: &Arc<Shared>) -> Self {
        Self { shared: shared.clone(), line: Arc::default() }
    }
}

impl IsTerminal for Printed {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Printed {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    /// Only WASI 0.3 writes this way, and that is not linked.
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(tokio::io::empty())
    }
}

impl OutputStream for Printed {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let mut line = self.line.lock();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let room = MAX_LINE_BYTES - line.len();
            line.extend(piece.iter().take(room));
            if piece.ends_with(b"\n") {
                let text = line.strip_suffix(b"\n").map_or("(a very long line)".into(), String::from_utf8_lossy);
                self.shared.log(Level::Debug, text.into_owned());
                line.clear();
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(MAX_LINE_BYTES)
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Printed {
    async fn ready(&mut self) {}
}
