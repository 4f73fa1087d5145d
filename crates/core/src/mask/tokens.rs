//! Finds secrets by format: providers' keys by their documented prefixes, and JWTs.

use std::ops::Range;
use std::sync::LazyLock;

use super::names::is_camel_case;
use super::providers::Body::{self, *};
use super::providers::{FORMATS, MARKED, WEBHOOKS};
use super::{Secret, assignments, encoded, first, last, run, run_back};

/// No token is shorter, so the scanner can step over most of a text.
const SHORTEST: usize = 20;
/// A key that ends in an ellipsis, as in a title, is masked from this many bytes after its prefix.
const SHORTEST_CUT: usize = 6;

const JWT_START: &str = "eyJ";

/// The first three bytes of every prefix, each as one of the bits that [`bit`] gives.
static PREFIX_BITS: LazyLock<[u64; 256]> = LazyLock::new(|| {
    let mut bits = [0; 256];
    for prefix in FORMATS.iter().flat_map(|format| format.1).chain(WEBHOOKS).chain(&[JWT_START, "pat", "A3-"]) {
        let prefix = prefix.as_bytes();
        for third in prefix.get(2).map_or(0..=127, |&third| third..=third) {
            let (place, bit) = bit([prefix[0], prefix[1], third]);
            bits[place] |= bit;
        }
    }
    bits
});

fn bit([a, b, c]: [u8; 3]) -> (usize, u64) {
    let hash = u32::from_le_bytes([a, b, c, 0]).wrapping_mul(0x9e37_79b1) >> 18;
    (hash as usize >> 6, 1 << (hash & 63))
}

/// For each first byte, its prefixes with their places in [`FORMATS`].
static BY_FIRST_BYTE: LazyLock<[Vec<(&str, usize)>; 128]> = LazyLock::new(|| {
    let mut table = [const { Vec::new() }; 128];
    for (place, format) in FORMATS.iter().enumerate() {
        format.1.iter().for_each(|prefix| table[prefix.as_bytes()[0] as usize].push((*prefix, place)));
    }
    table
});

/// Whether `byte` can be in a token. It has no branch, so that a loop over it is vectorised.
fn is_in_word(byte: u8) -> bool {
    // The second range is `-`, `.`, `/` and the digits.
    ((byte | 0x20).wrapping_sub(b'a') < 26)
        | (byte.wrapping_sub(b'-') < 13)
        | (byte == b'_')
        | (byte == b'+')
        | (byte == b'~')
}

/// One bit for each of the first `N` bytes, which says whether it is of a class. `N` is a multiple of 8, up to 64.
#[inline(always)]
fn bits_of<const N: usize>(bytes: &[u8], is_in_class: impl Fn(u8) -> bool) -> u64 {
    let flags = |block: &[u8; N]| {
        let mut flags = [0; N];
        flags.iter_mut().zip(block).for_each(|(flag, &byte)| *flag = is_in_class(byte).into());
        flags
    };
    let flags = match bytes.first_chunk() {
        Some(whole) => flags(whole),
        None => {
            let mut block = [0; N];
            block[..bytes.len()].copy_from_slice(bytes);
            flags(&block)
        }
    };
    // The product gathers the low bits of eight bytes.
    let bits = |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rev().fold(0, |mask, eight| mask << 8 | bits(eight))
}

/// The first word from `at` that is long enough for a token. Nearly every byte of a text goes through this.
fn next_word(bytes: &[u8], mut at: usize) -> Option<Range<usize>> {
    while at + SHORTEST <= bytes.len() {
        let in_word = bits_of::<64>(&bytes[at..], is_in_word);
        let starts = [1, 2, 4, 8, SHORTEST - 16].iter().fold(in_word, |mask, shift| mask & mask >> shift);
        if starts != 0 {
            let start = at + starts.trailing_zeros() as usize;
            let mut end = start + (in_word >> starts.trailing_zeros()).trailing_ones() as usize;
            let mut goes_on = end == at + 64;
            while goes_on {
                let more = bits_of::<32>(&bytes[end..], is_in_word).trailing_ones() as usize;
                (end, goes_on) = (end + more, more == 32);
            }
            return Some(start..end);
        }
        at += 64 - in_word.leading_ones() as usize;
    }
    None
}

impl Body {
    fn length(self, bytes: &[u8]) -> usize {
        let length = run(bytes, |byte| match self {
            Capitals => byte.is_ascii_uppercase() || byte.is_ascii_digit(),
            Alphanumeric => byte.is_ascii_alphanumeric(),
            Dashed => byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_',
            Dotted => byte.is_ascii_alphanumeric() || b"-_.".contains(&byte),
            Base64 => byte.is_ascii_alphanumeric() || b"-_+/=".contains(&byte),
            Hex => byte.is_ascii_hexdigit(),
        });
        length - run_back(&bytes[..length], |byte| byte == b'.')
    }
}

