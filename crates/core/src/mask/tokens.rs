//! Finds secrets by format: providers' keys by their documented prefixes, JWTs and private keys.

use std::sync::LazyLock;

use memchr::memmem;

use super::{Secret, first, last, run, run_back};

/// No token is shorter, so the scanner can step over most of a text.
const SHORTEST: usize = 20;
/// A key that ends in an ellipsis, as in a title, is masked from this many bytes after its prefix.
const SHORTEST_CUT: usize = 6;

/// The bytes that a token can hold after its prefix.
#[derive(Clone, Copy)]
enum Body {
    Capitals,
    Alphanumeric,
    /// Also `-` and `_`.
    Dashed,
    /// Also `.` between its parts.
    Dotted,
}
use Body::*;

/// Each format's kind, prefixes, body and minimum body length. The first that matches wins.
#[rustfmt::skip]
const FORMATS: &[(&str, &[&str], Body, usize)] = &[
    ("anthropic-key", &["sk-ant-"], Dashed, 20),
    ("openrouter-key", &["sk-or-"], Dashed, 20),
    ("openai-key", &["sk-proj-", "sk-svcacct-", "sk-admin-"], Dashed, 20),
    ("api-key", &["sk-"], Dashed, 20),
    ("google-key", &["AIza"], Dashed, 30),
    ("google-token", &["ya29.", "GOCSPX-"], Dotted, 20),
    ("xai-key", &["xai-"], Alphanumeric, 30),
    ("groq-key", &["gsk_"], Alphanumeric, 30),
    ("perplexity-key", &["pplx-"], Alphanumeric, 30),
    ("nvidia-key", &["nvapi-"], Dashed, 30),
    ("tavily-key", &["tvly-"], Dashed, 20),
    ("replicate-token", &["r8_"], Alphanumeric, 30),
    ("huggingface-token", &["hf_"], Alphanumeric, 30),
    ("github-token", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"], Dashed, 20),
    ("gitlab-token", &["glpat-", "gldt-", "glrt-", "glptt-", "gloas-"], Dotted, 20),
    ("aws-key", &["AKIA", "ASIA", "ABIA", "ACCA"], Capitals, 16),
    ("slack-token", &["xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xoxe-", "xoxc-", "xapp-"], Dashed, 15),
    ("stripe-key", &["sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_"], Alphanumeric, 16),
    ("sendgrid-key", &["SG."], Dotted, 50),
    ("npm-token", &["npm_"], Alphanumeric, 30),
    ("pypi-token", &["pypi-Ag"], Dashed, 40),
    ("docker-token", &["dckr_pat_", "dckr_oat_"], Dashed, 20),
    ("digitalocean-token", &["dop_v1_", "doo_v1_", "dor_v1_"], Alphanumeric, 40),
    ("shopify-token", &["shpat_", "shpss_", "shpca_", "shppa_"], Alphanumeric, 30),
    ("supabase-key", &["sbp_", "sb_secret_"], Dashed, 30),
    ("linear-key", &["lin_api_"], Alphanumeric, 30),
    ("notion-token", &["ntn_"], Alphanumeric, 40),
    ("atlassian-token", &["ATATT"], Dashed, 40),
    ("vault-token", &["hvs.", "hvb."], Dashed, 24),
    ("grafana-token", &["glsa_", "glc_"], Dashed, 30),
    ("sentry-token", &["sntrys_", "sntryu_"], Dashed, 40),
    ("tailscale-key", &["tskey-"], Dashed, 30),
    ("age-key", &["AGE-SECRET-KEY-"], Capitals, 50),
];

/// Addresses whose path is the secret.
const WEBHOOKS: [&str; 3] = ["hooks.slack.com/services/", "discord.com/api/webhooks/", "discordapp.com/api/webhooks/"];
const JWT_START: &str = "eyJ";

/// The first two bytes of every prefix: for each first byte, a bit set of second bytes.
static PREFIX_PAIRS: LazyLock<[u128; 128]> = LazyLock::new(|| {
    let mut pairs = [0; 128];
    let prefixes = FORMATS.iter().flat_map(|format| format.1).chain(&WEBHOOKS).chain([&JWT_START]);
    prefixes.map(|prefix| prefix.as_bytes()).for_each(|prefix| pairs[prefix[0] as usize] |= 1 << prefix[1]);
    pairs
});

/// The bytes that can be in a token. A table, since nearly every byte is tested.
const IN_WORD: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0u8);
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.' | b'/');
        byte += 1;
    }
    table
};

fn is_in_word(byte: u8) -> bool {
    IN_WORD[byte as usize]
}

impl Body {
    fn length(self, bytes: &[u8]) -> usize {
        let length = run(bytes, |byte| match self {
            Capitals => byte.is_ascii_uppercase() || byte.is_ascii_digit(),
            Alphanumeric => byte.is_ascii_alphanumeric(),
            Dashed => byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_',
            Dotted => is_in_word(byte) && byte != b'/',
        });
        length - run_back(&bytes[..length], |byte| byte == b'.')
    }
}

