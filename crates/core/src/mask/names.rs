//! What a name, such as `DB_PASSWORD_PROD`, says of its value.

use super::lines::{ends_in, is_among};

pub const MAX_NAME_BYTES: usize = 80;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Meaning {
    Password,
    Secret,
    /// Unlike a secret, it is not chosen by a person, and so is no plain word.
    Token,
    /// A name such as `USER_PASSWORD_TABLE` or `RESET_PASSWORD`, which may only be about a secret: no word counts.
    Possible,
    /// A name such as `*_KEY`, which as often holds something else: only a random value counts.
    Key,
    /// `key` alone, which also holds hashes and ids.
    AnyKey,
    /// A header whose value may start with a scheme such as `Bearer`.
    Authorization,
    Cookie,
}
use Meaning::*;

/// Words that make a name a secret's when they come before "key".
#[rustfmt::skip]
const SECRET_KEYS: &[&str] = &[
    "api", "secret", "access", "private", "priv", "signing", "encryption", "master", "license", "licence", "auth",
    "account", "subscription", "app", "application", "role", "admin", "shared", "preshared", "hmac", "jwt", "aes",
];
/// Words that make it a table's key, or a public one.
#[rustfmt::skip]
const OTHER_KEYS: &[&str] = &[
    "cache", "primary", "foreign", "sort", "partition", "row", "object", "s3", "storage", "query", "map", "hash",
    "lock", "dedup", "site", "host", "thread", "task", "issue", "project", "gpg", "routing", "unique",
];
/// Words before "pass" that make it no password.
#[rustfmt::skip]
const OTHER_PASSES: &[&str] = &[
    "by", "com", "sur", "over", "tres", "encom", "first", "second", "third", "single", "multi", "one", "two", "next",
    "all", "render", "proxy", "fastcgi", "uwsgi", "grpc", "should", "must", "did", "tests", "low", "high", "ask", "on",
    "to",
];
/// Words before "password" or "token" that make it the name of an action, a route or a label.
#[rustfmt::skip]
const ACTIONS: &[&str] = &[
    "reset", "forgot", "forgotten", "change", "update", "recover", "show", "hide", "toggle", "enter", "validate",
    "check", "invalid", "wrong", "missing", "clear", "require", "remember",
];
/// Words before "password" that make it a login's, whatever follows.
#[rustfmt::skip]
const SERVICES: &[&str] = &[
    "db", "database", "mysql", "mariadb", "postgres", "pg", "mongo", "mongodb", "redis", "rabbitmq", "smtp", "mail",
    "ftp", "ldap", "ssh", "root", "admin", "wifi",
];
/// Words before "pin" that make it a code, and not a chip's leg.
const PIN_OWNERS: &[&str] = &["admin", "user", "card", "sim", "hsm", "so", "security", "secret", "login", "unlock"];
/// A name with one of these words holds no secret.
const PUBLIC_WORDS: &[&str] = &["public", "pub", "publishable", "page", "continuation", "idempotency"];
/// Words after a secret's name that say which one it is, or how it is written.
#[rustfmt::skip]
const QUALIFIERS: &[&str] = &[
    "prod", "production", "prd", "live", "dev", "development", "stage", "staging", "stg", "test", "qa", "uat", "local",
    "sandbox", "ci", "old", "new", "current", "previous", "primary", "secondary", "backup", "replica", "main", "admin",
    "root", "ro", "rw", "readonly", "eu", "us", "v", "value", "string", "data", "base", "b", "hex", "raw", "plain",
    "plaintext", "confirm", "confirmation",
];
/// Last words of names that hold a fact about a secret.
#[rustfmt::skip]
const ATTRIBUTES: &[&str] = &[
    "id", "ids", "name", "names", "file", "path", "dir", "url", "uri", "endpoint", "host", "arn", "ref", "type", "kind",
    "length", "len", "size", "count", "limit", "ttl", "expiry", "expires", "expiration", "timeout", "at", "days",
    "seconds", "version", "hash", "sha", "digest", "fingerprint", "prefix", "suffix", "header", "field", "label",
    "regex", "pattern", "policy", "mode", "method", "format", "algorithm", "encoder", "encoding", "enabled", "required",
    "error", "message", "prompt", "hint", "env", "var", "command", "cmd", "stdin", "provider", "address", "user",
    "username", "email", "domain", "issuer", "audience", "scope", "source", "location", "selector", "uuid", "cid",
    "commit", "table", "column", "template", "subject", "title", "route", "class", "hasher", "validators", "encryption",
    "strategy", "checksum", "etag",
];
/// Providers whose keys have no prefix, and are often named by the provider alone.
#[rustfmt::skip]
const PROVIDERS: &[&str] = &[
    "adafruit", "airtable", "algolia", "alibaba", "artifactory", "asana", "atlassian", "beamer", "bintray", "bitbucket",
    "bittrex", "cloudflare", "codecov", "cohere", "coinbase", "confluence", "confluent", "contentful", "contribsys",
    "datadog", "discord", "droneci", "dropbox", "etsy", "facebook", "fastly", "finicity", "finnhub", "flickr",
    "freshbooks", "gitter", "gocardless", "heroku", "hubspot", "intercom", "jfrog", "jira", "kraken", "kucoin",
    "launchdarkly", "linear", "linkedin", "lob", "looker", "mailchimp", "mailgun", "mapbox", "mattermost", "meraki",
    "messagebird", "netlify", "newrelic", "nytimes", "okta", "plaid", "privateai", "rapidapi", "relic", "sendbird",
    "sentry", "snyk", "sonar", "sourcegraph", "squarespace", "sumo", "sumologic", "telegram", "travis", "twilio",
    "twitch", "twitter", "typeform", "yandex", "zendesk",
];

