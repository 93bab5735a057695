//! The minimal HTTP/1 parsing that the proxy and the server's client need.

use std::io::{self, BufRead};

/// Reads the start line and the headers of a message, including the empty line after them.
pub(crate) fn read_head(reader: &mut impl BufRead) -> io::Result<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if reader.read_line(&mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(head)
}

/// Returns the value of the header `name` in `head`. The name's letter case is ignored.
pub(crate) fn get_header<'a>(head: &'a str, name: &str) -> Option<&'a str> {
    head.lines()
        .filter_map(|line| line.split_once(": "))
        .find(|(header_name, _)| header_name.eq_ignore_ascii_case(name))
        .map(|(_, value)| value)
}

pub(crate) fn get_content_length(head: &str) -> Option<u64> {
    get_header(head, "content-length")?.parse().ok()
}

/// Returns the status code of the response with `head`.
pub(crate) fn get_status_code(head: &str) -> u16 {
    head.split_whitespace().nth(1).unwrap().parse().unwrap()
}
