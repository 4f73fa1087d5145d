//! Detects failed or truncated answers, which providers send with the HTTP status 200.

use serde_json::Value;

use super::Prompt;

/// Where each provider's format says why the answer ended.
const REASONS: [&str; 6] = [
    "/choices/0/finish_reason",
    "/stop_reason",
    "/done_reason",
    "/incomplete_details/reason",
    "/status",
    "/candidates/0/finishReason",
];
const UNFINISHED: [&str; 11] = [
    "length",
    "model_length",
    "max_tokens",
    "max_output_tokens",
    "model_context_window_exceeded",
    "content_filter",
    "refusal",
    "safety",
    "incomplete",
    "failed",
    "error",
];
/// No server has a smaller context than this, so a lower token count only leaves out what the server had cached.
const SMALLEST_CONTEXT: u64 = 512;

/// The provider's error message, if `body` has one.
pub(super) fn error_message(body: &Value) -> Option<&str> {
    let errors = [&body["error"], &body["choices"][0]["error"]];
    errors.into_iter().find_map(|error| error["message"].as_str().or(error.as_str())).filter(|text| !text.is_empty())
}

/// Checks `body`, the answer to `prompts`. The error is a message for the user.
pub fn check(body: &Value, prompts: &[Prompt]) -> Result<(), String> {
    if let Some(message) = error_message(body) {
        return Err(format!("the provider answered with an error: {message}"));
    }
    let mut reasons = REASONS.iter().filter_map(|path| body.pointer(path)?.as_str());
    if let Some(reason) = reasons.find(|reason| UNFINISHED.contains(&reason.to_lowercase().as_str())) {
        return Err(format!("the provider cut its answer short, with the reason {reason:?}"));
    }
    // Every word is at least one token.
    let words =
        |prompt: &Prompt| prompt.content.split(|c: char| !c.is_alphanumeric()).filter(|w| !w.is_empty()).count();
    let sent = prompts.iter().map(words).sum::<usize>() as u64;
    match tokens_read(body) {
        Some(read) if (SMALLEST_CONTEXT..sent).contains(&read) => Err(format!(
            "the server read only {read} tokens of a prompt of over {sent}. Set `summary.generation_opts.context_size` \
             to {read}, or give the model a larger context (in Ollama, `num_ctx`)"
        )),
        _ => Ok(()),
    }
}

/// The prompt tokens that the server read. Some gateways count cached tokens separately, so those are added.
fn tokens_read(body: &Value) -> Option<u64> {
    let usage = body["usage"].as_object().into_iter().flatten();
    let cached: u64 = usage.filter(|(name, _)| name.contains("cache")).filter_map(|(_, count)| count.as_u64()).sum();
    Some(body["prompt_eval_count"].as_u64().or(body["usage"]["prompt_tokens"].as_u64())?.saturating_add(cached))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn fault(body: Value) -> Option<String> {
        check(&body, &[Prompt { role: "user".into(), content: "word ".repeat(5000) }]).err()
    }

    #[test]
    fn each_format_has_its_way_to_be_cut_off() {
        for body in [
            json!({"choices": [{"finish_reason": "length"}]}),
            json!({"stop_reason": "max_tokens"}),
            json!({"done_reason": "length"}),
            json!({"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}),
            json!({"candidates": [{"finishReason": "MAX_TOKENS"}]}),
        ] {
            assert!(fault(body.clone()).is_some_and(|fault| fault.contains("cut its answer short")), "{body}");
        }
    }

    #[test]
    fn whole_answers_pass() {
        for body in [
            json!({"choices": [{"finish_reason": "stop"}], "usage": {"prompt_tokens": 5000}}),
            json!({"status": "completed", "error": null, "incomplete_details": null}),
            json!({"usage": {"prompt_tokens": 900, "cache_read_input_tokens": 4200}}),
            json!({"prompt_eval_count": 1}),
            json!("not an object"),
        ] {
            assert_eq!(fault(body), None);
        }
    }

    #[test]
    fn errors_and_cut_prompts_are_named() {
        assert!(fault(json!({"choices": [{"error": {"message": "Overloaded"}}]})).unwrap().ends_with("Overloaded"));
        assert!(fault(json!({"prompt_eval_count": 4096})).unwrap().contains("context_size` to 4096"));
    }
}