pub fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.')
}

pub fn is_upper_case(name: &[u8]) -> bool {
    !name.iter().any(u8::is_ascii_lowercase)
}

/// The words and numbers of a name in any style, from the last.
pub fn words(mut name: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    std::iter::from_fn(move || {
        name = &name[..name.iter().rposition(u8::is_ascii_alphanumeric)? + 1];
        let class = match name[name.len() - 1] {
            b'0'..=b'9' => b'0'..=b'9',
            b'a'..=b'z' => b'a'..=b'z',
            _ => b'A'..=b'Z',
        };
        let mut start = name.iter().rposition(|byte| !class.contains(byte)).map_or(0, |at| at + 1);
        start -= usize::from(start > 0 && name[start].is_ascii_lowercase() && name[start - 1].is_ascii_uppercase());
        let word;
        (name, word) = name.split_at(start);
        Some(word)
    })
}

pub fn meaning(name: &[u8]) -> Option<Meaning> {
    // Bundler names a login after its host.
    if name.starts_with(b"BUNDLE_") && name.ends_with(b"__COM") {
        return Some(Secret);
    }
    if name == b"SecureString" {
        return Some(Password);
    }
    // Most words with a stem are prose, and need few of the lists.
    if (2..=MAX_NAME_BYTES).contains(&name.len())
        && name[0].is_ascii_alphabetic()
        && name[1..].iter().all(u8::is_ascii_lowercase)
    {
        return of_word(name, b"");
    }
    words(name).take(8).find_map(|word| of_word(word, b"secret"))?;
    let mut rest = words(name);
    // How many words follow the one that names a secret, and are no qualifiers.
    let mut unknown = 0;
    let (meaning, word) = loop {
        let word = rest.next().filter(|_| name.len() <= MAX_NAME_BYTES)?;
        if let Some(meaning) = of_word(word, rest.clone().next().unwrap_or_default()) {
            break (meaning, word);
        }
        if !(word[0].is_ascii_digit() || is_among(word, QUALIFIERS)) {
            if unknown == 3 || is_among(word, ATTRIBUTES) {
                return None;
            }
            unknown += 1;
        }
    };
    let previous = rest.next().unwrap_or_default();
    let is_action = is_among(previous, ACTIONS) || previous == b"SET";
    match meaning {
        _ if words(name).any(|word| is_among(word, PUBLIC_WORDS)) => None,
        Key if name == b"_auth" || name.ends_with(b"_AUTH") => Some(Authorization),
        Password | Secret if unknown == 0 && is_action => Some(Possible),
        _ if unknown == 0 => Some(meaning),
        // A file or a field, as in `token.go` and `password.length`.
        _ if name.rsplit(|&byte| byte == b'.').next().is_some_and(|part| !words(part).any(|it| it == word)) => None,
        Password if ends_in(word, &["pass", "pin"]) && !is_among(previous, SERVICES) => Some(Key),
        Password
            if is_among(previous, SERVICES)
                && !is_camel_case(name)
                && (unknown == 1 || words(name).any(|word| is_among(word, &["for"]))) =>
        {
            Some(Password)
        }
        Password if !previous.is_empty() => Some(Possible),
        Password | Secret | Token if is_upper_case(name) => Some(Possible),
        Password | Secret | Token => Some(Key),
        Key if is_upper_case(name) => Some(Key),
        _ => None,
    }
}

