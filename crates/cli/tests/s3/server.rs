//! A SeaweedFS server on loopback, which runs for as long as any test uses it.

use std::collections::BTreeMap;
use std::io::{self, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};
use std::{env, fs};

use object_store::aws::AmazonS3Builder;
use object_store::{ObjectStore, PutOptions};
use serde_json::{Deserializer, Value, json};
use tempfile::TempDir;

use crate::http::{get_content_length, get_status_code, read_head};
use crate::support::{Files, mask_stamp};

pub(crate) const BUCKET: &str = "lake";
pub(crate) const ACCESS_KEY_ID: &str = "test-key-id";
pub(crate) const SECRET_ACCESS_KEY: &str = "test-secret-key";

const STARTUP_TIMEOUT: Duration = Duration::from_secs(120);
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(60);

/// The flags of `weed server` that set a port.
const PORT_FLAGS: [&str; 8] = [
    "s3.port",
    "filer.port",
    "master.port",
    "volume.port",
    "s3.port.grpc",
    "filer.port.grpc",
    "master.port.grpc",
    "volume.port.grpc",
];

const SERVER_ARGUMENTS: &str = "-logtostderr=true server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 \
    -master.telemetry=false -master.peers=none -master.volumeSizeLimitMB=1024 \
    -volume.max=100 -volume.minFreeSpace=0 -filer -filer.localSocket=filer.sock \
    -s3 -s3.config=s3.json -s3.localSocket=s3.sock -s3.port.iceberg=0";

/// An S3 server with the one bucket [`BUCKET`]. The tests access its objects through the filer's
/// HTTP API, independently of nestwright.
pub(crate) struct S3Server {
    process: Child,
    ports_by_flag: BTreeMap<&'static str, u16>,
    directory: TempDir,
}

impl S3Server {
    /// Returns the running server, or starts one. If `weed` is not installed, it prints a notice
    /// and returns `None`, except in CI, where it panics.
    pub(crate) fn get_or_start() -> Option<Arc<Self>> {
        static RUNNING_SERVER: Mutex<Weak<S3Server>> = Mutex::new(Weak::new());

        let Some(executable) = env::split_paths(&env::var_os("PATH").unwrap_or_default())
            .map(|directory| directory.join("weed"))
            .find(|path| path.is_file())
        else {
            assert!(
                env::var("CI").as_deref() != Ok("true"),
                "CI may not skip the S3 tests: put weed on PATH"
            );
            // The test harness captures `eprintln!`, but not this.
            io::stderr()
                .write_all(b"SKIPPED an S3 test: weed (SeaweedFS) is not on PATH\n")
                .unwrap();
            return None;
        };
        let mut running_server = RUNNING_SERVER
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let server = running_server
            .upgrade()
            .unwrap_or_else(|| Arc::new(Self::start_process(&executable)));
        *running_server = Arc::downgrade(&server);
        Some(server)
    }

    fn start_process(executable: &Path) -> Self {
        let directory = TempDir::new().unwrap();
        let identity = json!({
            "name": "test",
            "credentials": [{"accessKey": ACCESS_KEY_ID, "secretKey": SECRET_ACCESS_KEY}],
            "actions": ["Admin"],
        });
        let config = json!({"identities": [identity]});
        fs::write(directory.path().join("s3.json"), config.to_string()).unwrap();
        // All listeners are open at once, so the ports are distinct.
        let ports = PORT_FLAGS
            .map(|_| TcpListener::bind("127.0.0.1:0").unwrap())
            .map(|listener| listener.local_addr().unwrap().port());
        let ports_by_flag = BTreeMap::from_iter(PORT_FLAGS.into_iter().zip(ports));
        let port_arguments = ports_by_flag
            .iter()
            .map(|(flag, port)| format!("-{flag}={port}"));
        let process = Command::new(executable)
            .env_clear()
            .current_dir(&directory)
            .args(SERVER_ARGUMENTS.split_whitespace())
            .args(port_arguments)
            .stdout(Stdio::null())
            .stderr(fs::File::create(directory.path().join("log")).unwrap())
            .spawn()
            .unwrap();
        let server = Self {
            process,
            ports_by_flag,
            directory,
        };
        server.wait_until_listening();
        server.send_filer_request("POST", "", b"").unwrap();
        // Otherwise the server creates volumes during its first write, and delays other writes.
        for collection in ["", BUCKET] {
            let request_line = format!("POST /vol/grow?count=2&collection={collection}");
            send_request(server.ports_by_flag["master.port"], &request_line, b"").unwrap();
        }
        server
    }

