//! The stored format of a backup: JSON Lines, in gzip, whose checksum exposes damage.

use std::io::{BufRead, Read, Write};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::domain::Time;

pub(super) const FORMAT: u32 = 1;
/// Far above the largest row, which is the report of a push that is at every limit.
const MAX_LINE: u64 = 1 << 30;

/// The header, then each table followed by its rows, then the end.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Line {
    Vaubaan(Header),
    Table {
        name: String,
        columns: Vec<String>,
    },
    /// A BIGINT is a number, a TEXT is a string, and a BYTEA is a string in base64.
    Row(Vec<serde_json::Value>),
    End {
        rows: usize,
    },
}

/// Every later format keeps these fields, so that an older version can say why it cannot read on.
#[derive(Serialize, Deserialize)]
pub(super) struct Header {
    pub format: u32,
    /// The number of the database's last migration.
    pub schema: i64,
    pub created_at: Time,
}

impl Line {
    pub fn write(&self, out: &mut impl Write) -> Result<()> {
        let mut line = serde_json::to_vec(self)?;
        line.push(b'\n');
        Ok(out.write_all(&line)?)
    }
}

pub(super) struct Lines<R> {
    input: R,
    position: u64,
}

impl<R: BufRead> Lines<R> {
    pub fn new(input: R) -> Self {
        Self { input, position: 0 }
    }

    /// Bytes read so far.
    pub fn position(&self) -> u64 {
        self.position
    }

    pub fn next(&mut self) -> Result<Line> {
        let mut line = Vec::new();
        self.position += (&mut self.input).take(MAX_LINE).read_until(b'\n', &mut line)? as u64;
        ensure!(!line.is_empty(), "It is cut short. Use another backup.");
        serde_json::from_slice(&line).context("it is damaged")
    }
}
