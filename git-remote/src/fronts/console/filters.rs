//! How templates show text and times. Text from outside goes through `visible`, `lines` or `prose`.

use std::fmt::Display;

use askama::{Result, Values, filters::Safe};

use crate::{
    clock,
    domain::{Time, text},
};

/// Appends `text` as HTML, with each deceptive character but those in `kept` shown by its number.
pub(super) fn write_visible(html: &mut String, text: &str, kept: &[char]) {
    for c in text.chars() {
        match c {
            '&' => html.push_str("&amp;"),
            '<' => html.push_str("&lt;"),
            '>' => html.push_str("&gt;"),
            '"' => html.push_str("&quot;"),
            c if text::is_deceptive(c) && !kept.contains(&c) => {
                html.push_str(&format!("<span class=\"unseen\">U+{:04X}</span>", u32::from(c)));
            }
            c => html.push(c),
        }
    }
}

fn isolated(text: &str, kept: &[char]) -> String {
    let mut html = "<bdi>".to_owned();
    write_visible(&mut html, text, kept);
    html + "</bdi>"
}

/// One line.
#[askama::filter_fn]
pub fn visible(text: impl Display, _: &dyn Values) -> Result<Safe<String>> {
    Ok(Safe(isolated(&text.to_string(), &[])))
}

/// Text whose line breaks and tabs are meant.
#[askama::filter_fn]
pub fn lines(text: impl Display, _: &dyn Values) -> Result<Safe<String>> {
    Ok(Safe(isolated(text.to_string().replace("\r\n", "\n").trim_end(), &['\n', '\t'])))
}

/// A sentence that quotes in backticks.
#[askama::filter_fn]
pub fn prose(text: impl Display, _: &dyn Values) -> Result<Safe<String>> {
    let (text, mut html) = (text.to_string(), String::new());
    let mut rest = text.as_str();
    while let Some((before, after)) = rest.split_once('`')
        && let Some((quoted, after)) = after.split_once('`')
    {
        write_visible(&mut html, before, &['\n']);
        html += &format!("<code>{}</code>", isolated(quoted, &[]));
        rest = after;
    }
    write_visible(&mut html, rest, &['\n']);
    Ok(Safe(html))
}

/// "3 hours ago" or "in 2 days", with the exact time as its tooltip.
#[askama::filter_fn]
pub fn relative(time: &Time, _: &dyn Values) -> Result<Safe<String>> {
    let words = distance(*time, clock::now());
    Ok(Safe(format!("<time datetime=\"{time}\" title=\"{time}\">{words}</time>")))
}

fn distance(time: Time, now: Time) -> String {
    let minutes = (time.since(now).max(now.since(time)).as_secs() as usize + 30) / 60;
    let span = match minutes {
        0 if time <= now => return "just now".to_owned(),
        0..60 => text::count(minutes.max(1), "minute"),
        60..2880 => text::count((minutes + 30) / 60, "hour"),
        _ => text::count((minutes + 720) / 1440, "day"),
    };
    if time <= now { format!("{span} ago") } else { format!("in {span}") }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::time::{DAY, HOUR};

    #[test]
    fn markup_and_hidden_characters_become_text() {
        assert_eq!(
            isolated("<b>\u{202e}\t&", &['\t']),
            "<bdi>&lt;b&gt;<span class=\"unseen\">U+202E</span>\t&amp;</bdi>"
        );
    }

    #[test]
    fn distances_are_rounded_and_have_a_direction() {
        let now = clock::now();
        assert_eq!(distance(now, now), "just now");
        assert_eq!(distance(now - HOUR, now), "1 hour ago");
        assert_eq!(distance(now + 3 * DAY - HOUR, now), "in 3 days");
    }
}