/// Adds the tokens in `bytes`, which have been decoded `depth` times.
pub fn find(bytes: &[u8], depth: usize, found: &mut Vec<Secret>) {
    let (mut at, mut decoded_end) = (0, 0);
    while let Some(Range { start, end }) = next_word(bytes, at) {
        let count = found.len();
        find_prefixed(bytes, start, end, found);
        // Past the `n` of an escaped line feed.
        let start = start + usize::from(bytes[..start].ends_with(b"\\"));
        // Most long words are paths and names, which have no digit.
        if found.len() == count && bytes[start..end].iter().fold(false, |any, byte| any | byte.is_ascii_digit()) {
            found.extend(unprefixed(bytes, start, end));
        }
        if found.len() == count && start >= decoded_end {
            let past_diff_mark = start + usize::from(matches!(bytes[start], b'+' | b'-'));
            decoded_end = encoded::find(bytes, past_diff_mark, depth, found);
        }
        at = found[count..].iter().fold(end, |end, secret| end.max(secret.span.end));
    }
}

/// The first place `within` the word at `start` where a prefix may begin.
fn next_prefix(bytes: &[u8], start: usize, within: Range<usize>, bits: &[u64; 256]) -> Option<usize> {
    let is_alphanumeric = |byte: u8| ((byte | 0x20).wrapping_sub(b'a') < 26) | (byte.wrapping_sub(b'0') < 10);
    within.clone().step_by(32).find_map(|from| {
        let mut places = !bits_of::<32>(&bytes[from..], is_alphanumeric) << 1 | 1;
        // The word may start with the rest of an escape.
        if from < start + 3 && matches!(bytes[..start], [.., b'\\' | b'%']) {
            places |= 0b111;
        }
        places &= (1 << (within.end - from).min(32)) - 1;
        while places != 0 {
            let at = from + places.trailing_zeros() as usize;
            let (place, bit) = bit([bytes[at], bytes[at + 1], bytes[at + 2]]);
            if bits[place] & bit != 0 && is_boundary(&bytes[..at]) {
                return Some(at);
            }
            places &= places - 1;
        }
        None
    })
}

fn find_prefixed(bytes: &[u8], start: usize, end: usize, found: &mut Vec<Secret>) {
    let (bits, mut at, mut may_be_jwt) = (&*PREFIX_BITS, start, true);
    // No token is so short as to start in the last bytes of its word.
    while let Some(next) = next_prefix(bytes, start, at..end - SHORTEST_CUT, bits) {
        at = next;
        let secret = match bytes[at..].starts_with(JWT_START.as_bytes()) {
            // Try for a JWT only once, since a failed try may read the whole word.
            true => std::mem::take(&mut may_be_jwt).then(|| jwt(bytes, at).or_else(|| token(bytes, at))).flatten(),
            false => token(bytes, at).or_else(|| webhook(bytes, at)).or_else(|| in_groups(bytes, at)),
        };
        at = secret.as_ref().map_or(at + 1, |secret| secret.span.end);
        may_be_jwt |= secret.is_some();
        found.extend(secret);
    }
    if last(&bytes[..start], 7).eq_ignore_ascii_case(b"bearer ") && looks_random(&bytes[start..end]) {
        let value = first(&bytes[start..], run(&bytes[start..], |byte| is_in_word(byte) || b"=|%".contains(&byte)));
        found.push(Secret { span: start..start + value.len() - run_back(value, |byte| byte == b'.'), kind: "token" });
    }
}

/// The word from `start` to `end`, if it is a key by a mark in it or by what comes before it.
fn unprefixed(bytes: &[u8], start: usize, end: usize) -> Option<Secret<'static>> {
    let word = &bytes[start..end - run_back(&bytes[start..end], |byte| byte == b'.')];
    if !looks_random(word) {
        return None;
    }
    let marked = MARKED.iter().find(|(_, mark, before, after)| {
        let is_at = |at: usize| word.get(at..).and_then(|rest| rest.strip_prefix(mark.as_bytes()));
        before.clone().filter_map(is_at).any(|rest| after.contains(&rest.len()))
    });
    // The tokens of Telegram's bots and Facebook's apps start with a number.
    let id = run_back(last(&bytes[..start.saturating_sub(1)], 20), |byte| byte.is_ascii_digit());
    let token = word.split(|&byte| byte == b'/').next().unwrap_or_default();
    let kind = match (bytes[..start].last(), id, token.len()) {
        (Some(b':'), 8..=12, 35) if token[0] == b'A' => "telegram-token",
        (Some(b'|'), 15..=16, 27..=40) => "facebook-token",
        _ => {
            let secret = marked.map(|format| Secret { span: start..start + word.len(), kind: format.0 });
            return secret.or_else(|| assignments::of_provider(bytes, start));
        }
    };
    Some(Secret { span: start - 1 - id..start + token.len(), kind })
}

