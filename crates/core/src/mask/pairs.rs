//! Finds values that stand apart from their names: in a sibling field, an XML element or a call's next argument.

use super::assignments::{Name, value_start};
use super::lines::{Line, contains, ends_in, ends_line, is_among, is_quoting, past_spaces};
use super::literals::{self, CODE_ENDS};
use super::names::{Meaning, is_in_name, is_upper_case};
use super::values::{Context, SAMPLE_BYTES, classify};
use super::{Secret, first, last, run, run_back, urls};

/// How far from its name a sibling field is looked for.
const REACH: usize = 400;
const NAME_LABELS: &[&str] = &["name", "key", "variable", "output", "id", "label", "selector"];

pub fn find(text: &[u8], name: &Name, found: &mut Vec<Secret>) {
    found.extend(in_element(text, name).or_else(|| in_call(text, name)));
    // The name may also be that of the record, as in `password: {default: value}`.
    let sign = name.span.end + run(first(&text[name.span.end..], 4), is_quoting);
    if text[sign..].starts_with(b":")
        && (ends_line(text, sign + 1) || text[past_spaces(text, sign + 1)..].starts_with(b"{"))
    {
        after(text, name, Some(Line::around(text, sign).indent), found);
    }
    if let Some(label) = label_before(text, name.span.start)
        && !after(text, name, None, found)
    {
        found.extend(before(text, name, label));
    }
}

/// As in `<password>value</password>` and `<entry key="password">value</entry>`.
fn in_element(text: &[u8], name: &Name) -> Option<Secret<'static>> {
    let rest = first(&text[name.span.end..], 200);
    if rest.starts_with(b"</td><td>") {
        return content(text, name.span.end + 9, name.meaning);
    }
    let before = last(&text[..name.span.start], 20);
    let is_tag =
        before[..before.len() - run_back(before, |byte| byte.is_ascii_alphabetic() || byte == b':')].ends_with(b"<");
    let length = run(rest, |byte| if is_tag { !b"<>\n".contains(&byte) } else { is_quoting(byte) });
    (rest.get(length) == Some(&b'>') && (is_tag || length > 0))
        .then(|| content(text, name.span.end + length + 1, name.meaning))?
}

/// The secret that is the text of an element, from `start`.
fn content(text: &[u8], start: usize, meaning: Meaning) -> Option<Secret<'static>> {
    let start = start + run(first(&text[start..], 80), |byte| byte.is_ascii_whitespace());
    let (start, closing) = if text[start..].starts_with(b"<![CDATA[") { (start + 9, b"]]") } else { (start, b"</") };
    let rest = first(&text[start..], 10 * SAMPLE_BYTES);
    let value = &rest[..memchr::memchr(closing[0], rest).filter(|&end| rest[end..].starts_with(closing))?];
    classify(text, start..start + value.trim_ascii_end().len(), meaning, Context::Quoted)
}

/// As in `define('NAME', 'value')`, `["--password", "value"]` and `setPassword("value")`.
fn in_call(text: &[u8], name: &Name) -> Option<Secret<'static>> {
    let quotes = run(first(&text[name.span.end..], 4), is_quoting);
    let (sign, before) = (name.span.end + quotes, last(&text[..name.span.start], 60));
    let (before, is_sure) = match text.get(sign)? {
        b'(' if quotes == 0 => (
            name.word,
            is_among(name.word, &["password", "setPassword", "withPassword"])
                || ends_in(name.word, &[".password", ".setPassword"]),
        ),
        b',' if quotes > 0 => (before[..before.len() - run_back(before, is_quoting)].trim_ascii_end(), false),
        _ => return None,
    };
    let start = sign + 1 + run(first(&text[sign + 1..], 40), |byte| byte.is_ascii_whitespace());
    let value = literals::quoted(text, start)?;
    let is_setter = before.strip_suffix(b"(").is_some_and(|callee| {
        let callee = last(callee, run_back(callee, is_in_name));
        ["define", "env", "set", "put", "header"].iter().any(|verb| contains(callee, verb))
    });
    let context = match is_sure || is_setter || name.word.starts_with(b"--") {
        true if !text[value.start..].starts_with(b"-") && !is_upper_case(&text[value.clone()]) => Context::Quoted,
        _ => Context::Loose,
    };
    classify(text, value, name.meaning, context)
}

/// Where the label starts that makes the word at `start` a name, as in `name: X`, `key="X"` and `<key>X`.
fn label_before(text: &[u8], start: usize) -> Option<usize> {
    let near = last(&text[..start], 160);
    let path = near.len() - run_back(near, |byte| is_in_name(byte) || byte == b'/' || byte == b'#');
    let path = if near[..path].ends_with(b":") && !ends_in(&near[..path - 1], NAME_LABELS) {
        path - run_back(&near[..path], |byte| is_in_name(byte) || byte == b':')
    } else {
        path
    };
    let end = path - run_back(&near[..path], |byte| is_quoting(byte) || b" \t:=>".contains(&byte));
    let label = last(&near[..end], run_back(&near[..end], is_in_name));
    let is_prose = near[end..path] == *b" " && !label.starts_with(b"-");
    // The type of one of AWS's parameters.
    let is_type = label == b"Type" && text[start..].starts_with(b"SecureString");
    (is_type || ends_in(label, NAME_LABELS) && !is_prose).then_some(start - near.len() + end - label.len())
}

