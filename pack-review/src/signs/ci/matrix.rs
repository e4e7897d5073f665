//! The values that a job's matrix gives each of its names.

use std::collections::BTreeMap;

use super::{
    context::{Context, entries},
    value::Value,
};
use crate::workflow::yaml::Node;

type Columns = BTreeMap<String, Vec<Value>>;

/// Adds the names `matrix.…` to the context. Which values occur together is not kept.
pub(super) fn apply(job: &Node, context: &mut Context) {
    context.forget("matrix.");
    let matrix = job.get("strategy").and_then(|strategy| strategy.get("matrix"));
    let mut columns = Columns::new();
    for (key, axis) in entries(matrix).filter(|(key, _)| !matches!(*key, "include" | "exclude")) {
        let rows = if axis.text().is_some() { std::slice::from_ref(axis) } else { axis.items() };
        add_rows(&format!("matrix.{key}"), rows, false, context, &mut columns);
    }
    let include = matrix.and_then(|matrix| matrix.get("include"));
    let has_axes = !columns.is_empty();
    add_rows(
        "matrix",
        include.map(Node::items).unwrap_or_default(),
        has_axes,
        context,
        &mut columns,
    );
    let is_computed = include.is_some_and(|it| it.text().is_some());
    for (name, mut values) in columns {
        values.extend(is_computed.then(Value::unknown));
        context.set(&name, values);
    }
}

/// A name that only some rows have, or that `extends` only some combinations, can also be empty.
fn add_rows(prefix: &str, rows: &[Node], extends: bool, context: &Context, columns: &mut Columns) {
    let mut added = BTreeMap::<String, (usize, Vec<Value>)>::new();
    for row in rows {
        let mut cells = Columns::new();
        flatten(prefix, row, context, &mut cells);
        for (name, values) in cells {
            let (rows_with_name, all) = added.entry(name).or_default();
            *rows_with_name += 1;
            all.extend(values);
        }
    }
    for (name, (rows_with_name, values)) in added {
        let column = columns.entry(name).or_default();
        if column.is_empty() && (extends || rows_with_name < rows.len()) {
            column.push(Value::Text(String::new()));
        }
        column.extend(values);
    }
}

fn flatten(name: &str, node: &Node, context: &Context, cells: &mut Columns) {
    if !context.budget.spend(name.len()) {
        return;
    }
    for value in node.text().map(|scalar| context.values(scalar)).unwrap_or_default() {
        cells.entry(name.to_owned()).or_default().extend(value.items().map(Value::typed));
    }
    node.items().iter().for_each(|item| flatten(name, item, context, cells));
    for (key, value) in node.entries() {
        flatten(&format!("{name}.{key}"), value, context, cells);
    }
}
