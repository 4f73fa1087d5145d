//! The formats of providers' keys.

use std::ops::RangeInclusive;

/// The bytes that a token can hold after its prefix.
#[derive(Clone, Copy)]
pub enum Body {
    Capitals,
    Alphanumeric,
    /// Also `-` and `_`.
    Dashed,
    /// Also `.` between its parts.
    Dotted,
    /// Also `+`, `/` and `=`.
    Base64,
    /// Hexadecimal digits, of exactly the given length, since the prefix is too short to tell by.
    Hex,
}
use Body::*;

/// Each format's kind, prefixes, body and minimum body length. The first that matches wins.
#[rustfmt::skip]
pub const FORMATS: &[(&str, &[&str], Body, usize)] = &[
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
    ("huggingface-token", &["hf_", "api_org_"], Alphanumeric, 30),
    ("github-token", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"], Dashed, 20),
    ("gitlab-token", &["glpat-", "gldt-", "glrt-", "glptt-", "gloas-", "glcbt-", "glffct-", "glft-", "glimt-"], Dotted, 20),
    ("gitlab-token", &["glagent-", "glsoat-", "GR1348941"], Dashed, 20),
    ("aws-key", &["AKIA", "ASIA", "ABIA", "ACCA", "A3T"], Capitals, 16),
    ("slack-token", &["xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xoxe-", "xoxc-", "xapp-"], Dashed, 15),
    ("stripe-key", &["sk_live_", "sk_test_", "rk_live_", "rk_test_", "sk_prod_", "rk_prod_", "whsec_"], Alphanumeric, 16),
    ("sendgrid-key", &["SG."], Dotted, 50),
    ("npm-token", &["npm_"], Alphanumeric, 30),
    ("pypi-token", &["pypi-Ag"], Dashed, 40),
    ("docker-token", &["dckr_pat_", "dckr_oat_"], Dashed, 20),
    ("digitalocean-token", &["dop_v1_", "doo_v1_", "dor_v1_"], Alphanumeric, 40),
    ("shopify-token", &["shpat_", "shpss_", "shpca_", "shppa_"], Alphanumeric, 30),
    ("supabase-key", &["sbp_", "sb_secret_"], Dashed, 30),
    ("linear-key", &["lin_api_"], Alphanumeric, 30),
    ("notion-token", &["ntn_"], Alphanumeric, 40),
    ("atlassian-token", &["ATATT", "ATCTT"], Base64, 40),
    ("vault-token", &["hvs.", "hvb."], Dashed, 24),
    ("grafana-token", &["glsa_", "glc_", "eyJrIjoi"], Base64, 30),
    ("sentry-token", &["sntrys_", "sntryu_"], Base64, 40),
    ("tailscale-key", &["tskey-"], Dashed, 30),
    ("age-key", &["AGE-SECRET-KEY-"], Capitals, 50),
    ("1password-token", &["ops_eyJ"], Base64, 100),
    ("adobe-secret", &["p8e-"], Alphanumeric, 32),
    ("alibaba-key", &["LTAI"], Alphanumeric, 16),
    ("artifactory-token", &["AKCp", "cmVmd"], Alphanumeric, 59),
    ("bedrock-key", &["ABSK", "bedrock-api-key-"], Base64, 28),
    ("brevo-key", &["xkeysib-", "xsmtpsib-"], Dashed, 64),
    ("clickhouse-key", &["4b1d"], Alphanumeric, 38),
    ("clojars-token", &["CLOJARS_"], Alphanumeric, 60),
    ("cloudflare-key", &["v1.0-"], Dashed, 100),
    ("databricks-token", &["dapi"], Hex, 32),
    ("defined-key", &["dnkey-"], Dashed, 60),
    ("doppler-token", &["dp.pt.", "dp.st.", "dp.sa.", "dp.ct."], Dotted, 40),
    ("dropbox-token", &["sl."], Dotted, 100),
    ("duffel-token", &["duffel_test_", "duffel_live_"], Dashed, 40),
    ("dynatrace-token", &["dt0c01."], Dotted, 80),
    ("easypost-key", &["EZAK", "EZTK"], Alphanumeric, 54),
    ("facebook-token", &["EAAM", "EAAC", "EAAB", "EAAG"], Alphanumeric, 90),
    ("flutterwave-key", &["FLWSECK_TEST-", "FLWSECK-"], Dashed, 12),
    ("fly-token", &["fo1_", "fm1a_", "fm1r_", "fm2_"], Base64, 43),
    ("frameio-token", &["fio-u-"], Dashed, 60),
    ("harness-key", &["pat.", "sat."], Dotted, 68),
    ("heroku-key", &["HRKU-"], Dashed, 36),
    ("infracost-key", &["ico-"], Alphanumeric, 32),
    ("intra42-secret", &["s-s4t2ud-", "s-s4t2af-"], Alphanumeric, 64),
    ("mailgun-key", &["key-"], Hex, 32),
    ("new-relic-key", &["NRAK-", "NRII-", "NRJS-"], Dashed, 19),
    ("octopus-key", &["API-"], Capitals, 26),
    ("openshift-token", &["sha256~"], Dashed, 43),
    ("planetscale-token", &["pscale_tkn_", "pscale_oauth_", "pscale_pw_"], Dotted, 32),
    ("postman-key", &["PMAK-"], Dashed, 59),
    ("prefect-key", &["pnu_", "pnb_"], Alphanumeric, 36),
    ("pulumi-token", &["pul-"], Hex, 40),
    ("readme-key", &["rdme_"], Alphanumeric, 70),
    ("rubygems-key", &["rubygems_"], Hex, 48),
    ("scalingo-token", &["tk-us-"], Dashed, 48),
    ("settlemint-token", &["sm_aat_", "sm_pat_", "sm_sat_"], Alphanumeric, 16),
    ("shippo-token", &["shippo_live_", "shippo_test_"], Hex, 40),
    ("slack-token", &["xoxe.xox"], Dashed, 40),
    ("sonar-token", &["squ_", "sqp_", "sqa_"], Alphanumeric, 40),
    ("sourcegraph-token", &["sgp_"], Dashed, 40),
    ("square-token", &["sq0atp-", "sq0csp-"], Dashed, 22),
    ("square-token", &["EAAA"], Dashed, 56),
    ("twilio-key", &["SK"], Hex, 32),
    ("typeform-token", &["tfp_"], Dotted, 40),
    ("vault-token", &["s."], Alphanumeric, 24),
    ("yandex-key", &["AQVN"], Dashed, 35),
];

/// Addresses whose path is the secret.
#[rustfmt::skip]
pub const WEBHOOKS: &[&str] = &[
    "hooks.slack.com/services/", "hooks.slack.com/workflows/", "hooks.slack.com/triggers/", "discord.com/api/webhooks/",
    "discordapp.com/api/webhooks/", "webhook.office.com/webhookb2/", "hooks.zapier.com/hooks/catch/",
];

/// Formats that a prefix does not tell: each one's kind, a mark in it, and the bytes before and after that mark.
#[rustfmt::skip]
pub const MARKED: &[(&str, &str, RangeInclusive<usize>, RangeInclusive<usize>)] = &[
    ("azure-secret", "Q~", 4..=4, 31..=34),
    ("terraform-token", ".atlasv1.", 14..=14, 60..=90),
    ("maxmind-key", "_mmk", 36..=36, 0..=0),
    ("mailchimp-key", "-us", 32..=32, 1..=2),
    ("authress-key", ".acc_", 12..=50, 40..=160),
    ("authress-key", ".acc-", 12..=50, 40..=160),
];
