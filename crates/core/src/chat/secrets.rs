//! Keeps credentials out of the store. Adapters' `env` and headers are never captured, but a custom schema can
//! put anything among the settings.

use serde_json::Value;

const SECRET_ENDINGS: [&str; 9] =
    ["apikey", "accesskey", "secretkey", "secret", "password", "token", "authorization", "credentials", "headers"];

/// Removes every setting, at any depth, whose name marks it as a credential.
pub fn remove(settings: &mut Value) {
    match settings {
        Value::Object(fields) => fields.retain(|name, value| {
            remove(value);
            !is_secret(name, value)
        }),
        Value::Array(items) => items.iter_mut().for_each(remove),
        _ => {}
    }
}

/// The texts that [`remove`] would take out by their own names.
pub fn values(settings: &Value) -> Vec<String> {
    let within = |(name, value): (&String, &Value)| match value {
        Value::String(text) if is_secret(name, value) => vec![text.clone()],
        _ => values(value),
    };
    settings.as_object().into_iter().flatten().flat_map(within).collect()
}

fn is_secret(name: &str, value: &Value) -> bool {
    let name = name.to_lowercase().replace(['_', '-'], "");
    let could_hold_one = value.is_string() || value.is_object();
    could_hold_one && (name == "env" || SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending)))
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
}
