//! Bypasses as a Slack message.

use serde_json::{Value, json};

use super::card::{escape, link, section};
use crate::domain::{
    Urls,
    bypass::{Bypass, News, REPLACE_THE_KEY},
    text::{self, count},
};

pub(super) fn message(news: &News, urls: &Urls) -> Value {
    let title = match (news.leaked_credential_count, &news.first[..]) {
        (0, [only]) => format!("Bypass of the gateway in {}", only.line()),
        (0, _) => format!("Bypass of the gateway: {} went around it", count(news.count, "move")),
        (leaked, _) => format!(
            "Leaked credential: {} under the gateway's identity that it did not make",
            count(leaked, "move")
        ),
    };
    let line = |bypass: &Bypass| {
        let leaked = if bypass.leaked_credential { ", with the leaked credential" } else { "" };
        format!("• {}{leaked} (bypass {})", text::cut(&bypass.line(), 200), bypass.id)
    };
    let left = news.count.saturating_sub(news.first.len());
    let lines = news.first.iter().map(line).chain((left > 0).then(|| format!("… and {left} more")));
    let advice = match news.leaked_credential_count {
        0 => {
            "No rule has judged these changes. An admin should check them, and then run: vaubaan bypass acknowledge ID"
        }
        _ => REPLACE_THE_KEY,
    };
    let blocks = [
        section(std::slice::from_ref(&title)),
        section(&Vec::from_iter(lines)),
        section(&[advice.to_owned()]),
        link(&format!("{}/bypasses", urls.base()), "See the bypasses"),
    ];
    json!({ "text": escape(&text::plain(title)), "blocks": blocks })
}
