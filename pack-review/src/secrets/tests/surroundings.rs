//! What stands around a value: quoting that must not hide it, and configurations that make it public.

use super::*;

fn kinds(text: &str) -> String {
    Vec::from_iter(scan(text).into_iter().map(|hit| hit.kind)).join(" ")
}

/// The text as it is, as a JSON string, as a JSON string within another, and as XML.
fn quoted(text: &str) -> [String; 4] {
    let json = |text: &str| serde_json::to_string(text).unwrap();
    let xml = text.replace('&', "&amp;").replace('"', "&quot;").replace('\'', "&#39;");
    let xml = xml.replace('<', "&lt;").replace('>', "&gt;").replace('\n', "&#10;");
    [text.to_owned(), json(text), json(&json(text)), xml]
}

#[test]
fn an_assignment_is_found_however_it_is_quoted() {
    let values = [
        ("aws-secret-key", "aws_secret_access_key", "<a20>/<a19>"),
        ("aws-secret-key", "SecretAccessKey", "+<a39>"),
        ("azure-storage-key", "AccountKey", "<a86>=="),
        ("crates-io-token", "CARGO_REGISTRY_TOKEN", "cio<a32>"),
        ("mistral-api-key", "MISTRAL_API_KEY", "<a32>"),
    ];
    for form in [
        r#"client(NAME="VALUE")"#,
        r#"os.environ["NAME"] = 'VALUE'"#,
        r#"NAME: Optional[str] = r"""VALUE""""#,
        "NAME = (\n    b'VALUE'\n)",
        r##"const NAME: &'static str = r#"VALUE"#;"##,
        "NAME := `VALUE`",
        r#"NAME: aws.String("VALUE"),"#,
        r#"var NAME string = @"VALUE";"#,
        "'NAME' => 'VALUE',",
        "NAME <- 'VALUE'",
        "NAME ?= VALUE",
        r#"setenv("NAME", "VALUE")"#,
        "ENV NAME VALUE",
        "${NAME:-VALUE}",
        "NAME: >-\r\n  VALUE\r\n",
        "- name: NAME\n  value: \"VALUE\"",
        r#"{"name": "NAME", "value": "VALUE"}"#,
        "variable \"NAME\" {\n  type = string\n  default = \"VALUE\"\n}",
        r#"<add key="NAME" value="VALUE"/>"#,
        "<NAME>VALUE</NAME>",
        "<NAME><![CDATA[VALUE]]></NAME>",
        "<key>NAME</key>\n<string>VALUE</string>",
        "?NAME%3DVALUE&a",
    ] {
        for (kind, name, value) in values {
            let text = form.replace("NAME", name).replace("VALUE", &made_up(value, 3));
            // Markup within markup is not read.
            for text in quoted(&text).iter().filter(|text| !text.contains("&lt;/key")) {
                assert_eq!(kinds(text), kind, "{text}");
            }
        }
    }
}

#[test]
fn an_escape_next_to_a_token_does_not_hide_it() {
    let escapes = [r"\n", r"\\r", r"\t", r"\u0022", r"\x27", "%20", "%253D", r"\u001b[32m", "`n"];
    for &(kind, _, template) in SAMPLES {
        let token = made_up(template, 7);
        for escape in escapes {
            assert_eq!(kinds(&format!("a{escape}{token}{escape}")), kind, "{escape}{token}");
        }
    }
}

