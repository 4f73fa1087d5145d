//! Finds base64 that decodes to a secret, or to a private key without its PEM markers.

use std::ops::Range;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

use super::lines::{Line, ends_line};
use super::names::is_camel_case;
use super::tokens::looks_random;
use super::{Secret, first, in_bytes, run};

/// Base64 in base64 is common: a Docker login in a Kubernetes Secret.
const MAX_DEPTH: usize = 2;
/// This much is decoded to tell text from a name, a hash or an image.
const PROBE_BYTES: usize = 16;
/// Tools wrap at 60, 64 or 76, and a terminal anywhere.
const SHORTEST_LINE: usize = 40;
const LENIENT: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'-' | b'_')
}

/// Adds the base64 at `start` if it holds a secret, and returns how far it has read.
pub fn find(text: &[u8], start: usize, depth: usize, found: &mut Vec<Secret>) -> usize {
    // Every fourth digit holds the high bit of a byte, which no text has. This spares decoding most names and paths.
    let is_ascii = |digit: &u8| matches!(digit, b'A'..=b'Z' | b'a'..=b'f');
    if !text[start..].starts_with(b"M") && !first(&text[start..], PROBE_BYTES).iter().step_by(4).all(is_ascii) {
        return start;
    }
    let mut head = [0; PROBE_BYTES];
    let Ok(length) = LENIENT.decode_slice(first(&text[start..], PROBE_BYTES), &mut head) else { return start };
    let is_key = is_private_key(&head[..length]);
    let is_text = head[..length].iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
    if !(is_key || is_text) || depth >= MAX_DEPTH {
        return start;
    }
    let (span, mut digits) = joined(text, start);
    let kind = if is_key && digits.len() >= 60 {
        Some("private-key")
    } else {
        digits.truncate(digits.len() - usize::from(digits.len() % 4 == 1));
        LENIENT.decode(digits).ok().and_then(|decoded| {
            let kind = in_bytes(&decoded, depth + 1).first().map(|secret| secret.kind);
            kind.or(is_credential(decoded.trim_ascii_end()).then_some("secret"))
        })
    };
    let end = span.end;
    found.extend(kind.map(|kind| Secret { span, kind }));
    end
}

/// Whether `head` starts a key of OpenSSH, or a DER sequence with the version of PKCS #1, #8 or #12, or of SEC 1.
fn is_private_key(head: &[u8]) -> bool {
    let body = match head {
        [0x30, 0x82, _, _, body @ ..] | [0x30, 0x81, _, body @ ..] | [0x30, _, body @ ..] => body,
        _ => return head.starts_with(b"openssh-key-"),
    };
    matches!(body, [2, 1, 0, 2 | 0x30, ..] | [2, 1, 1, 4, ..] | [2, 1, 3, 0x30, ..])
}

/// Whether `decoded` is only a generated password, or `user:password`.
fn is_credential(decoded: &[u8]) -> bool {
    let user = run(decoded, |byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"._-@".contains(&byte));
    let is_login = decoded.first().is_some_and(u8::is_ascii_lowercase) && decoded.get(user) == Some(&b':');
    let password = if is_login { &decoded[user + 1..] } else { decoded };
    // The ids and cursors of GraphQL have colons too.
    let is_word = password.iter().all(|byte| byte.is_ascii_graphic() && !b":\"{/".contains(byte));
    is_word && (8..=128).contains(&password.len()) && looks_random(password) && (is_login || is_camel_case(password))
}

/// The base64 at `start` with the lines that it is wrapped onto, and its digits.
fn joined(text: &[u8], start: usize) -> (Range<usize>, Vec<u8>) {
    let (mut at, mut digits, mut width) = (start, Vec::new(), 0);
    loop {
        let line = first(&text[at..], run(&text[at..], is_base64));
        digits.extend(line.iter().map(|&byte| match byte {
            b'-' => b'+',
            b'_' => b'/',
            _ => byte,
        }));
        let padding = run(first(&text[at + line.len()..], 2), |byte| byte == b'=');
        let end = at + line.len() + padding;
        let is_full = padding == 0 && line.len() >= SHORTEST_LINE.max(width) && ends_line(text, end);
        width = if at == start { 0 } else { line.len() };
        let next = is_full.then(|| Line::from(text, end).next(text)).flatten().and_then(|next| {
            // A plus is a digit here, unless it marks each line of a diff.
            let signs = super::run_back(&text[next.start..next.content], |byte| byte == b'+');
            let is_diff = text[..start].ends_with(b"+") && signs > 0;
            let from = next.content - signs + usize::from(is_diff);
            let length = run(&text[from..next.end], is_base64);
            let rest = &text[from + length..next.end];
            let is_word =
                length < SHORTEST_LINE && !(digits.len() + length).is_multiple_of(4) && !rest.starts_with(b"=");
            let is_alone = rest.iter().all(|byte| b"=\"',".contains(byte)) || length >= SHORTEST_LINE;
            (length > 0 && is_alone && !is_word && !text[from..].starts_with(b"--")).then_some(from)
        });
        match next {
            Some(from) => at = from,
            None => return (start..end, digits),
        }
    }
}
