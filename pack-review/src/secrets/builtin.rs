//! The built-in rules. Each needs a provider's own marker, so that hashes and other random text pass.

use super::rule::{LazyRegex, SecretRule};

/// A value with at most this entropy, in bits per byte, is a placeholder such as a row of `x`.
const MIN_ENTROPY: f64 = 3.0;

/// Kind, keywords, length of the fixed prefix, and pattern. A capture group, if any, is the value.
///
/// A pattern starts with `\b` only where its prefix is common inside other text: in a binary file or after
/// `\n` or `%3D`, a letter can directly precede a real token.
#[rustfmt::skip]
pub(super) const RULES: &[(&str, &[&str], usize, &str)] = &[
    ("age-secret-key", &["age-secret-key-1"], 15, r"AGE-SECRET-KEY-1[0-9A-Z]{58}"),
    ("anthropic-api-key", &["sk-ant-"], 7, r"sk-ant-[a-z]{3,8}[0-9]{2}-[\w-]{60,}"),
    ("atlassian-api-token", &["atatt3"], 6, r"\bATATT3[\w=-]{150,250}"),
    ("aws-access-key", &["akia", "asia"], 4, r"(?:^|[^A-Za-z0-9+/]|\\[nt]|%3[Dd])((?:AKIA|ASIA)[A-Z0-9]{16})(?:[^A-Za-z0-9+]|$)"),
    ("aws-secret-key", &["secret_access_key", "secretaccesskey", "aws_secret_key"], 0,
        r#"(?i:secret_?access_?key|aws_secret_key)["']?[ \t]*(?:[:=]|=>|:=)[ \t]*["']?([A-Za-z0-9+/]{40})(?:[^A-Za-z0-9+/=]|$)"#),
    ("azure-client-secret", &["8q~"], 0, r"(?:^|[^\w~.-])([\w~.-]{3}8Q~[\w~.-]{34})(?:[^\w~.-]|$)"),
    ("azure-storage-key", &["accountkey="], 0, r"(?i:AccountKey)=([A-Za-z0-9+/]{86}==)"),
    ("crates-io-token", &["cargo_registry_token", "token = \"cio"], 3, r#"(?:CARGO_REGISTRY_TOKEN|token)[ "':=]{1,5}(cio[A-Za-z0-9]{32})\b"#),
    ("databricks-token", &["dapi"], 4, r"\bdapi[0-9a-f]{32}\b"),
    ("digitalocean-token", &["dop_v1_", "doo_v1_", "dor_v1_"], 7, r"do[por]_v1_[0-9a-f]{64}"),
    ("docker-hub-token", &["dckr_pat_", "dckr_oat_"], 9, r"dckr_[po]at_[\w-]{27,}"),
    ("doppler-token", &["dp.pt.", "dp.st.", "dp.sa.", "dp.ct."], 6, r"dp\.(?:pt|st|sa|ct)\.(?:[a-z0-9_-]{2,35}\.)?[A-Za-z0-9]{40,44}"),
    ("github-token", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], 4, r"\bgh[su]_[\w.-]{35,}[\w-]|gh[pousr]_[A-Za-z0-9]{36,}"),
    ("github-token", &["github_pat_"], 11, r"github_pat_\w{70,}"),
    ("gitlab-token", &["glpat-", "glptt-", "gloas-", "glcbt-"], 6, r"gl(?:pat|ptt|oas|cbt)-[\w-]{20,}(?:\.[0-9a-z]{2}\.[0-9a-z]{9})?"),
    ("gitlab-token", &["glrt-", "gldt-"], 5, r"\bgl(?:rt|dt)-[\w-]{20,}"),
    ("google-api-key", &["aiza"], 4, r"(?:^|[^\w+/-]|\\[nt])(AIza[\w-]{35})(?:[^\w-]|$)"),
    ("google-oauth-secret", &["gocspx-"], 7, r"GOCSPX-[\w-]{28}"),
    ("grafana-token", &["glsa_"], 5, r"glsa_[A-Za-z0-9]{32}_[0-9a-f]{8}"),
    ("grafana-token", &["glc_eyj"], 4, r"glc_eyJ[A-Za-z0-9+/]{60,}={0,2}"),
    ("groq-api-key", &["gsk_"], 4, r"\bgsk_[A-Za-z0-9]{52}\b"),
    ("hugging-face-token", &["hf_"], 3, r"\bhf_[A-Za-z0-9]{34}\b"),
    ("linear-api-key", &["lin_api_"], 8, r"lin_api_[A-Za-z0-9]{40}"),
    ("notion-token", &["ntn_"], 4, r"\bntn_[0-9]{11}[A-Za-z0-9]{35}\b"),
    ("npm-token", &["npm_"], 4, r"npm_[A-Za-z0-9]{36}\b"),
    ("onepassword-token", &["ops_eyj"], 4, r"ops_eyJ[\w+/-]{200,}={0,2}"),
    ("openai-api-key", &["t3blbkfj", "sk-proj-", "sk-svcacct-", "sk-admin-"], 3,
        r"sk-[\w-]{20,100}T3BlbkFJ[\w-]{20,}|\bsk-(?:proj|svcacct|admin)-[\w-]{80,}"),
    ("openrouter-api-key", &["sk-or-v1-"], 9, r"sk-or-v1-[0-9a-f]{64}"),
    ("planetscale-token", &["pscale_"], 7, r"pscale_(?:tkn|pw|oauth)_[\w-]{32,64}"),
    ("postman-api-key", &["pmak-"], 5, r"PMAK-[0-9a-f]{24}-[0-9a-f]{34}"),
    // The header alone is common in code and manuals, so key material must follow: perhaps quoted, commented out
    // or with escaped line breaks.
    ("private-key", &["private key"], 0, concat!(
        r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----",
        r#"(?:[\s"'`,;+#*>]|//|\\+[nr]?|[A-Z][A-Za-z-]+: [^\n\\]*)*"#,
        r#"([A-Za-z0-9+/]{40}(?:[\s"'`,;#*>\\]*[A-Za-z0-9+/=])*)"#,
    )),
    ("private-key", &["private-lines:"], 0, r"Private-Lines: [0-9]+\s+([A-Za-z0-9+/=]{40,}(?:\r?\n[A-Za-z0-9+/=]{8,})*)"),
    ("pulumi-token", &["pul-"], 4, r"\bpul-[0-9a-f]{40}\b"),
    ("pypi-token", &["pypi-age"], 5, r"pypi-AgE[\w-]{70,}"),
    ("rubygems-api-key", &["rubygems_"], 9, r"rubygems_[0-9a-f]{48}"),
    ("sendgrid-api-key", &["sg."], 3, r"\bSG\.[\w-]{22}\.[\w-]{43}"),
    ("sentry-token", &["sntrys_", "sntryu_"], 7, r"sntrys_eyJ[\w+/=]{80,}|sntryu_[0-9a-f]{64}"),
    ("shopify-token", &["shpat_", "shpca_", "shppa_", "shpss_"], 6, r"shp(?:at|ca|pa|ss)_[0-9a-fA-F]{32}"),
    ("slack-token", &["xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xoxe-", "xapp-"], 5,
        r"(?:xox[bparse]|xapp)-[0-9]+-(?:[A-Za-z0-9]+-){0,3}[A-Za-z0-9]{20,}"),
    ("slack-webhook", &["hooks.slack.com"], 0, r"hooks\.slack\.com/(?:services|workflows|triggers)/(?:[A-Z0-9]{8,20}/){2,3}([A-Za-z0-9]{23,})"),
    ("stripe-key", &["sk_live_", "rk_live_"], 8, r"[sr]k_live_[A-Za-z0-9]{24,}"),
    ("supabase-key", &["sbp_"], 4, r"\bsbp_[0-9a-f]{40}\b"),
    ("supabase-key", &["sb_secret_"], 10, r"sb_secret_[\w-]{31,}"),
    ("tailscale-key", &["tskey-"], 6, r"tskey-[a-z]{3,8}-[A-Za-z0-9]{8,}-[A-Za-z0-9]{24,}"),
    ("terraform-token", &[".atlasv1."], 0, r"[A-Za-z0-9]{14}\.atlasv1\.[\w=-]{60,}"),
    ("vaubaan-key", &["vbk_", "vbt_"], 4, r"vb[kt]_[0-9a-z]{40}"),
    ("vault-token", &["hvs.", "hvb."], 4, r"\bhv[sb]\.(?:[\w-]{90,}|[A-Za-z0-9]{24}\b)"),
];

pub(super) fn rules() -> Vec<SecretRule> {
    let rule = |&(id, keywords, prefix, pattern): &(&str, &[&str], usize, &str)| SecretRule {
        id: id.to_owned(),
        keywords: keywords.iter().map(|&keyword| keyword.to_owned()).collect(),
        regex: Some(LazyRegex::trusted(pattern)),
        entropy: MIN_ENTROPY,
        prefix,
        skip_words: true,
        allowed_values: published_values(id).map(LazyRegex::trusted).into_iter().collect(),
        ..SecretRule::default()
    };
    RULES.iter().map(rule).collect()
}

/// Values that the provider itself prints in its manuals.
fn published_values(kind: &str) -> Option<&'static str> {
    match kind {
        "aws-access-key" | "aws-secret-key" => Some("EXAMPLE(?:KEY)?$"),
        // The storage emulator's fixed key.
        "azure-storage-key" => Some("^Eby8vdM02xNOcqFlqUwJ"),
        _ => None,
    }
}
