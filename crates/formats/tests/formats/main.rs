//! Tests of reading, writing and verifying each format through the public API.

mod all_formats;
mod csv;
mod ipc;
mod json_array;
mod json_decode;
mod json_encode;
mod json_infer;
mod size_limits;
mod stream_compression;
mod support;
mod verify;