/// Keys whose prefixes are common, and which the lengths of their groups tell.
fn in_groups(bytes: &[u8], at: usize) -> Option<Secret<'static>> {
    let (kind, sign, shapes): (_, _, &[&[usize]]) = match bytes[at..] {
        [b'p', b'a', b't', ..] => ("airtable-token", b'.', &[&[17, 64]]),
        [b'A', b'3', b'-', ..] => ("1password-key", b'-', &[&[2, 6, 11, 5, 5, 5], &[2, 6, 6, 5, 5, 5, 5]]),
        _ => return None,
    };
    let key = first(&bytes[at..], Dotted.length(first(&bytes[at..], 100)));
    let fits = |shape: &&[usize]| key.split(|&byte| byte == sign).map(<[u8]>::len).eq(shape.iter().copied());
    shapes.iter().any(fits).then_some(Secret { span: at..at + key.len(), kind })
}

/// Whether a token can start after `before`: not within a word, except after an escape such as `\n` or `%3D`.
fn is_boundary(before: &[u8]) -> bool {
    matches!(before, [.., b'\\', _] | [.., b'%', _, _]) || !before.last().is_some_and(u8::is_ascii_alphanumeric)
}

fn token(bytes: &[u8], at: usize) -> Option<Secret<'static>> {
    let rest = &bytes[at..];
    BY_FIRST_BYTE[rest[0] as usize].iter().find_map(|&(prefix, format)| {
        let (kind, _, body, least) = FORMATS[format];
        let after = rest.strip_prefix(prefix.as_bytes())?;
        let sample = first(after, body.length(first(after, 100)));
        let is_cut = sample.len() >= SHORTEST_CUT && after[sample.len()..].starts_with("…".as_bytes());
        let is_whole = sample.len() >= least && !is_placeholder(sample);
        let is_key = match (body, prefix) {
            (Hex, _) => is_whole && sample.len() == least,
            // These also start fields, hashes and the lines of any base64.
            (_, "s." | "sl." | "pat." | "sat." | "4b1d" | "EAAA" | "A3T") => {
                let is_alone = !bytes[..at].last().is_some_and(|byte| b"+/._-".contains(byte));
                let fits = prefix.ends_with("l.")
                    || sample.len() <= least + 4 && !matches!(after.get(sample.len()), Some(b'+' | b'/' | b'('));
                let is_noise = sample.iter().any(u8::is_ascii_digit) && looks_random(sample) && is_camel_case(sample);
                is_whole && is_alone && fits && (is_noise || prefix == "A3T")
            }
            _ => is_cut || is_whole,
        };
        is_key.then(|| Secret { span: at..at + prefix.len() + body.length(after), kind })
    })
}

/// Whether `body` is like `your-api-key-goes-here`, or a row of x.
fn is_placeholder(body: &[u8]) -> bool {
    let has_long_part = body.split(|byte| !byte.is_ascii_alphanumeric()).any(|part| part.len() >= 16);
    body.iter().all(|byte| b"xX-_".contains(byte))
        || !(has_long_part || looks_random(body) || body.iter().all(u8::is_ascii_hexdigit))
}

/// Whether `word` switches between capitals, small letters and digits more often than a name does.
pub fn looks_random(word: &[u8]) -> bool {
    // It has no branch, so that the loop is vectorised.
    let is_change = |(&a, &b): (&u8, &u8)| {
        let is_letter = |byte: u8| (byte | 0x20).is_ascii_lowercase();
        a.is_ascii_digit() & is_letter(b)
            | is_letter(a) & b.is_ascii_digit()
            | a.is_ascii_lowercase() & b.is_ascii_uppercase()
    };
    let sample = first(word, 100);
    let pairs = sample.iter().zip(sample.get(1..).unwrap_or_default());
    let changes = usize::from(pairs.map(|pair| u8::from(is_change(pair))).sum::<u8>());
    changes >= 3 && changes * if sample.iter().any(u8::is_ascii_digit) { 6 } else { 4 } >= sample.len()
}

fn jwt(bytes: &[u8], at: usize) -> Option<Secret<'static>> {
    let end = at + Dotted.length(&bytes[at..]);
    let has_payload = bytes[at..end].split(|&byte| byte == b'.').skip(1).any(|part| part.len() >= 10);
    has_payload.then_some(Secret { span: at..end, kind: "jwt" })
}

fn webhook(bytes: &[u8], at: usize) -> Option<Secret<'static>> {
    let from = at + WEBHOOKS.iter().find(|address| bytes[at..].starts_with(address.as_bytes()))?.len();
    let path = first(
        &bytes[from..],
        run(first(&bytes[from..], 250), |byte| (is_in_word(byte) || byte == b'@') && byte != b'.'),
    );
    (path.len() >= 30 && !is_placeholder(path)).then(|| Secret { span: from..from + path.len(), kind: "webhook" })
}
