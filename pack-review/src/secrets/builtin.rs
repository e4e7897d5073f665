//! The built-in rules. Each needs a provider's own marker, so that hashes and other random text pass.

use super::{
    firebase,
    quoting::expand,
    rule::{IsPublic, LazyRegex, SecretRule},
};

/// A value with at most this entropy, in bits per byte, is a placeholder such as a row of `x`.
const MIN_ENTROPY: f64 = 3.0;

/// Kind, keywords, length of the fixed prefix, and pattern. A capture group, if any, is the value.
///
/// `quoting` has the parts that are named in braces. A pattern says what comes before the value only where
/// its prefix is common inside other text: in a binary file, a letter can directly precede a real token.
#[rustfmt::skip]
pub(super) const RULES: &[(&str, &[&str], usize, &str)] = &[
    ("age-secret-key", &["age-secret-key-1"], 15, r"AGE-SECRET-KEY-1[0-9A-Z]{58}"),
    ("amp-api-key", &["sgamp_"], 6, r"sgamp_[a-z]{2,8}_[0-9A-Z]{26}_[0-9a-f]{64}"),
    ("anthropic-api-key", &["sk-ant-"], 7, r"sk-ant-[a-z]{3,8}[0-9]{2}-[\w-]{60,}"),
    ("atlassian-api-token", &["atatt3"], 6, r"{start}(ATATT3[\w=-]{150,250})"),
    ("aws-access-key", &["akia", "asia"], 4, r"(?:^|[^A-Za-z0-9+/]|{escape})((?:AKIA|ASIA)[A-Z0-9]{16})(?:[^A-Za-z0-9+]|$)"),
    ("aws-bedrock-key", &["absk"], 4, r"(?:^|[^\w+/-]|{escape})(ABSK{base64}{80,}{padding}{0,2})|ABSKQmVkcm9ja0FQSUtleS{base64}{40,}{padding}{0,2}"),
    ("aws-bedrock-key", &["bedrock-api-key-"], 16, r"bedrock-api-key-{base64}{60,}{padding}{0,2}"),
    ("aws-secret-key", &["access_key", "accesskey", "access-key", "access.key", "access key", "secret_key", "secretkey", "secret-key", "secret.key"], 0,
        r"(?i:secret[_. -]?access[_. -]?key|(?:aws|s3a)[_.-]?secret[_.-]?key){assign}({base64}{40})(?:[^A-Za-z0-9+/=]|$)"),
    ("azure-client-secret", &["8q~"], 0, r"(?:^|[^\w~.-]|{escape})([\w~.-]{3}8Q~[\w~.-]{34})(?:[^\w~.-]|$)"),
    ("azure-storage-key", &["accountkey", "account_key"], 0, r"(?i:account_?key){assign}({base64}{86}{padding}{2})"),
    ("cerebras-api-key", &["csk-"], 4, r"{start}(csk-[a-z0-9]{48}\b)"),
    ("crates-io-token", &["cio"], 3, r"(?i:token|cargo login){assign}(cio[A-Za-z0-9]{32})\b"),
    ("cursor-api-key", &["crsr_"], 5, r"crsr_[A-Za-z0-9]{48,}"),
    ("cursor-api-key", &["key_"], 4, r"(?:^|[^\w./-]|{escape})(key_[0-9a-f]{64}\b)"),
    ("dashscope-api-key", &["dashscope_api_key"], 3, r"(?i:dashscope_api_key){assign}(sk-[0-9a-f]{32}\b)"),
    ("databricks-token", &["dapi"], 4, r"{start}(dapi[0-9a-f]{32}\b)"),
    ("deepseek-api-key", &["deepseek_api_key"], 3, r"(?i:deepseek_api_key){assign}(sk-[0-9a-f]{32}\b)"),
    ("digitalocean-token", &["dop_v1_", "doo_v1_", "dor_v1_"], 7, r"do[por]_v1_[0-9a-f]{64}"),
    ("docker-hub-token", &["dckr_pat_", "dckr_oat_"], 9, r"dckr_[po]at_[\w-]{27,}"),
    ("doppler-token", &["dp.pt.", "dp.st.", "dp.sa.", "dp.ct."], 6, r"dp\.(?:pt|st|sa|ct)\.(?:[a-z0-9_-]{2,35}\.)?[A-Za-z0-9]{40,44}"),
    ("github-copilot-token", &["tid="], 0, r"tid=[0-9a-f]{32};[\w=;.:-]+:([0-9a-f]{64})"),
    ("github-token", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], 4, r"{start}(gh[su]_[\w.-]{35,}[\w-])|gh[pousr]_[A-Za-z0-9]{36,}"),
    ("github-token", &["github_pat_"], 11, r"github_pat_\w{70,}"),
    ("gitlab-token", &["glpat-", "glptt-", "gloas-", "glcbt-"], 6, r"gl(?:pat|ptt|oas|cbt)-[\w-]{20,}(?:\.[0-9a-z]{2}\.[0-9a-z]{9})?"),
    ("gitlab-token", &["glrt-", "gldt-"], 5, r"{start}(gl(?:rt|dt)-[\w-]{20,})"),
    ("gemini-api-key", &["aq."], 3, r"(?:^|[^\w.-]|{escape})(AQ\.[\w-]{48,})"),
    ("google-api-key", &["aiza"], 4, r"(?:^|[^\w+/-]|{escape})(AIza[\w-]{35})(?:[^\w-]|$)"),
    ("google-oauth-secret", &["gocspx-"], 7, r"GOCSPX-[\w-]{28}"),
    ("google-oauth-token", &["ya29."], 5, r"ya29\.(?:[a-z]\.)?[\w-]{60,}"),
    ("google-oauth-token", &["1//0", r"1\/\/0"], 1, r"(?:^|[^\w+/-]|{escape})(1\\*/\\*/0[\w-]{80,})"),
    ("grafana-token", &["glsa_"], 5, r"glsa_[A-Za-z0-9]{32}_[0-9a-f]{8}"),
    ("grafana-token", &["glc_eyj"], 4, r"glc_eyJ[A-Za-z0-9+/]{60,}={0,2}"),
    ("groq-api-key", &["gsk_"], 4, r"{start}(gsk_[A-Za-z0-9]{52}\b)"),
    ("hugging-face-token", &["hf_"], 3, r"{start}(hf_[A-Za-z0-9]{34}\b)"),
    ("kimi-api-key", &["sk-kimi-"], 8, r"sk-kimi-[A-Za-z0-9]{48,}"),
    ("linear-api-key", &["lin_api_"], 8, r"lin_api_[A-Za-z0-9]{40}"),
    ("mistral-api-key", &["mistral_api_key", "codestral_api_key"], 0, r"(?i:(?:mi|code)stral_api_key){assign}([A-Za-z0-9]{32}\b)"),
    ("notion-token", &["ntn_"], 4, r"{start}(ntn_[0-9]{11}[A-Za-z0-9]{35}\b)"),
    ("npm-token", &["npm_"], 4, r"npm_[A-Za-z0-9]{36}\b"),
    ("nvidia-api-key", &["nvapi-"], 6, r"nvapi-[\w-]{60,}"),
    ("onepassword-token", &["ops_eyj"], 4, r"ops_eyJ[\w+/-]{200,}={0,2}"),
    ("openai-api-key", &["t3blbkfj", "sk-proj-", "sk-svcacct-", "sk-admin-"], 3,
        r"sk-[\w-]{20,100}T3BlbkFJ[\w-]{20,}|{start}(sk-(?:proj|svcacct|admin)-[\w-]{80,})"),
    // A JWT with the claim `https://api.openai.com/auth`, at each of base64's three alignments. Its signature is the value.
    ("openai-oauth-token", &["ly9hcgkub3blbmfplmnvbs9h", "yxbplm9wzw5has5jb20vyxv0", "l2fwas5vcgvuywkuy29tl2f1"], 0,
        r"(?:Ly9hcGkub3BlbmFpLmNvbS9h|YXBpLm9wZW5haS5jb20vYXV0|L2FwaS5vcGVuYWkuY29tL2F1)[\w-]*\.([\w-]{300,})"),
    ("openrouter-api-key", &["sk-or-v1-"], 9, r"sk-or-v1-[0-9a-f]{64}"),
    ("perplexity-api-key", &["pplx-"], 5, r"pplx-[A-Za-z0-9]{48}"),
    ("planetscale-token", &["pscale_"], 7, r"pscale_(?:tkn|pw|oauth)_[\w-]{32,64}"),
    ("postman-api-key", &["pmak-"], 5, r"PMAK-[0-9a-f]{24}-[0-9a-f]{34}"),
    // The header alone is common in code and manuals, so key material must follow: perhaps quoted, commented out
    // or with escaped line breaks.
    ("private-key", &["private key"], 0, concat!(
        r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----",
        r#"(?:[\s"'`,;+#*>]|//|\\+[nr]?|[A-Z][A-Za-z-]+: [^\n\\]*|&#?\w{2,6};|%0[AaDd]|`[nr]|<br ?/?>|[bru]\\*["']|\s\.\s)*"#,
        r#"({base64}{40}(?:[\s"'`,;#*>\\]*[A-Za-z0-9+/=])*)"#,
    )),
    ("private-key", &["private-lines:"], 0, r#"Private-Lines: [0-9]+(?:[\s"',]|\\+[nr]?)+([A-Za-z0-9+/=]{40,}(?:\r?\n[A-Za-z0-9+/=]{8,})*)"#),
    ("pulumi-token", &["pul-"], 4, r"{start}(pul-[0-9a-f]{40}\b)"),
    ("pypi-token", &["pypi-age"], 5, r"pypi-AgE[\w-]{70,}"),
    ("replicate-token", &["r8_"], 3, r"{start}(r8_[A-Za-z0-9]{37}\b)"),
    ("rubygems-api-key", &["rubygems_"], 9, r"rubygems_[0-9a-f]{48}"),
    ("sendgrid-api-key", &["sg."], 3, r"{start}(SG\.[\w-]{22}\.[\w-]{43})"),
    ("sentry-token", &["sntrys_", "sntryu_"], 7, r"sntrys_eyJ[\w+/=]{80,}|sntryu_[0-9a-f]{64}"),
    ("shopify-token", &["shpat_", "shpca_", "shppa_", "shpss_"], 6, r"shp(?:at|ca|pa|ss)_[0-9a-fA-F]{32}"),
    ("slack-token", &["xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xoxe-", "xapp-"], 5,
        r"(?:xox[bparse]|xapp)-[0-9]+-(?:[A-Za-z0-9]+-){0,3}[A-Za-z0-9]{20,}"),
    ("slack-webhook", &["hooks.slack.com"], 0, r"hooks\.slack\.com\\*/(?:services|workflows|triggers)\\*/(?:[A-Z0-9]{8,20}\\*/){2,3}([A-Za-z0-9]{23,})"),
    ("stripe-key", &["sk_live_", "rk_live_"], 8, r"[sr]k_live_[A-Za-z0-9]{24,}"),
    ("supabase-key", &["sbp_"], 4, r"{start}(sbp_[0-9a-f]{40}\b)"),
    ("supabase-key", &["sb_secret_"], 10, r"sb_secret_[\w-]{31,}"),
    ("tailscale-key", &["tskey-"], 6, r"tskey-[a-z]{3,8}-[A-Za-z0-9]{8,}-[A-Za-z0-9]{24,}"),
    ("terraform-token", &[".atlasv1."], 0, r"[A-Za-z0-9]{14}\.atlasv1\.[\w=-]{60,}"),
    ("together-api-key", &["tgp_v1_"], 7, r"tgp_v1_[\w-]{43}"),
    ("vaubaan-key", &["vbk_", "vbt_"], 4, r"vb[kt]_[0-9a-z]{40}"),
    ("vault-token", &["hvs.", "hvb."], 4, r"{start}(hv[sb]\.(?:[\w-]{90,}|[A-Za-z0-9]{24}\b))"),
    ("vercel-api-key", &["vck_"], 4, r"{start}(vck_[A-Za-z0-9]{24,})"),
    ("xai-api-key", &["xai-"], 4, r"xai-[A-Za-z0-9]{70,}"),
];

