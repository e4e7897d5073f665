//! `vaubaan setup --agent`: each agent's own files.

use std::fs;

use tests::*;

const URL: &str = "https://gateway.invalid/mcp";
const CODEX: &str = "home/.codex/config.toml";

fn apply(sandbox: &Sandbox, agent: &str) -> Output {
    sandbox
        .vaubaan(&["setup", "--url", "https://gateway.invalid", "--apply", "--agent", agent])
        .run()
}

fn read(sandbox: &Sandbox, path: &str) -> String {
    fs::read_to_string(sandbox.path().join(path)).unwrap()
}

/// What a file with `text` holds after `setup`, which a second run must leave as it is.
fn merged(agent: &str, path: &str, text: &str) -> String {
    let sandbox = Sandbox::default();
    sandbox.write(path, text);
    apply(&sandbox, agent).succeeds();
    let once = read(&sandbox, path);
    apply(&sandbox, agent).succeeds().never_says("Wrote");
    once
}

#[test]
fn each_agent_gets_its_own_files_and_its_own_way_of_naming_the_key() {
    let sandbox = Sandbox::default();
    let server = |path| {
        serde_json::from_str::<Value>(&read(&sandbox, path)).unwrap()["mcpServers"]["vaubaan"]
            .take()
    };
    apply(&sandbox, "Cursor").succeeds();
    let headers = json!({ "Authorization": "Bearer ${env:VAUBAAN_KEY}" });
    assert_eq!(server(".cursor/mcp.json"), json!({ "url": URL, "headers": headers }));
    apply(&sandbox, "codex").succeeds();
    let table =
        format!("[mcp_servers.vaubaan]\nbearer_token_env_var = \"VAUBAAN_KEY\"\nurl = \"{URL}\"\n");
    assert_eq!(read(&sandbox, CODEX), table);
    assert!(!sandbox.path().join(".mcp.json").exists());
    apply(&sandbox, "claude").succeeds();
    assert_eq!(server(".mcp.json")["headers"]["Authorization"], "Bearer ${VAUBAAN_KEY}");
    assert_eq!(read(&sandbox, "CLAUDE.md"), read(&sandbox, "AGENTS.md"));
}

#[test]
fn a_json_file_keeps_its_comments_order_numbers_and_line_ends() {
    let start = "{\r\n  // mine\r\n  \"z\": 1.10,\r\n  \"mcpServers\": {\r\n    \"other\": { \"command\": \"x\" }, /* too */\r\n";
    let after = merged("cursor", ".cursor/mcp.json", &format!("\u{feff}{start}  }},\r\n}}\r\n"));
    assert!(after.starts_with(start) && after.contains(URL), "{after}");
    assert!(!after.replace("\r\n", "").contains('\n'), "{after:?}");

    let own = r#"{"mcpServers": {"vaubaan": {"url": "old", "timeout": 9, "headers": {"X": "y"}}}}"#;
    let after: Value = serde_json::from_str(&merged("claude", ".mcp.json", own)).unwrap();
    let entry = &after["mcpServers"]["vaubaan"];
    assert_eq!(
        json!([entry["url"], entry["timeout"], entry["headers"]["X"]]),
        json!([URL, 9, "y"])
    );
}

#[test]
fn a_toml_file_keeps_all_that_it_had() {
    for before in [
        "\u{feff}# mine\r\nmodel = 'm' # too\r\n\r\n[mcp_servers.other]\r\ncommand = 'x'\r\n\r\n[tui]\r\n# a = 1\r\n",
        "# model = 'm'\n",
        "mcp_servers.other.command = 'x'\n",
    ] {
        let after = merged("codex", CODEX, before);
        assert!(after.starts_with(before) && after.contains(URL), "{after:?}");
        assert_eq!(after.replace("\r\n", "").contains('\n'), !before.contains('\r'));
    }
    let inline = merged("codex", CODEX, "mcp_servers = { other = { command = 'x' } }\n");
    assert!(inline.contains("other = { command = 'x' }") && inline.contains(URL), "{inline}");
    let own = merged("codex", CODEX, "[mcp_servers.vaubaan]\nurl = 'old' # ours\nenabled = true\n");
    assert!(own.contains(&format!("url = \"{URL}\" # ours\nenabled = true\n")), "{own}");
}

#[test]
fn a_toml_file_that_cannot_be_merged_is_named_and_neither_changed_nor_quoted() {
    let sandbox = Sandbox::default();
    for (text, words) in [("\ntoken = hidden\n", "line 2"), ("mcp_servers = 1\n", "not a table")] {
        sandbox.write(CODEX, text);
        apply(&sandbox, "codex").exits(1).says("config.toml").says(words).never_says("hidden");
        assert_eq!(read(&sandbox, CODEX), text);
    }
}
