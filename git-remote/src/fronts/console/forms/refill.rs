//! Putting values into a form of a page that has been rendered.
//!
//! This reads only what the console's templates write: `<` and `>` occur nowhere but around a tag,
//! and the attributes that matter here are in double quotes.

use askama::filters::{Html, escape};

use super::{ID_FIELD, TOKEN_FIELD};

/// A tag without its brackets, and the text up to the next tag.
struct Tag {
    inside: String,
    after: String,
}

impl Tag {
    fn name(&self) -> &str {
        self.inside.split_whitespace().next().unwrap_or_default()
    }

    fn get(&self, attribute: &str) -> Option<&str> {
        Some(self.inside.split_once(&format!(" {attribute}=\""))?.1.split_once('"')?.0)
    }

    fn set_value(&mut self, value: &str) {
        let old = format!(" value=\"{}\"", self.get("value").unwrap_or_default());
        self.inside = format!("{} value=\"{value}\"", self.inside.replacen(&old, "", 1));
    }

    fn set_flag(&mut self, flag: &str, is_set: bool) {
        let flag = format!(" {flag}");
        self.inside = self.inside.replace(&flag, "") + if is_set { &flag } else { "" };
    }
}

/// A form's fields, with their values escaped as the templates escape them.
struct Values(Vec<(String, String)>);

impl Values {
    fn of(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    fn has(&self, name: &str, value: &str) -> bool {
        self.0.iter().any(|own| own.0 == name && own.1 == value)
    }

    /// A form's hidden fields say what it acts on, and which state of that the person saw.
    fn are_from(&self, form: &[Tag], action: &str) -> bool {
        let posts_there = |tag: &Tag| tag.get("action").or(tag.get("formaction")) == Some(action);
        let mut hidden = form.iter().filter(|tag| tag.get("type") == Some("hidden"));
        form.iter().any(posts_there)
            && form[0].get("method") == Some("post")
            && hidden.all(|tag| {
                let name = tag.get("name").unwrap_or_default();
                [TOKEN_FIELD, ID_FIELD].contains(&name)
                    || self.has(name, tag.get("value").unwrap_or_default())
            })
    }
}

/// `html` with `fields` in its form that posts to `action`, and that form unfolded. `None` if no
/// such form has the same hidden fields.
pub(super) fn refill(html: &str, action: &str, fields: &[(String, String)]) -> Option<String> {
    let escaped = |(name, value): &(String, String)| {
        let Ok(value) = escape(value, Html);
        (name.clone(), value.to_string())
    };
    let values = Values(fields.iter().map(escaped).collect());
    let (start, rest) = html.split_once('<')?;
    let parse = |piece: &str| {
        piece
            .split_once('>')
            .map(|(inside, after)| Tag { inside: inside.into(), after: after.into() })
    };
    let mut tags: Vec<_> = rest.split('<').map(parse).collect::<Option<_>>()?;
    let form = (0..tags.len())
        .filter(|&at| tags[at].name() == "form")
        .filter_map(|at| Some(at..at + tags[at..].iter().position(|tag| tag.name() == "/form")?))
        .find(|form| values.are_from(&tags[form.clone()], action))?;
    unfold(&mut tags[..form.start]);
    let mut name = String::new();
    for at in form {
        // An option has the name of the `select` before it.
        name = tags[at].get("name").map_or(name, str::to_owned);
        if fill(&mut tags[at], &name, &values) {
            unfold(&mut tags[..at]);
        }
    }
    let tags = tags.iter().map(|Tag { inside, after }| format!("<{inside}>{after}"));
    Some(start.to_owned() + &String::from_iter(tags))
}

/// Sets a control to what was sent for it. True if the control now has text.
fn fill(tag: &mut Tag, name: &str, values: &Values) -> bool {
    let is_chosen = |unnamed: &str| values.has(name, tag.get("value").unwrap_or(unnamed));
    match (tag.name(), tag.get("type"), values.of(name)) {
        ("input", Some("hidden"), Some(id)) if name == ID_FIELD => tag.set_value(id),
        ("input", Some("hidden"), _) => {}
        ("input", Some("radio" | "checkbox"), _) => tag.set_flag("checked", is_chosen("on")),
        ("option", _, Some(_)) => tag.set_flag("selected", is_chosen(tag.after.trim())),
        ("input", _, Some(text)) => {
            tag.set_value(text);
            return !text.is_empty();
        }
        ("textarea", _, Some(text)) => {
            // A browser drops one line break at the start of a textarea.
            tag.after = format!("{}{text}", if text.starts_with(['\r', '\n']) { "\n" } else { "" });
            return !text.is_empty();
        }
        _ => {}
    }
    false
}

/// Opens each `details` element that has not ended by the end of `before`.
fn unfold(before: &mut [Tag]) {
    let mut ended = 0;
    for tag in before.iter_mut().rev() {
        match tag.name() {
            "/details" => ended += 1,
            "details" if ended > 0 => ended -= 1,
            "details" => tag.set_flag("open", true),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(html: &str, fields: &[(&str, &str)]) -> Option<String> {
        refill(html, "/a", &Vec::from_iter(fields.iter().map(|&(a, b)| (a.into(), b.into()))))
    }

    #[test]
    fn each_kind_of_control_gets_its_value_as_text() {
        let form = r#"<form method="post" action="/a">"#;
        for (control, sent, expected) in [
            (
                r#"<input name="x" value="90d">"#,
                "\"><b",
                r#"<input name="x" value="&#34;&#62;&#60;b">"#,
            ),
            (r#"<input name="x" value="90d">"#, "", r#"<input name="x" value="">"#),
            (
                r#"<details><textarea name="x">old</textarea>"#,
                "\r\n</textarea>",
                "<details open><textarea name=\"x\">\n\r\n&#60;/textarea&#62;</textarea>",
            ),
            (
                r#"<input type="radio" name="x" value="a" checked><input type="radio" name="x" value="b">"#,
                "b",
                r#"<input type="radio" name="x" value="a"><input type="radio" name="x" value="b" checked>"#,
            ),
            (
                r#"<select name="x"><option value="" selected>None<option>b</select>"#,
                "b",
                r#"<select name="x"><option value="">None<option selected>b</select>"#,
            ),
        ] {
            let page = filled(&format!("{form}{control}</form>"), &[("x", sent)]);
            assert_eq!(page.unwrap(), format!("{form}{expected}</form>"));
        }
    }

    #[test]
    fn only_the_form_with_the_same_hidden_fields_is_filled_and_unfolded() {
        let form = |open: &str, id: &str, value: &str| {
            format!(
                r#"<details{open}><form method="post" action="/b"><input type="hidden" name="csrf" value="new">
                <input type="hidden" name="id" value="{id}"><input name="x"{value}><button formaction="/a"></form></details>"#
            )
        };
        let page = form("", "1", "") + &form("", "2", "");
        let expected = form("", "1", "") + &form(" open", "2", r#" value="typed""#);
        assert_eq!(filled(&page, &[("id", "2"), ("x", "typed")]), Some(expected));
        assert_eq!(filled(&page, &[("id", "3"), ("x", "typed")]), None);
        assert_eq!(filled("", &[]), None);
    }
}