    fn wait_until_listening(&self) {
        let deadline = Instant::now() + STARTUP_TIMEOUT;
        while TcpStream::connect(("127.0.0.1", self.s3_port())).is_err() {
            if Instant::now() > deadline {
                let log = fs::read_to_string(self.directory.path().join("log")).unwrap();
                panic!("weed did not start within {STARTUP_TIMEOUT:?}:\n{log}");
            }
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    pub(crate) fn s3_port(&self) -> u16 {
        self.ports_by_flag["s3.port"]
    }

    /// Returns the body of the filer's response, or `None` if `key` does not exist.
    fn send_filer_request(&self, method: &str, key: &str, body: &[u8]) -> Option<Vec<u8>> {
        let encoded_key = key.replace('%', "%25").replace(' ', "%20");
        let request_line = format!("{method} /buckets/{BUCKET}/{encoded_key}");
        send_request(self.ports_by_flag["filer.port"], &request_line, body)
    }

    pub(crate) fn put_object(&self, key: &str, contents: &[u8]) {
        self.send_filer_request("PUT", key, contents).unwrap();
    }

    /// Writes an object through the S3 API, with the attributes and tags in `options`.
    pub(crate) fn put_with_options(&self, key: &str, contents: &[u8], options: PutOptions) {
        let client = AmazonS3Builder::new()
            .with_endpoint(format!("http://127.0.0.1:{}", self.s3_port()))
            .with_allow_http(true)
            .with_bucket_name(BUCKET)
            .with_access_key_id(ACCESS_KEY_ID)
            .with_secret_access_key(SECRET_ACCESS_KEY)
            .build()
            .unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap();
        runtime
            .block_on(client.put_opts(&key.into(), contents.to_vec().into(), options))
            .unwrap();
    }

    /// Returns the content type, user metadata, storage class and tags of the object `key`.
    pub(crate) fn get_properties(&self, key: &str) -> BTreeMap<String, Value> {
        const PREFIXES: [&str; 3] = ["x-amz-meta-", "x-amz-tagging-", "x-amz-storage-class"];

        let response = self.send_filer_request("GET", &format!("{key}?metadata=true"), b"");
        let entry: Value = serde_json::from_slice(&response.unwrap()).unwrap();
        let mut properties = BTreeMap::from([("content-type".to_owned(), entry["Mime"].clone())]);
        for (name, value) in entry["Extended"].as_object().unwrap() {
            let name = name.to_lowercase();
            if PREFIXES.iter().any(|prefix| name.starts_with(prefix)) {
                properties.insert(name, value.clone());
            }
        }
        properties
    }

    /// Reads all objects below `prefix`, which ends with a slash, with their stamps masked.
    pub(crate) fn read_files(&self, prefix: &str) -> Files {
        /// Go's `fs.ModeDir`.
        const DIRECTORY_MODE: u64 = 1 << 31;

        let mut files = Files::new();
        let Some(response) = self.send_filer_request("GET", &format!("{prefix}?limit=1000"), b"")
        else {
            return files;
        };
        let listing: Value = serde_json::from_slice(&response).unwrap();
        for entry in listing["Entries"].as_array().into_iter().flatten() {
            let full_path = entry["FullPath"].as_str().unwrap();
            let (_, name) = full_path.rsplit_once('/').unwrap();
            let key = format!("{prefix}{name}");
            if entry["Mode"].as_u64().unwrap() & DIRECTORY_MODE != 0 {
                for (relative_path, contents) in self.read_files(&format!("{key}/")) {
                    files.insert(format!("{name}/{relative_path}"), contents);
                }
            } else if let Some(contents) = self.send_filer_request("GET", &key, b"") {
                files.insert(name.to_owned(), mask_stamp(contents));
            }
        }
        files
    }
}

impl Drop for S3Server {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
        // No flag moves these sockets into the server's directory.
        for (flag, port) in &self.ports_by_flag {
            if let Some(service) = flag.strip_suffix(".port.grpc") {
                let _ = fs::remove_file(format!("/tmp/seaweedfs-{service}-grpc-{port}.sock"));
            }
        }
    }
}

/// Sends a request to `port` on loopback. Returns the response's body, or `None` for status 404.
fn send_request(port: u16, request_line: &str, body: &[u8]) -> Option<Vec<u8>> {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    stream.set_read_timeout(Some(RESPONSE_TIMEOUT)).unwrap();
    let head = format!(
        "{request_line} HTTP/1.0\r\nAccept: application/json\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    stream.write_all(&[head.as_bytes(), body].concat()).unwrap();

    let mut reader = BufReader::new(stream);
    let response_head = read_head(&mut reader).unwrap();
    let mut response_body = Vec::new();
    if let Some(length) = get_content_length(&response_head) {
        reader.take(length).read_to_end(&mut response_body).unwrap();
    } else {
        // The server may keep the connection open. A body without a length is one JSON value.
        let mut values = Deserializer::from_reader(reader).into_iter::<Value>();
        response_body = values.next()?.unwrap().to_string().into();
    }
    match get_status_code(&response_head) {
        200..300 => Some(response_body),
        404 => None,
        _ => panic!("{response_head}{}", String::from_utf8_lossy(&response_body)),
    }
}
