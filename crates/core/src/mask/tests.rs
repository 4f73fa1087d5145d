//! Every secret here is made up as the test runs, so that no scanner takes this file for a leak.

use serde_json::json;

use super::*;

const ALPHANUMERIC: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

fn drawn(seed: u64, alphabet: &str, length: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..length).map(|_| alphabet.as_bytes()[random.usize(..alphabet.len())] as char).collect()
}

pub(crate) fn noise(length: usize) -> String {
    drawn(length as u64, ALPHANUMERIC, length)
}

pub(crate) fn github_token() -> String {
    ["gh", "p_", &noise(36)].concat()
}

fn masked(text: &str) -> String {
    Masker::default().text(text).into_owned()
}

#[test]
fn providers_keys_are_masked_wherever_they_stand() {
    let url_safe = format!("{ALPHANUMERIC}-_");
    for seed in 0..200 {
        let (plain, dashed) = (|count| drawn(seed, ALPHANUMERIC, count), |count| drawn(seed, &url_safe, count));
        for (kind, key) in [
            ("anthropic-key", ["sk-", "ant-api03-", &dashed(95)].concat()),
            ("openai-key", ["sk-", "proj-", &dashed(120)].concat()),
            ("api-key", ["sk-", &drawn(seed, "0123456789abcdef", 32)].concat()),
            ("google-key", ["AI", "za", &dashed(35)].concat()),
            ("github-token", ["github", "_pat_", &plain(22), "_", &plain(59)].concat()),
            ("aws-key", ["AK", "IA", &plain(16).to_uppercase()].concat()),
            ("slack-token", ["xo", "xb-", "1234567890-1234567890-", &plain(24)].concat()),
            ("stripe-key", ["sk_", "live_", &plain(24)].concat()),
            ("huggingface-token", ["hf", "_", &plain(34)].concat()),
            ("jwt", ["ey", "J", &dashed(30), ".ey", "J", &dashed(60), ".", &dashed(43)].concat()),
        ] {
            for (before, after) in
                [("", ""), ("語", ". Next"), ("KEY=\"", "\""), ("a\\n", "\\n"), ("/v1/", "?a"), ("k%3D", "")]
            {
                assert_eq!(masked(&format!("{before}{key}{after}")), format!("{before}[REDACTED:{kind}]{after}"));
            }
        }
    }
}