pub(super) fn rules() -> Vec<SecretRule> {
    let rule = |&(id, keywords, prefix, pattern): &(&str, &[&str], usize, &str)| SecretRule {
        id: id.to_owned(),
        keywords: keywords.iter().map(|&keyword| keyword.to_owned()).collect(),
        regex: Some(LazyRegex::trusted(&expand(pattern))),
        entropy: MIN_ENTROPY,
        prefix,
        skip_words: true,
        allowed_values: harmless_values(id).map(LazyRegex::trusted).into_iter().collect(),
        is_public: (id == "google-api-key").then_some::<IsPublic>(firebase::is_client_key),
        ..SecretRule::default()
    };
    RULES.iter().map(rule).collect()
}

/// Values that the provider itself prints in its manuals, and others that have a secret's shape.
fn harmless_values(kind: &str) -> Option<&'static str> {
    match kind {
        "aws-access-key" => Some("EXAMPLE(?:KEY)?$"),
        // Also a path or a name of several words that happens to have the key's length.
        "aws-secret-key" | "mistral-api-key" => Some("EXAMPLE(?:KEY)?$|^(?:/?[A-Z]?[a-z]{2,})+$"),
        // The storage emulator's fixed key.
        "azure-storage-key" => Some("^Eby8vdM02xNOcqFlqUwJ"),
        _ => None,
    }
}
