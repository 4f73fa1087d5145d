//! Finds private keys by their markers.

use std::sync::LazyLock;

use memchr::memmem;

use super::tokens::looks_random;
use super::{Secret, first, last, run};

/// Adds the PEM, OpenSSH and PGP private keys in `bytes` to `found`: also one that is cut off, numbered or quoted.
pub fn find(bytes: &[u8], found: &mut Vec<Secret>) {
    static MARK: LazyLock<memmem::Finder> = LazyLock::new(|| memmem::Finder::new("PRIVATE KEY"));
    let mut done = 0;
    for at in MARK.find_iter(bytes) {
        let before = last(&bytes[done.min(at)..at], 24);
        let Some(begin) = memmem::rfind(before, b"-----BEGIN ") else { continue };
        let Some(header_end) = end_of_marker(bytes, at) else { continue };
        let Some(body_end) = end_of_base64(bytes, header_end) else { continue };
        let footer = memmem::find(first(&bytes[body_end..], 100), b"-----END ");
        done = footer.and_then(|offset| end_of_marker(bytes, body_end + offset + 5)).unwrap_or(body_end);
        found.push(Secret { span: at - before.len() + begin..done, kind: "private-key" });
    }
}

fn end_of_marker(bytes: &[u8], from: usize) -> Option<usize> {
    Some(from + memmem::find(first(&bytes[from..], 40), b"-----")? + 5)
}

/// The end of the base64 lines that start near `from`. Short gaps, such as line numbers, may separate them.
fn end_of_base64(bytes: &[u8], from: usize) -> Option<usize> {
    const GAP: usize = 40;
    const GAP_WITH_HEADERS: usize = 200;
    let has_headers = ["Proc-Type:", "Version:", "Comment:"]
        .iter()
        .any(|header| memmem::find(first(&bytes[from..], GAP), header.as_bytes()).is_some());
    let (mut at, mut end, mut limit) = (from, None, from + if has_headers { GAP_WITH_HEADERS } else { GAP });
    while at < limit.min(bytes.len()) && !bytes[at..].starts_with(b"-----") {
        let line =
            first(&bytes[at..], run(&bytes[at..], |byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte)));
        at += line.len().max(1);
        if line.len() >= 40 || (line.len() >= 16 && (looks_random(line) || line.starts_with(b"MII"))) {
            (end, limit) = (Some(at), limit.max(at + GAP));
        }
    }
    end
}
