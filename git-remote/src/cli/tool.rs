//! `vaubaan tool`: one call of an MCP tool, for an agent or a script that has no MCP client.

use std::{io, process::ExitCode};

use anyhow::{Context, Result, bail};
use serde_json::{Map, Value, json};

use super::{Client, Output, say};
use crate::settings::Values;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  vaubaan tool\n  \
    vaubaan tool get_issue '{\"repository\": \"acme/app\", \"number\": 12}'\n\n\
    It uses the mission's key in VAUBAAN_KEY.")]
pub(super) struct Args {
    /// The tool. Without one, the mission's tools are listed
    name: Option<String>,
    /// Its arguments as a JSON object, or - to read them from standard input
    arguments: Option<String>,
}

pub(super) async fn run(args: Args, values: &Values, out: Output) -> Result<ExitCode> {
    let key = super::client::mission_key()
        .context("There is no key. Set VAUBAAN_KEY to the mission's key.")?;
    let client = Client::for_agent(values, key)?;
    let Some(name) = args.name else {
        let tools = ask(&client, "tools/list", json!({})).await?["tools"].take();
        out.print(&tools, |tools| {
            for tool in tools.as_array().into_iter().flatten() {
                show(tool["name"].as_str().unwrap_or_default(), &tool["description"]);
            }
        })?;
        return Ok(ExitCode::SUCCESS);
    };
    let call = json!({ "name": name, "arguments": arguments(args.arguments)? });
    let result = ask(&client, "tools/call", call).await?;
    let (answer, failed) = (&result["structuredContent"], result["isError"] == true);
    if failed && !out.json {
        bail!("{}", answer["message"].as_str().unwrap_or_default());
    }
    out.print(answer, |answer| show("", answer))?;
    Ok(if failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn arguments(typed: Option<String>) -> Result<Map<String, Value>> {
    let text = match typed.as_deref() {
        None => return Ok(Map::new()),
        Some("-") => io::read_to_string(io::stdin()).context("cannot read the arguments")?,
        Some(text) => text.to_owned(),
    };
    serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .context(r#"The arguments must be one JSON object, as in '{"repository": "acme/app"}'"#)
}

/// The result of one JSON-RPC request. The answer is JSON, or an event stream that ends with it.
async fn ask(client: &Client, method: &str, params: Value) -> Result<Value> {
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
    let response = client.any_response(client.mcp().json(&request)).await?;
    let (status, text) =
        (response.status(), response.text().await.context("the answer broke off")?);
    let mut messages = text.lines().map(|line| line.strip_prefix("data:").unwrap_or(line)).rev();
    let mut message =
        messages.find_map(|it| serde_json::from_str(it).ok().filter(Value::is_object));
    if let Some(why) = message.as_ref().and_then(|it| it["error"]["message"].as_str()) {
        bail!("{why}");
    }
    let result = message.as_mut().map(|it| it["result"].take()).filter(Value::is_object);
    result.with_context(|| {
        format!("The answer ({status}) is not from a gateway's MCP tools. Check VAUBAAN_URL.")
    })
}

/// Prints each value that is not null, after the keys that lead to it.
fn show(path: &str, value: &Value) {
    let below = |key: &str| if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
    match value {
        Value::Null => {}
        Value::Object(fields) => fields.iter().for_each(|(key, value)| show(&below(key), value)),
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(n, item)| show(&below(&n.to_string()), item));
        }
        Value::String(text) if text.contains('\n') => {
            say!("{path}:");
            text.lines().for_each(|line| say!("  | {line}"));
        }
        Value::String(text) => say!("{path}: {text}"),
        other => say!("{path}: {other}"),
    }
}
