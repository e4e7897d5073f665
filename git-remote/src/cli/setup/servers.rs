//! Adding the gateway to a list of MCP servers, and keeping the file's other entries, comments and layout.
//!
//! In an earlier entry of ours, only our own fields are set. One that starts a program is replaced whole.

use anyhow::{Context, Result, anyhow};
use jsonc_parser::{
    ParseOptions,
    cst::{CstInputValue, CstObject, CstRootNode},
};
use serde_json::Value;
use toml_edit::{DocumentMut, Item, Table, TableLike, TomlError};

pub(super) const OURS: &str = "vaubaan";
const BOM: char = '\u{feff}';

/// `server` has texts and objects of them. A byte order mark is dropped, as JSON allows none.
pub(super) fn in_json(text: &str, list: &str, server: &Value) -> Result<String> {
    let options = ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        ..ParseOptions::default()
    };
    let root =
        CstRootNode::parse(text.trim_start_matches(BOM), &options).context("it is not JSON")?;
    let top = root.object_value_or_create().context("it is not a JSON object")?;
    let servers =
        top.object_value_or_create(list).with_context(|| format!("its {list} is not an object"))?;
    let is_program = servers.object_value(OURS).is_some_and(|it| it.get("command").is_some());
    if let Some(earlier) = servers.get(OURS).filter(|_| is_program) {
        earlier.remove();
    }
    set_fields(&servers.object_value_or_set(OURS), server);
    Ok(root.to_string())
}

fn set_fields(object: &CstObject, fields: &Value) {
    for (name, value) in fields.as_object().into_iter().flatten() {
        match (value.as_str().map(CstInputValue::from), object.get(name)) {
            (None, _) => set_fields(&object.object_value_or_set(name), value),
            (Some(text), Some(field)) => field.set_value(text),
            (Some(text), None) => drop(object.append(name, text)),
        }
    }
}

/// `server` has only texts.
pub(super) fn in_toml(text: &str, list: &str, server: &Value) -> Result<String> {
    let body = text.trim_start_matches(BOM);
    let mut document: DocumentMut = body.parse().map_err(|why| not_toml(body, &why))?;
    let mut new_list = Table::new();
    new_list.set_implicit(true);
    let servers = document.entry(list).or_insert(Item::Table(new_list)).as_table_like_mut();
    let servers = servers.with_context(|| format!("its {list} is not a table"))?;
    let is_new = servers.get(OURS).is_none_or(|earlier| earlier.get("command").is_some());
    if is_new {
        servers.insert(OURS, Item::Table(Table::new()));
    }
    let entry = servers.get_mut(OURS).and_then(Item::as_table_like_mut);
    if !set_keys(entry.with_context(|| format!("its {list}.{OURS} is not a table"))?, server) {
        return Ok(text.to_owned());
    }
    if is_new {
        move_to_end(&mut document, list);
    }
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let merged = document.to_string().replace("\r\n", "\n").replace('\n', newline);
    Ok(format!("{}{merged}", &text[..text.len() - body.len()]))
}

/// Whether any key had to be set.
fn set_keys(table: &mut dyn TableLike, fields: &Value) -> bool {
    let mut has_changed = false;
    for (name, value) in fields.as_object().into_iter().flatten() {
        let (item, text) = (table.entry(name).or_insert(Item::None), value.as_str());
        if item.as_str() != text {
            let mut new = toml_edit::Value::from(text.unwrap_or_default());
            if let Some(old) = item.as_value() {
                *new.decor_mut() = old.decor().clone();
            }
            (*item, has_changed) = (Item::Value(new), true);
        }
    }
    has_changed
}

/// Puts our table below the file's last comments, so that they stay with the table that they were in.
fn move_to_end(document: &mut DocumentMut, list: &str) {
    let comments = document.trailing().as_str().unwrap_or_default().trim_end().to_owned();
    let Some(table) = document[list][OURS].as_table_mut() else { return };
    table.set_position(Some(isize::MAX));
    if !comments.is_empty() {
        table.decor_mut().set_prefix(format!("{comments}\n\n"));
    }
    document.set_trailing("");
}

/// The parser's own text quotes the line, which may hold a secret.
fn not_toml(text: &str, why: &TomlError) -> anyhow::Error {
    let before = text.bytes().take(why.span().map_or(0, |span| span.start));
    let line = before.filter(|&byte| byte == b'\n').count() + 1;
    anyhow!("it is not TOML: line {line}: {}", why.message())
}
