//! Standard input and output, each on a thread of its own, so that a blocked read never holds up the exit.

use std::{
    io::{ErrorKind, Read, Write},
    thread,
};

use bytes::BytesMut;
use mews_wire::framing::{Frame, Lines};
use tokio::sync::{mpsc, oneshot};

/// Well above the default limit of Mews, which has the last word.
pub const MAX_LINE_BYTES: usize = 256 << 20;

const QUEUED_LINES: usize = 16;

pub fn read_lines(mut input: impl Read + Send + 'static) -> mpsc::Receiver<Frame> {
    let (sender, receiver) = mpsc::channel(QUEUED_LINES);
    thread::spawn(move || {
        let (mut lines, mut buffer, mut chunk) = (Lines::new(MAX_LINE_BYTES), BytesMut::new(), vec![0; 64 << 10]);
        loop {
            let length = match input.read(&mut chunk) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                other => other.unwrap_or(0),
            };
            // The last line may lack its line feed.
            buffer.extend_from_slice(if length == 0 { b"\n" } else { &chunk[..length] });
            let is_wanted =
                std::iter::from_fn(|| lines.next(&mut buffer)).all(|line| sender.blocking_send(line).is_ok());
            if length == 0 || !is_wanted {
                return;
            }
        }
    });
    receiver
}

/// Gives a queue of whole lines, which closes when a write fails, and a signal that all of them are written.
pub fn write_lines(mut output: impl Write + Send + 'static) -> (mpsc::Sender<String>, oneshot::Receiver<()>) {
    let (sender, mut receiver) = mpsc::channel::<String>(QUEUED_LINES);
    let (done, written) = oneshot::channel();
    thread::spawn(move || {
        while let Some(line) = receiver.blocking_recv() {
            if output.write_all(line.as_bytes()).and_then(|()| output.flush()).is_err() {
                break;
            }
        }
        let _ = done.send(());
    });
    (sender, written)
}

/// Unlike `eprintln!`, this survives a client that closed standard error.
pub fn warn(message: &str) {
    let _ = writeln!(std::io::stderr(), "mews stdio: {message}");
}