/// A field of a record.
enum Field {
    Name,
    /// With the offset of its value, and whether that is an element's text.
    Value(usize, bool),
    Other,
}

/// The field whose label is at `start`, and the length of that label.
fn field(text: &[u8], start: usize) -> (Field, usize) {
    let word = first(&text[start..], run(first(&text[start..], 40), is_in_name));
    let label = if text[..start].ends_with(b"\\") { word.get(1..).unwrap_or_default() } else { word };
    if word.len() < "key".len() {
        return (Field::Other, word.len());
    }
    let end = start + word.len();
    let is_tag = text[..start].ends_with(b"<") && text[end..].starts_with(b">");
    let is_name = is_among(label, &["name", "key", "ParameterKey", "OptionName"]);
    let is_value = ends_in(label, &["value"]) || is_among(label, &["default", "val"]) || is_tag && label == b"string";
    let sign = past_spaces(text, end + run(first(&text[end..], 4), is_quoting));
    let value = match is_tag {
        _ if !is_name && !is_value => None,
        true => Some(end + 1),
        false => value_start(text, sign).or(label.starts_with(b"-").then_some(sign)),
    };
    (value.map_or(Field::Other, |value| if is_name { Field::Name } else { Field::Value(value, is_tag) }), word.len())
}

fn value(text: &[u8], start: usize, is_element: bool, name: &Name) -> Option<Secret<'static>> {
    if is_element {
        return content(text, start, name.meaning);
    }
    let line = Line::around(text, start);
    let context =
        if is_upper_case(name.word) && name.meaning == Meaning::Password { Context::Quoted } else { Context::Setting };
    let label = text.get(line.content..start).unwrap_or_default().trim_ascii_end();
    match label.strip_suffix(b":") {
        Some(label) if label.iter().all(u8::is_ascii_alphabetic) => {
            // As in `value: config.password`.
            let is_code = text[start..line.end.max(start)].contains(&b'.') && !literals::opens_string(text, start);
            literals::rest_of_line(text, &line, start, name.meaning, if is_code { Context::Setting } else { context })
        }
        _ => literals::word(text, start, CODE_ENDS, name.meaning, Context::Setting),
    }
}

/// Adds the values that follow `name` in its record, of which a diff shows two. Says whether it has any.
/// A record that is nested under the name ends with a line of its `indent`.
fn after(text: &[u8], name: &Name, indent: Option<usize>, found: &mut Vec<Secret>) -> bool {
    // How deep `at` is in the records within this one, such as its tags.
    let (mut at, mut has_value, mut depth) = (name.span.end, false, 0);
    while at < text.len().min(name.span.end + REACH) {
        let (field, length) = field(text, at);
        match (field, &text[at..]) {
            (_, [b'{', ..]) if indent.is_none() => depth += 1,
            (_, [b'}', ..]) if depth > 0 => depth -= 1,
            (Field::Name, _) if depth > 0 => {}
            (Field::Name, _) | (_, [b'}', ..] | [b'/', b'>', ..]) => break,
            (Field::Value(start, is_element), _) => {
                if name.meaning != Meaning::Cookie || !urls::in_cookies(text, start, found) {
                    found.extend(value(text, start, is_element, name));
                }
                has_value = true;
                if is_element || !text[..start].ends_with(b": ") {
                    break;
                }
            }
            (_, [b'\n', ..] | [b'\\', b'n', ..]) => {
                let line = Line::from(text, at + if text[at] == b'\n' { 1 } else { 2 });
                if line.is_item || line.content == line.end || Some(line.indent) <= indent {
                    break;
                }
            }
            _ => {}
        }
        at += length.max(1);
    }
    has_value
}

/// The value that comes before the name's `label` in its record.
fn before(text: &[u8], name: &Name, label: usize) -> Option<Secret<'static>> {
    let line = Line::around(text, label);
    let mut lines = std::iter::once(line).chain(line.preceding(text)).take(5);
    let top = lines.find(|line| line.is_item).map_or(0, |line| line.content);
    let near = last(&text[top.min(label)..label], REACH);
    let mut at = label - run_back(near, |byte| byte != b'{' && byte != b'<');
    let mut secret = None;
    while at < label {
        let (field, length) = field(text, at);
        match field {
            Field::Name => return None,
            Field::Value(start, is_element) => secret = value(text, start, is_element, name),
            Field::Other => {}
        }
        at += length.max(1);
    }
    secret
}
