//! Serves a board at `/metrics`, and nothing else. A client gets a thread and a few seconds, so a
//! slow one holds up no one.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use super::Board;

/// A further client takes the place of the oldest.
const MOST_CLIENTS: usize = 32;
const PATIENCE: Duration = Duration::from_secs(10);
const MOST_REQUEST_BYTES: usize = 16 << 10;
const MOST_HEADERS: usize = 100;

/// Answers on a thread of its own, for as long as the process lives.
pub fn serve(listener: TcpListener, board: Board) -> io::Result<()> {
    let accept = move || {
        let mut clients: VecDeque<Weak<TcpStream>> = VecDeque::new();
        for client in listener.incoming() {
            // As when no descriptor is left.
            let Ok(client) = client.map(Arc::new) else {
                thread::sleep(Duration::from_millis(100));
                continue;
            };
            clients.retain(|client| client.strong_count() > 0);
            if clients.len() >= MOST_CLIENTS {
                let oldest = clients.pop_front().and_then(|oldest| oldest.upgrade());
                oldest.inspect(|oldest| _ = oldest.shutdown(Shutdown::Both));
            }
            clients.push_back(Arc::downgrade(&client));
            let board = board.clone();
            let _ = thread::Builder::new().spawn(move || answer(&client, &board));
        }
    };
    thread::Builder::new().name("metrics".into()).spawn(accept).map(drop)
}

fn answer(mut client: &TcpStream, board: &Board) -> io::Result<()> {
    let request = read_request(client)?;
    let request = request.as_ref().map(|(method, path)| (&**method, path.split('?').next()));
    let (status, body) = match request {
        Some(("GET" | "HEAD", Some("/metrics"))) => ("200 OK", board.text()),
        Some(("GET" | "HEAD", _)) => ("404 Not Found", "The metrics are at /metrics\n".into()),
        Some(_) => ("405 Method Not Allowed", String::new()),
        None => ("400 Bad Request", String::new()),
    };
    let mut response = format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n\
         X-Content-Type-Options: nosniff\r\nAllow: GET, HEAD\r\nContent-Length: {}\r\n\
         Connection: close\r\n\r\n",
        body.len()
    );
    if !matches!(request, Some(("HEAD", _))) {
        response += &body;
    }
    client.set_write_timeout(Some(PATIENCE))?;
    client.write_all(response.as_bytes())
}

/// Its method and path; `None` if it is no HTTP request, or too long for one of ours.
fn read_request(mut client: &TcpStream) -> io::Result<Option<(String, String)>> {
    let (mut bytes, mut length, deadline) =
        (vec![0; MOST_REQUEST_BYTES], 0, Instant::now() + PATIENCE);
    loop {
        // A timeout of zero is an error, which ends the client.
        client.set_read_timeout(Some(deadline.saturating_duration_since(Instant::now())))?;
        let count = client.read(&mut bytes[length..])?;
        length += count;
        let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        match request.parse(&bytes[..length]) {
            Ok(httparse::Status::Complete(_)) => {
                return Ok(request.method.map(String::from).zip(request.path.map(String::from)));
            }
            Ok(httparse::Status::Partial) if count > 0 => {}
            _ => return Ok(None),
        }
    }
}
