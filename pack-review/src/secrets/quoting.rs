//! The ways in which languages and file formats write what surrounds a secret, as parts of patterns.
//!
//! A built-in pattern names a part in braces, such as `{assign}`.

/// Each part may name the parts below it.
const PARTS: &[(&str, &str)] = &[
    // The start of a word.
    ("{start}", r"(?:\b|{escape})"),
    // All that can stand between a name and its value: quotes, brackets, operators, markup and line
    // breaks, and the few words that declarations and markup put there. `/` and `+` can begin a value.
    (
        "{assign}",
        concat!(
            r"(?:[^A-Za-z0-9+/]|\\*</|<\\+/|/>|{escape}|&#?[A-Za-z0-9]{2,6};|(?i:",
            r"key|name|value|default|text|cdata|eof|eot|",
            r"str|string|secretstr|optional|static|type|aws|new|from|some|[bflru]|br|rb|u8",
            r")\b)+",
        ),
    ),
    // One character of base64.
    ("{base64}", r"(?:[A-Za-z0-9+/]|\\+/|(?:\\+u00|%)2[BbFf]|&#(?:43|47|x2[BbFf]);)"),
    ("{padding}", r"(?:=|(?:\\+u00|%)3[Dd])"),
    // An escape that ends in a letter or digit: in a string, in PowerShell, in a URL, or a terminal's colour.
    (
        "{escape}",
        concat!(
            r"(?:\\(?:[abfnrtv0]|[0-7]{3}|x[0-9A-Fa-f]{2}|u[0-9A-Fa-f]{4})|`[nrt]",
            r"|%(?:25)?[0-9A-Fa-f]{2}|\[[0-9;]*m)",
        ),
    ),
];

/// The pattern with its parts spelled out.
pub(super) fn expand(pattern: &str) -> String {
    PARTS.iter().fold(pattern.to_owned(), |pattern, (name, part)| pattern.replace(name, part))
}