#[test]
fn escapes_within_a_value_do_not_hide_it() {
    for (kind, template) in [
        ("aws-secret-key", r#""SecretAccessKey":"<a9>\/<a9>\u002B<a20>""#),
        ("aws-secret-key", "secret-access-key=<a9>%2F<a30>"),
        ("azure-storage-key", r"AccountKey\u003d<a40>\/<a45>\u003d\u003d"),
        ("aws-bedrock-key", r#""ABSK<a30>\/<a96>=""#),
        ("slack-webhook", r"hooks.slack.com\/services\/T<U10>\/B<U10>\/<a24>"),
        ("private-key", r"-----BEGIN PRIVATE KEY-----\n<a20>\/<a43>\n"),
        ("private-key", "-----BEGIN PRIVATE KEY-----&#xD;&#10;<a64>&#10;"),
        ("private-key", "b'-----BEGIN PRIVATE KEY-----\\n'\n  b'<a64>\\n'"),
        ("private-key", r"Private-Lines: 1\r\n<a48>\r\n"),
    ] {
        assert_eq!(kinds(&made_up(template, 3)), kind, "{template}");
    }
}

#[test]
fn a_name_does_not_make_a_secret_of_what_merely_follows_it() {
    for template in [
        "AWS_SECRET_ACCESS_KEY=\nCOMMIT=<h40>",
        "AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}\n- uses: a/b@<h40>",
        "secretAccessKey: readTheSecretFromTheEnvironmentVariables()",
        "aws_secret_access_key = <a41>",
        "cache_key_<h64> cache/key_<h64>",
        "<a30>ABSK<a200>",
    ] {
        assert_eq!(kinds(&made_up(template, 3)), "", "{template}");
    }
}

fn with_google_keys(text: &str) -> String {
    text.replace("PUBLIC_VALUE", &made_up("AIza<a35>", 1))
        .replace("SECRET_VALUE", &made_up("AIza<a35>", 2))
}

const FIREBASE_CLIENTS: &[&str] = &[
    "const firebaseConfig = {\r\n  apiKey: \"PUBLIC_VALUE\", // (public)\r\n  authDomain: \"a.firebaseapp.com\",\r\n};",
    "initializeApp({projectId:'a',authDomain:'login.example.com',apiKey:'PUBLIC_VALUE'})",
    r#"{"projectId": "a", "appId": "1:12:web:ab", "apiKey": "PUBLIC_VALUE"}"#,
    "x = {\n apiKey: process.env.FB_API_KEY || 'PUBLIC_VALUE',\n messagingSenderId: process.env.FB_MESSAGING_SENDER_ID }",
    "NEXT_PUBLIC_FIREBASE_API_KEY=PUBLIC_VALUE",
    "export VITE_FIREBASE_API_KEY=\"PUBLIC_VALUE\"",
    "REACT_APP_API_KEY=PUBLIC_VALUE\n\nREACT_APP_AUTH_DOMAIN=a.firebaseapp.com",
    "firebase:\n  api_key: PUBLIC_VALUE\n  auth_domain: a.firebaseapp.com",
    r#"{"client": [{"client_info": {"mobilesdk_app_id": "1:12:android:ab"}, "oauth_client": [],
        "api_key": [{"current_key": "PUBLIC_VALUE"}]}]}"#,
    "<dict>\n\t<key>API_KEY</key>\n\t<string>PUBLIC_VALUE</string>\n\t<key>GCM_SENDER_ID</key>\n\t<string>12</string>\n\
     \t<key>GOOGLE_APP_ID</key>\n\t<string>1:12:ios:ab</string>\n</dict>",
    "static const FirebaseOptions android = FirebaseOptions(\n  apiKey: 'PUBLIC_VALUE',\n  messagingSenderId: '12',\n);",
];

#[test]
fn a_mention_of_firebases_settings_excuses_no_key() {
    for text in [
        "API_KEY=SECRET_VALUE # messagingSenderId",
        "# authDomain and projectId are in the web app\nAPI_KEY=SECRET_VALUE",
        "current_key = \"SECRET_VALUE\" // mobilesdk_app_id",
    ] {
        assert_eq!(kinds(&with_google_keys(text)), "google-api-key", "{text}");
    }
}

#[test]
fn a_firebase_clients_key_is_public_and_a_servers_key_beside_it_is_not() {
    let masked = |text: &str| Scanner::builtin().mask(&with_google_keys(text));
    for client in FIREBASE_CLIENTS {
        assert_eq!(kinds(&with_google_keys(client)), "", "{client}");
        for server in [
            "GEMINI_API_KEY=SECRET_VALUE",
            "NEXT_PUBLIC_GEMINI_API_KEY=SECRET_VALUE",
            "FIREBASE_SERVER_KEY=SECRET_VALUE",
            "new GoogleGenAI({ apiKey: 'SECRET_VALUE' })",
            "gemini:\n  api_key: SECRET_VALUE",
        ] {
            let both = format!("{client}\n{server}\n");
            assert_eq!(
                masked(&both),
                with_google_keys(&both.replace("SECRET_VALUE", "AIza********"))
            );
        }
    }
}

#[test]
fn a_key_is_public_only_among_a_clients_own_settings() {
    for text in [
        "FIREBASE_API_KEY=SECRET_VALUE",
        "API_KEY=SECRET_VALUE\nFIREBASE_AUTH_DOMAIN=a.firebaseapp.com",
        "API_KEY=SECRET_VALUE\nGCM_SENDER_ID=12\nPROJECT_ID=a\nDATABASE_URL=https://a.firebaseio.com",
        "{ apiKey: 'SECRET_VALUE', firebase: { authDomain: 'a.firebaseapp.com' } }",
        "api_key: SECRET_VALUE\nfirebase:\n  auth_domain: a.firebaseapp.com",
        "[maps]\napi_key = 'SECRET_VALUE'\n[firebase]\nauth_domain = 'a.firebaseapp.com'",
        r#"{"current_key": "SECRET_VALUE"}"#,
    ] {
        assert_eq!(kinds(&with_google_keys(text)), "google-api-key", "{text}");
    }
    let in_notebook = serde_json::to_string(&with_google_keys(FIREBASE_CLIENTS[0])).unwrap();
    assert_eq!(kinds(&in_notebook), "");
}
