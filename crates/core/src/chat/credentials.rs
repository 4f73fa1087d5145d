//! Keeps credentials out of the store. Adapters' `env` and headers are never captured, but a custom schema can
//! put anything among the settings.

use serde_json::Value;

#[rustfmt::skip]
const SECRET_ENDINGS: [&str; 15] = [
    "apikey", "apikeys", "accesskey", "secretkey", "privatekey", "subscriptionkey", "secret", "password", "passphrase",
    "token", "authorization", "cookie", "credential", "credentials", "headers",
];
/// After one of these words, "token" means a unit of a model's text and not a credential.
#[rustfmt::skip]
const TEXT_TOKENS: [&str; 18] = [
    "stop", "start", "end", "bos", "eos", "eot", "eom", "pad", "padding", "unk", "sep", "cls", "mask", "prefix",
    "middle", "suffix", "think", "thinking",
];

/// Removes every setting, at any depth, whose name marks it as a credential.
pub fn remove(settings: &mut Value) {
    match settings {
        Value::Object(fields) => fields.retain(|name, value| {
            match value.as_object_mut().filter(|fields| name == "properties" && fields.values().all(is_schema)) {
                // A JSON schema for the reply may well describe a field called "password".
                Some(described) => described.values_mut().for_each(remove),
                None => remove(value),
            }
            !is_secret(name, value)
        }),
        Value::Array(items) => items.iter_mut().for_each(remove),
        _ => {}
    }
}

/// The values of the string settings whose names mark them as credentials.
pub fn values(settings: &Value) -> Vec<String> {
    let within = |(name, value): (&String, &Value)| match value {
        Value::String(text) if is_secret(name, value) => vec![text.clone()],
        _ => values(value),
    };
    settings.as_object().into_iter().flatten().flat_map(within).collect()
}

fn is_secret(name: &str, value: &Value) -> bool {
    let joined = name.to_lowercase().replace(['_', '-'], "");
    let could_hold_one = value.is_string() || value.is_object() || value.is_array();
    let is_text_token = joined.ends_with("token") && (names_text_token(name) || value.as_str().is_some_and(is_marker));
    could_hold_one
        && !is_text_token
        && (joined == "env" || SECRET_ENDINGS.iter().any(|ending| joined.ends_with(ending)))
}

/// Matches whole words, so that `backend_token` is not taken for an `end_token`.
fn names_text_token(name: &str) -> bool {
    let words = heck::AsSnakeCase(name).to_string();
    words.rsplit('_').nth(1).is_some_and(|word| TEXT_TOKENS.contains(&word)) && words.ends_with("_token")
}

/// Whether `text` is a special token such as `<|im_end|>` or `[INST]`. No credential looks like that.
fn is_marker(text: &str) -> bool {
    let inner = [('<', '>'), ('[', ']')].iter().find_map(|&(open, close)| text.strip_prefix(open)?.strip_suffix(close));
    inner.is_some_and(|inner| inner.len() <= 24 && inner.chars().all(|c| c.is_alphabetic() || "|/_".contains(c)))
}

fn is_schema(value: &Value) -> bool {
    let types = ["string", "number", "integer", "boolean", "array", "object", "null"];
    let has_type = value["type"].is_array() || types.iter().any(|name| value["type"] == *name);
    has_type || ["$ref", "enum", "anyOf", "oneOf", "allOf"].iter().any(|key| value.get(key).is_some())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn credentials_go_and_limits_stay() {
        let mut settings = json!({
            "max_tokens": 9, "max_token": 9, "api_key": "k", "env": {"a": "k"},
            "extra": {"X-Api-Key": "k", "extra_headers": {"a": "k"}, "seed": 1},
        });
        super::remove(&mut settings);
        assert_eq!(settings, json!({"max_tokens": 9, "max_token": 9, "extra": {"seed": 1}}));
    }

    #[test]
    fn a_models_tokens_and_a_schemas_fields_stay() {
        let harmless = json!({
            "stop_token": "</s>", "eosToken": "END", "fim-prefix-token": "PRE", "tool_call_token": "<|tool_call|>",
            "format": {"properties": {"password": {"type": "string"}, "token": {"$ref": "#/a"}}},
        });
        let mut settings = harmless.clone();
        super::remove(&mut settings);
        assert_eq!(settings, harmless);
    }

    #[test]
    fn credentials_that_look_like_those_go() {
        let mut settings = json!({
            "backend_token": "k", "token": "<sk-123>", "hfToken": "k", "stop_password": "k", "start_authtoken": "k",
            "headers": ["Authorization: k"], "private_key": "k", "properties": {"password": "k"},
        });
        super::remove(&mut settings);
        assert_eq!(settings, json!({"properties": {}}));
    }
}