#[test]
fn values_are_masked_by_their_place() {
    for (template, kind) in [
        ("export SESSION_SECRET=@ # note", "secret"),
        ("AWS_SECRET_ACCESS_KEY = @", "secret"),
        ("x\\nDB_PASSWORD=@\\ny", "password"),
        ("  client_secret: @\n", "secret"),
        ("const apiKey: string = '@';", "secret"),
        (r#"{\"access_token\": \"@\"}"#, "secret"),
        ("env['MY_TOKEN'] = \"@\"", "secret"),
        ("mysql --password=@ db", "password"),
        ("https://host/a?api_key=@&page=2", "secret"),
        ("curl -H 'Authorization: Bearer @' url", "authorization"),
        ("\"Authorization\": \"Basic @\"", "authorization"),
        ("x-api-key: @", "secret"),
    ] {
        for value in [noise(14), noise(19), drawn(1, "0123456789abcdef", 18)] {
            assert_eq!(masked(&template.replace('@', &value)), template.replace('@', &format!("[REDACTED:{kind}]")));
        }
    }
    for weak in ["hunter2", "tr0ub4dor&3", "p@ss!word", "correcthorse"] {
        assert_eq!(masked(&format!("redis://:{weak}@db:1/0")), "redis://:[REDACTED:password]@db:1/0");
        assert_eq!(masked(&format!("PGPASSWORD={weak} psql")), "PGPASSWORD=[REDACTED:password] psql");
        assert_eq!(masked(&format!("password = \"{weak}\"")), "password = \"[REDACTED:password]\"");
    }
}

#[test]
fn a_password_goes_whole_whatever_marks_it_holds() {
    let (head, tail) = (&noise(14)[..3], &noise(14)[3..]);
    for mark in [",", ";", "&", "%", "("] {
        for value in [format!("7{head}!{mark}{tail}"), format!("{mark}{head}{tail}")] {
            for template in ["DB_PASSWORD=@", "a\nexport DB_PASSWORD=@; run", "  password: @\n", "DB_PASSWORD=\"@\""] {
                assert_eq!(masked(&template.replace('@', &value)), template.replace('@', "[REDACTED:password]"));
            }
        }
    }
}

#[test]
fn a_title_that_rewords_its_prompt_loses_half_a_secret_too() {
    let password = noise(14);
    let prompt =
        format!("/kit:debug can you see src/db/pool.rs postgresql://application_user_rw_primary:{password}@db/app");
    let mut chat = Chat::from_value(&json!({"messages": [{"role": "user", "content": prompt}]})).unwrap();
    let made = chat.title();
    assert!(made.contains(&password[..4]) && !made.contains(&password), "{made}");
    let masker = Masker::default();
    for title in [None, Some(format!("{made} (fork)")), Some(format!("yes · {made}"))] {
        title.inspect(|title| chat.set_title(title, crate::chat::TitleSource::Llm));
        for title in [masker.title(&chat), Pass::new(&masker).chat(&chat).title()] {
            assert!(title.contains("see pool.rs") && !title.contains(&password[..3]), "{title}");
        }
    }
}

#[test]
fn a_title_that_is_cut_in_a_secret_loses_it_whichever_message_it_is_from() {
    let password = noise(14);
    let line = format!("DATABASE_URL=postgresql://application_user_rw:{password}@db/app fails");
    let prompts = ["yes".into(), format!("Implement the following plan:\n{line}")];
    let messages = prompts.map(|content| json!({"role": "user", "content": content}));
    let mut chat = Chat::from_value(&json!({"messages": messages})).unwrap();
    chat.set_title(&crate::text::headline(&line, 60), crate::chat::TitleSource::Local);
    assert!(chat.title().contains(&password[..10]));
    let masker = Masker::default();
    for title in [masker.title(&chat), Pass::new(&masker).chat(&chat).title()] {
        assert!(title.starts_with("DATABASE_URL=postgresql://") && !title.contains(&password[..3]), "{title}");
    }
}

#[test]
fn a_private_key_goes_whole_even_if_numbered_escaped_or_cut() {
    let marker = |word| format!("-----{word} RSA {} KEY-----", "PRIVATE");
    let lines = [marker("BEGIN"), noise(64), noise(63) + "+", noise(7) + "=", marker("END")];
    for between in ["\n", "\r\n", "\\n", "\n    12→", "\" +\n  \""] {
        assert_eq!(masked(&format!("a {} b", lines.join(between))), "a [REDACTED:private-key] b");
        assert_eq!(masked(&format!("{}\n… more", lines[..3].join(between))), "[REDACTED:private-key]\n… more");
    }
    let code = format!("if pem.starts_with(\"{}\") && pem.ends_with(\"{}\")", lines[0], lines[4]);
    assert_eq!(masked(&code), code);
}

#[test]
fn hashes_ids_and_code_that_names_a_secret_stay() {
    let hash = drawn(2, "0123456789abcdef", 40);
    for text in [
        &format!("commit {hash}, key: {hash}, PUBLIC_KEY={hash}"),
        "id: 3f2b8c1e-9a4d-4e7b-8c21-5d6f7a8b9c0d",
        "const API_SECRET = process.env.API_SECRET;",
        "API_SECRET=$API_SECRET TOKEN=${TOKEN} KEY_SECRET=$(cat file) MY_SECRET=<secret> MY_TOKEN=your-token-here",
        "api_key = os.environ[\"OPENAI_API_KEY\"]; token=get_token(user1), password: hashedPassword2",
        "SECRET_KEY=os.getenv('SECRET_KEY')",
        "api_key = \"OPENAI_API_KEY\", privateKey: Uint8Array, password: string, max_token = 100000",
        "Authorization: `Bearer ${token}`, Authorization: Bearer $TOKEN",
        "postgres://user:${PASSWORD}@db, https://user:password@host, http://localhost:80/a@b, ssh://git@host:22",
        "print(\"Password: \" + typed + \"!\"); if token == \"something-long-1\"",
        "task-management-system-overview-page, sk-learn-is-a-library-for-python, PWD=/home/me1",
        "HEAD on fix/auth: 9c1e42b, these pass: `file.Close()`, credentials: `ci/e2e/.env`, MY_TOKEN=abc_xxx",
        "const privateKey = p256k1.keys.fresh();",
        "STORAGE_KEY = 'user-preferences', --- PASS: TestParse2",
    ] {
        assert_eq!(masked(text), *text);
    }
}

#[test]
fn the_users_patterns_add_to_ours_and_off_is_off() {
    let read = |setting| serde_json::from_value::<Masker>(setting).map_err(|error| error.to_string());
    let text = format!("ACME-42, pin 1234, {}", github_token());
    let own = read(json!({"patterns": [r"ACME-\d+", r"pin (\d+)", "RED", "z*"]})).unwrap();
    let once = own.text("ACME-42, pin 1234");
    assert_eq!((&*once, &*own.text(&once)), ("[REDACTED:custom], pin [REDACTED:custom]", &*once));
    assert!(own.text(&text).ends_with("[REDACTED:github-token]"));
    assert_eq!(read(json!(false)).unwrap().text(&text), text);
    assert_eq!(read(json!([])).unwrap().text(&text), masked(&text));
    assert!(read(json!({"patterns": ["("]})).unwrap_err().contains("\"(\" cannot be used"));
    assert!(read(json!({"patterns": ["ACME%-%d+"]})).unwrap_err().contains("not a Lua pattern"));
}

#[test]
fn a_chat_keeps_its_shape_and_loses_its_secrets() {
    let (token, password) = (github_token(), noise(9));
    let arguments = json!({"name": format!("a\n{token}"), "password": password}).to_string();
    let mut chat = Chat::from_value(&json!({"history": {"draft": token}, "messages": [
        {"role": "user", "content": format!("Please use only this {token} from now on")},
        {"role": "llm", "reasoning": {"content": token, "_data": {"signature": "s"}},
            "tools": {"calls": [{"id": "1", "function": {"name": "run", "arguments": arguments}}]}},
        {"role": "tool", "content": format!("\x1b[31m{}\x1b[0m{}", &token[..4], &token[4..])},
        {"role": "user", "content": [{"type": "text", "text": token}]},
    ]}))
    .unwrap();
    chat.set_title(&chat.title(), crate::chat::TitleSource::Local);
    let masker = Masker::default();
    let mut pass = Pass::new(&masker);
    let masked = pass.chat(&chat);
    assert!(!masked.to_json().contains(&token[4..12]) && !masked.to_json().contains(&password));
    assert_eq!(pass.found.into_keys().collect::<std::collections::HashSet<_>>(), [token, password].into());
    let call = masked.messages[1].calls().next().unwrap();
    assert_eq!(call.arguments(), r#"{"name":"a\n[REDACTED:github-token]","password":"[REDACTED:password]"}"#);
    assert!(masked.messages[1].details()["reasoning"].is_null());
    assert_eq!(Pass::new(&masker).chat(&masked), masked);
}

#[test]
fn any_text_is_masked_without_a_panic() {
    let (token, begin) = (github_token(), format!("-----BEGIN {} KEY-----", "PRIVATE"));
    let pieces = [
        "語",
        "…",
        "\"",
        "'",
        "\\",
        "=",
        ":",
        " ",
        "\n",
        "@",
        "://",
        "TOKEN",
        "password",
        "Bearer ",
        "sk-",
        "eyJ",
        ".",
        "-----END ",
        "[REDACTED:",
        "]",
        "a1B2c3D4",
        &begin,
    ];
    let mut random = fastrand::Rng::with_seed(16);
    for _ in 0..5000 {
        let mut junk = || (0..random.usize(..14)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>();
        let text = format!("{} {token} {}", junk(), junk());
        assert!(!masked(&text).contains(&token), "{text:?}");
    }
}
