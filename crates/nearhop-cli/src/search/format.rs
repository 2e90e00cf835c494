//! Search results as text.

use std::io::Write;

use anyhow::Result;
use clap::ValueEnum;
use comfy_table::{CellAlignment, Table, presets};
use nearhop::{Key, Neighbours};
use nearhop_files::Vectors;
use serde::Serialize;

const HEADER: [&str; 4] = ["query", "rank", "key", "distance"];

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Format {
    Table,
    Csv,
    Jsonl,
}

/// One query's results.
#[derive(Serialize)]
struct Answer<'a> {
    query: u64,
    keys: &'a [Key],
    distances: &'a [f32],
}

impl Answer<'_> {
    /// A row per neighbour, under [`HEADER`].
    fn rows(self, show: fn(&str) -> String) -> impl Iterator<Item = [String; 4]> {
        (1u64..).zip(self.keys).zip(self.distances).map(move |((rank, key), distance)| {
            let key = if let Key::Text(text) = key { show(text) } else { key.to_string() };
            [self.query.to_string(), rank.to_string(), key, distance.to_string()]
        })
    }
}

impl Format {
    pub(super) fn render(self, queries: &Vectors, neighbours: &Neighbours) -> Result<Vec<u8>> {
        let rows = neighbours.rows().zip(queries.first_row..);
        let answers = rows.map(|((keys, distances), query)| Answer { query, keys, distances });
        let mut out = Vec::new();
        match self {
            Self::Jsonl => {
                for answer in answers {
                    writeln!(out, "{}", serde_json::to_string(&answer)?)?;
                }
            }
            Self::Csv => {
                let mut csv = csv::Writer::from_writer(&mut out);
                if queries.first_row == 0 {
                    csv.write_record(HEADER)?;
                }
                answers.flat_map(|answer| answer.rows(for_spreadsheet)).try_for_each(|row| csv.write_record(row))?;
                csv.flush()?;
            }
            Self::Table => {
                let mut table = Table::new();
                table.load_style(presets::NOTHING).set_header(HEADER);
                table.add_rows(answers.flat_map(|answer| answer.rows(for_terminal)));
                table.column_iter_mut().take(2).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
                writeln!(out, "{}", table.trim_fmt())?;
            }
        }
        Ok(out)
    }
}

/// Puts an apostrophe before a key that a spreadsheet would run as a formula, or turn into a number or a date.
///
/// A key that starts with one gets another, so dropping one leading apostrophe always gives the key back.
fn for_spreadsheet(key: &str) -> String {
    let formula = key.starts_with(['\t', '\r', '\'']) || key.trim_start().starts_with(['=', '+', '-', '@']);
    let numeric = key.contains(|c: char| c.is_ascii_digit())
        && key.chars().all(|c| c.is_ascii_digit() || ".,:/-+%eE ".contains(c));
    if formula || numeric { format!("'{key}") } else { key.to_owned() }
}

/// Spells out line breaks and escape codes, which a terminal would obey.
fn for_terminal(key: &str) -> String {
    key.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() }).collect()
}