pub fn is_camel_case(name: &[u8]) -> bool {
    name.windows(2).any(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
}

fn of_word(word: &[u8], previous: &[u8]) -> Option<Meaning> {
    let before = |ending: &str| if word.len() > ending.len() { &word[..word.len() - ending.len()] } else { previous };
    let ends = |endings: &[&str]| ends_in(word, endings);
    Some(match word.last()? | 0x20 {
        b'd' if ends(&["password", "passwd", "pwd", "pword"]) => Password,
        b'e' if ends(&["passphrase", "passcode"]) => Password,
        b'w' if is_among(word, &["pw", "dbpw", "rootpw", "bindpw", "adminpw", "userpw"]) => Password,
        b'k' if is_among(word, &["psk"]) => Password,
        b's' if ends(&["pass"]) && !is_among(before("pass"), OTHER_PASSES) && !ends(&["bypass"]) => Password,
        b'n' if is_among(word, &["pin"]) && is_among(previous, PIN_OWNERS) => Password,
        b'h' if is_among(word, &["masterauth"]) => Password,
        // These name a Secret of Kubernetes.
        b't' if ends(&["secret"]) && !is_among(previous, &["existing", "pull", "tls"]) => Secret,
        b'n' if ends(&["token"]) => Token,
        b'r' if is_among(word, &["bearer"]) => Token,
        b'l' | b's' if ends(&["credential", "credentials", "creds"]) => Token,
        b'y' if ends(&["key"]) => match before("key") {
            before if ends_in(before, SECRET_KEYS) => Secret,
            before if is_among(before, OTHER_KEYS) || is_among(before, PUBLIC_WORDS) => return None,
            b"" => AnyKey,
            _ => Key,
        },
        b'n' if ends(&["authorization"]) => Authorization,
        b'e' | b's' if ends(&["cookie", "cookies"]) => Cookie,
        // "auth" is as often a topic or a branch.
        b'h' if ends(&["auth"]) => Key,
        b't' if is_among(word, &["salt", "pat"]) => Key,
        b's' if ends(&["secrets", "passwords", "tokens"])
            || (ends(&["keys"]) && ends_in(before("keys"), SECRET_KEYS)) =>
        {
            Key
        }
        _ => return None,
    })
}

/// Whether `name` is like `DATADOG_API` or `sonar.login`, and not a provider's id or address.
pub fn names_a_provider(name: &[u8]) -> bool {
    words(name).next().is_some_and(|word| !is_among(word, ATTRIBUTES))
        && !words(name).any(|word| is_among(word, PUBLIC_WORDS))
        && (words(name).any(|word| is_among(word, PROVIDERS)) || ends_in(name, &["_api", "-api", "_access"]))
}