pub fn find(text: &str, found: &mut Vec<Secret>) {
    let (bytes, mut start) = (text.as_bytes(), 0);
    while let Some(window) = bytes.get(start..start + SHORTEST) {
        match run_back(window, is_in_word) {
            SHORTEST => {
                let end = start + SHORTEST + run(&bytes[start + SHORTEST..], is_in_word);
                find_in_word(bytes, start, end, found);
                start = end;
            }
            tail => start += SHORTEST - tail,
        }
    }
}

fn find_in_word(bytes: &[u8], start: usize, end: usize, found: &mut Vec<Secret>) {
    let (pairs, mut at, mut may_be_jwt) = (&*PREFIX_PAIRS, start, true);
    while at + 1 < end {
        let may_be_prefix = pairs[bytes[at] as usize] >> bytes[at + 1] & 1 == 1 && is_boundary(&bytes[..at]);
        let secret = match may_be_prefix {
            false => None,
            // Try for a JWT only once, since a failed try may read the whole word.
            true if bytes[at..].starts_with(JWT_START.as_bytes()) => {
                std::mem::take(&mut may_be_jwt).then(|| jwt(bytes, at)).flatten()
            }
            true => token(bytes, at).or_else(|| webhook(bytes, at)),
        };
        at = secret.as_ref().map_or(at + 1, |secret| secret.span.end);
        may_be_jwt |= secret.is_some();
        found.extend(secret);
    }
    if last(&bytes[..start], 7).eq_ignore_ascii_case(b"bearer ") && looks_random(&bytes[start..end]) {
        found.push(Secret {
            span: start..start + super::assignments::credential_length(&bytes[start..]),
            kind: "token",
        });
    }
}

/// Whether a token can start after `before`: not within a word, except after an escape such as `\n` or `%3D`.
fn is_boundary(before: &[u8]) -> bool {
    matches!(before, [.., b'\\', _] | [.., b'%', _, _]) || !before.last().is_some_and(u8::is_ascii_alphanumeric)
}

fn token(bytes: &[u8], at: usize) -> Option<Secret<'static>> {
    FORMATS.iter().find_map(|&(kind, prefixes, body, least)| {
        let from = at + prefixes.iter().find(|prefix| bytes[at..].starts_with(prefix.as_bytes()))?.len();
        let sample = first(&bytes[from..], body.length(first(&bytes[from..], 100)));
        let is_cut = sample.len() >= SHORTEST_CUT && bytes[from + sample.len()..].starts_with("…".as_bytes());
        let is_key = is_cut || (sample.len() >= least && !is_placeholder(sample));
        is_key.then(|| Secret { span: at..from + body.length(&bytes[from..]), kind })
    })
}

/// Whether `body` is like `your-api-key-goes-here`, or a row of x.
fn is_placeholder(body: &[u8]) -> bool {
    let has_long_part = body.split(|byte| !byte.is_ascii_alphanumeric()).any(|part| part.len() >= 16);
    body.iter().all(|byte| b"xX-_".contains(byte)) || !(has_long_part || looks_random(body))
}

/// Whether `word` switches between capitals, small letters and digits more often than a name does.
pub fn looks_random(word: &[u8]) -> bool {
    let is_change = |pair: &&[u8]| {
        pair.iter().all(u8::is_ascii_alphanumeric)
            && (pair[0].is_ascii_digit() != pair[1].is_ascii_digit()
                || (pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()))
    };
    let sample = first(word, 100);
    let changes = sample.windows(2).filter(is_change).count();
    changes >= 3 && changes * if sample.iter().any(u8::is_ascii_digit) { 6 } else { 4 } >= sample.len()
}

fn jwt(bytes: &[u8], at: usize) -> Option<Secret<'static>> {
    let end = at + Dotted.length(&bytes[at..]);
    let has_payload = bytes[at..end].split(|&byte| byte == b'.').skip(1).any(|part| part.len() >= 10);
    has_payload.then_some(Secret { span: at..end, kind: "jwt" })
}

fn webhook(bytes: &[u8], at: usize) -> Option<Secret<'static>> {
    let from = at + WEBHOOKS.iter().find(|address| bytes[at..].starts_with(address.as_bytes()))?.len();
    let path = first(&bytes[from..], run(first(&bytes[from..], 200), |byte| is_in_word(byte) && byte != b'.'));
    (path.len() >= 30 && !is_placeholder(path)).then(|| Secret { span: from..from + path.len(), kind: "webhook" })
}

/// Adds the PEM, OpenSSH and PGP private keys in `text` to `found`: also one that is cut off, numbered or quoted.
pub fn find_private_keys(text: &str, found: &mut Vec<Secret>) {
    static MARK: LazyLock<memmem::Finder> = LazyLock::new(|| memmem::Finder::new("PRIVATE KEY"));
    let (bytes, mut done) = (text.as_bytes(), 0);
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
