//! A proxy between the binary and the test server, which records requests and fails selected ones.

use std::io::{self, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;

use crate::http::{get_content_length, get_status_code, read_head};

/// A response that the proxy sends in place of the server's.
pub(crate) struct Response {
    pub(crate) status_code: u16,
    pub(crate) body: String,
}

impl Response {
    pub(crate) fn access_denied() -> Self {
        Self {
            status_code: 403,
            body: "<Error><Code>AccessDenied</Code></Error>".to_owned(),
        }
    }

    pub(crate) fn service_unavailable() -> Self {
        Self {
            status_code: 503,
            body: String::new(),
        }
    }
}

/// Receives the head of each request in lower case, and returns `None` to forward the request.
type Interceptor = Box<dyn FnMut(&str) -> Option<Response> + Send>;

/// An HTTP proxy on loopback that serves one request on each connection.
pub(crate) struct FaultProxy {
    pub(crate) port: u16,
    shared: Arc<SharedState>,
}

#[derive(Default)]
struct SharedState {
    interceptor: Mutex<Option<Interceptor>>,
    request_heads: Mutex<Vec<String>>,
    connection_count: Mutex<usize>,
    connection_closed: Condvar,
}

impl FaultProxy {
    /// Starts a proxy for the server at `server_port` on loopback.
    pub(crate) fn new(server_port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let shared = Arc::new(SharedState::default());
        let listener_state = shared.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let shared = listener_state.clone();
                *shared.connection_count.lock().unwrap() += 1;
                thread::spawn(move || {
                    // A client that is killed disconnects in the middle of a request.
                    let _ = serve_request(client, server_port, &shared);
                    *shared.connection_count.lock().unwrap() -= 1;
                    shared.connection_closed.notify_all();
                });
            }
        });
        Self { port, shared }
    }

    pub(crate) fn set_interceptor(
        &self,
        interceptor: impl FnMut(&str) -> Option<Response> + Send + 'static,
    ) {
        *self.shared.interceptor.lock().unwrap() = Some(Box::new(interceptor));
    }

    /// Returns the heads of the requests since the previous call, in lower case.
    pub(crate) fn take_request_heads(&self) -> Vec<String> {
        std::mem::take(&mut self.shared.request_heads.lock().unwrap())
    }

    /// Waits until the server has processed every request that a terminated client had sent.
    pub(crate) fn wait_until_idle(&self) {
        // Connections are accepted in order. Once the proxy has closed this one, it has counted
        // all earlier ones.
        let mut barrier = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        barrier.shutdown(Shutdown::Write).unwrap();
        barrier.read_to_end(&mut Vec::new()).unwrap();
        let mut connection_count = self.shared.connection_count.lock().unwrap();
        while *connection_count > 0 {
            connection_count = self
                .shared
                .connection_closed
                .wait(connection_count)
                .unwrap();
        }
    }
}

/// Reads one request from `client`, and answers it through the interceptor or the server.
fn serve_request(mut client: TcpStream, server_port: u16, shared: &SharedState) -> io::Result<()> {
    let mut reader = BufReader::new(&client);
    let head = read_head(&mut reader)?;
    let mut body = vec![0; get_content_length(&head).unwrap_or(0) as usize];
    reader.read_exact(&mut body)?;

    let lowercase_head = head.to_lowercase();
    let response = match &mut *shared.interceptor.lock().unwrap() {
        Some(interceptor) => interceptor(&lowercase_head),
        None => None,
    };
    shared.request_heads.lock().unwrap().push(lowercase_head);
    match response {
        Some(Response { status_code, body }) => write!(
            client,
            "HTTP/1.1 {status_code} X\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        ),
        None => forward_request(&head, &body, server_port, &mut client),
    }
}

/// Sends a request to the server, and copies its response to `client` with `Connection: close`.
fn forward_request(
    head: &str,
    body: &[u8],
    server_port: u16,
    client: &mut TcpStream,
) -> io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", server_port))?;
    // An HTTP/1.0 response is never chunked: it has a length, or ends with the connection.
    server.write_all(&[head.replacen("HTTP/1.1", "HTTP/1.0", 1).as_bytes(), body].concat())?;
    let mut reader = BufReader::new(server);
    let response_head = read_head(&mut reader)?;
    let lines: String = response_head
        .trim_end()
        .lines()
        .filter(|line| !line.starts_with("Connection:"))
        .flat_map(|line| [line, "\r\n"])
        .collect();
    client.write_all(format!("{lines}Connection: close\r\n\r\n").as_bytes())?;
    let has_body = !head.starts_with("HEAD") && get_status_code(&response_head) != 204;
    if has_body {
        let body_length = get_content_length(&response_head).unwrap_or(u64::MAX);
        io::copy(&mut reader.take(body_length), client)?;
    }
    Ok(())
}
