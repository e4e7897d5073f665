//! YAML as a tree of strings, with aliases expanded within a budget.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    rc::Rc,
};

use yaml_rust2::{Event, parser::Parser};

const MAX_SIZE: usize = 1 << 20;
/// The largest size of a file, in bytes, once its aliases are expanded.
const MAX_EXPANDED_SIZE: usize = 4 << 20;
const MAX_DEPTH: usize = 64;
/// The bytes that each node adds to the expanded size, besides its text.
const NODE_OVERHEAD: usize = 16;

/// Scalars stay text, so that the key `on` is never a boolean.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Node {
    Text(Rc<str>, FirstLine),
    List(Rc<[Node]>),
    Map(Rc<BTreeMap<String, Node>>),
}

/// The line at which a scalar starts. Comparisons ignore it, so a node that only moved is the same.
#[derive(Clone, Copy, Debug, Eq)]
pub(crate) struct FirstLine(usize);

impl PartialEq for FirstLine {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Node {
    pub fn empty() -> Self {
        Self::Map(Rc::default())
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        match self {
            Self::Map(map) => map.get(key),
            _ => None,
        }
    }

    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text, _) => Some(text),
            _ => None,
        }
    }

    /// The text of the scalar under `key`.
    pub fn text_of(&self, key: &str) -> Option<&str> {
        self.get(key)?.text()
    }

    /// The line at which a scalar's text starts, counted from 1.
    pub fn line(&self) -> usize {
        if let Self::Text(_, FirstLine(line)) = self { *line } else { 1 }
    }

    pub fn items(&self) -> &[Node] {
        match self {
            Self::List(items) => items,
            _ => &[],
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = (&str, &Node)> {
        let map = if let Self::Map(map) = self { Some(map.iter()) } else { None };
        map.into_iter().flatten().map(|(key, value)| (key.as_str(), value))
    }

    /// Every scalar value at or below this node.
    pub fn texts(&self) -> Vec<&str> {
        let below = self.items().iter().chain(self.entries().map(|(_, value)| value));
        self.text().into_iter().chain(below.flat_map(Node::texts)).collect()
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let items = self.items().iter().map(Node::to_string);
        let parts = Vec::from_iter(
            items.chain(self.entries().map(|(key, value)| format!("{key}: {value}"))),
        );
        match self {
            Self::Text(text, _) => f.write_str(text),
            Self::List(_) => write!(f, "[{}]", parts.join(", ")),
            Self::Map(_) => write!(f, "{{{}}}", parts.join(", ")),
        }
    }
}

/// Reads a file that holds one mapping. The error completes "The file …".
pub(crate) fn parse(bytes: &[u8]) -> Result<Node, String> {
    match parse_document(bytes)? {
        mapping @ Node::Map(_) => Ok(mapping),
        _ => Err("is not a YAML mapping".to_owned()),
    }
}

/// Like [`parse`], for a file that may hold a list or a single text instead.
pub(crate) fn parse_document(bytes: &[u8]) -> Result<Node, String> {
    if bytes.len() > MAX_SIZE {
        return Err("is larger than 1 MiB".to_owned());
    }
    let text =
        str::from_utf8(bytes).map_err(|_| "is not UTF-8 text")?.trim_start_matches('\u{feff}');
    if text.contains('\0') {
        return Err("has a NUL character".to_owned());
    }
    // YAML parsers disagree on whether these end a line, and so on whether what follows is a comment.
    if text.contains(['\u{85}', '\u{2028}', '\u{2029}']) {
        return Err("has a Unicode line separator, which can hide a line".to_owned());
    }
    // YAML allows a tab after a key's colon, and the parser does not.
    let text = &text.replace(":\t", ": ");
    let mut reader = Reader {
        parser: Parser::new_from_str(text),
        anchors: HashMap::new(),
        expanded_size: 0,
        deepest: 0,
        line: 1,
    };
    let mut root = None;
    loop {
        match reader.next()? {
            Event::StreamEnd => return Ok(root.unwrap_or_else(Node::empty)),
            Event::StreamStart | Event::DocumentStart | Event::DocumentEnd => {}
            _ if root.is_some() => return Err("has more than one YAML document".to_owned()),
            event => root = Some(reader.node(event, 0)?),
        }
    }
}

struct Anchored {
    node: Node,
    expanded_size: usize,
    height: usize,
}

struct Reader<'a> {
    parser: Parser<std::str::Chars<'a>>,
    anchors: HashMap<usize, Anchored>,
    expanded_size: usize,
    /// The greatest depth reached within the node being read.
    deepest: usize,
    /// The line of the latest event.
    line: usize,
}

impl Reader<'_> {
    fn next(&mut self) -> Result<Event, String> {
        let (event, marker) = self.parser.next_token().map_err(|error| {
            format!("is not valid YAML (line {}: {})", error.marker().line(), error.info())
        })?;
        self.line = marker.line();
        Ok(event)
    }

    fn spend(&mut self, expanded_size: usize, depth: usize) -> Result<(), String> {
        self.expanded_size += expanded_size;
        self.deepest = self.deepest.max(depth);
        if self.expanded_size > MAX_EXPANDED_SIZE || depth > MAX_DEPTH {
            return Err("nests or repeats too much to be read".to_owned());
        }
        Ok(())
    }

    fn node(&mut self, event: Event, depth: usize) -> Result<Node, String> {
        let (weight_before, deepest_before) =
            (self.expanded_size, std::mem::take(&mut self.deepest));
        self.spend(NODE_OVERHEAD, depth)?;
        let (node, anchor) = match event {
            Event::Scalar(text, _, anchor, _) => {
                self.spend(text.len(), depth)?;
                (Node::Text(text.into(), FirstLine(self.line)), anchor)
            }
            Event::SequenceStart(anchor, _) => (self.list(depth + 1)?, anchor),
            Event::MappingStart(anchor, _) => (self.map(depth + 1)?, anchor),
            Event::Alias(anchor) => {
                let target =
                    self.anchors.get(&anchor).ok_or("has an alias that contains itself")?;
                let node = target.node.clone();
                self.spend(target.expanded_size, depth + target.height)?;
                (node, 0)
            }
            _ => return Err("is not valid YAML".to_owned()),
        };
        if anchor != 0 {
            let (expanded_size, height) =
                (self.expanded_size - weight_before, self.deepest - depth);
            self.anchors.insert(anchor, Anchored { node: node.clone(), expanded_size, height });
        }
        self.deepest = self.deepest.max(deepest_before);
        Ok(node)
    }

    fn list(&mut self, depth: usize) -> Result<Node, String> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd => return Ok(Node::List(items.into())),
                event => items.push(self.node(event, depth)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Node, String> {
        let mut map = BTreeMap::new();
        loop {
            let key = match self.next()? {
                Event::MappingEnd => break,
                event => self.node(event, depth)?.to_string(),
            };
            let event = self.next()?;
            if map.insert(key.clone(), self.node(event, depth)?).is_some() {
                return Err(format!("has the key {} twice in one place", super::quote(&key)));
            }
        }
        if let Some(merged) = map.remove("<<") {
            for (key, value) in
                merged.entries().chain(merged.items().iter().flat_map(Node::entries))
            {
                map.entry(key.to_owned()).or_insert_with(|| value.clone());
            }
        }
        Ok(Node::Map(Rc::new(map)))
    }
}
