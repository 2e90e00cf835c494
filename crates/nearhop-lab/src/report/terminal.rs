//! A report as plain text.

use comfy_table::{CellAlignment, ContentArrangement, LineStyle, TableStyle, presets};
use textwrap::{Options, core::display_width, fill};

use super::{Block, Histogram, Report, Table};

const WIDTH: u16 = 100;
const BAR_WIDTH: f64 = 50.0;

impl Report {
    /// No line is wider than 100 columns.
    pub fn to_terminal(&self) -> String {
        let title = format!("{}\n{}", underlined(&self.title, "="), paragraph(&self.subtitle, "", ""));
        let blocks = self.blocks.iter().filter_map(|block| match block {
            Block::Heading(heading) => Some(underlined(heading, "-")),
            Block::Text(text) => Some(paragraph(text, "", "")),
            Block::List(items) => Some(lines(items.iter().map(|item| paragraph(item, "- ", "  ")))),
            Block::Facts(facts) => Some(layout(grid(facts.iter().map(|(name, value)| [name, value])))),
            Block::Table(figures) => Some(table(figures)),
            Block::Histogram(bars) => Some(histogram(bars)),
            Block::Plots(_) => None,
        });
        std::iter::once(title).chain(blocks).collect::<Vec<_>>().join("\n\n")
    }
}

/// File names and metadata come from outside, and must not drive the terminal.
fn printable(text: &str) -> String {
    text.replace(|character: char| character.is_control() && character != '\n', "\u{fffd}")
}

fn lines(lines: impl Iterator<Item = String>) -> String {
    lines.collect::<Vec<_>>().join("\n")
}

fn paragraph(text: &str, first: &str, rest: &str) -> String {
    fill(&printable(text), Options::new(WIDTH.into()).initial_indent(first).subsequent_indent(rest))
}

fn underlined(heading: &str, rule: &str) -> String {
    let heading = paragraph(heading, "", "");
    format!("{heading}\n{}", rule.repeat(heading.lines().map(display_width).max().unwrap_or(0)))
}

fn grid<'a>(rows: impl Iterator<Item = impl IntoIterator<Item = &'a String>>) -> comfy_table::Table {
    let mut grid = comfy_table::Table::new();
    grid.load_style(presets::NOTHING).add_rows(rows.map(|row| row.into_iter().map(|cell| printable(cell))));
    grid
}

fn layout(mut grid: comfy_table::Table) -> String {
    grid.set_content_arrangement(ContentArrangement::Dynamic).set_width(WIDTH);
    for (at, column) in grid.column_iter_mut().enumerate() {
        column.set_padding((if at == 0 { 0 } else { 2 }, 0));
    }
    grid.trim_fmt()
}

fn table(table: &Table) -> String {
    let mut grid = grid(table.rows.iter());
    grid.load_style(TableStyle::new().header_separator(LineStyle::none().fill('─')));
    grid.set_header(table.header.iter().map(|name| printable(name)));
    for (at, column) in grid.column_iter_mut().enumerate() {
        if table.is_numeric(at) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    layout(grid)
}

fn histogram(histogram: &Histogram) -> String {
    let bars = histogram.scaled().map(|(label, count, share)| {
        format!("{label:>7} {count:>13} {}", "█".repeat((share * BAR_WIDTH).round() as usize)).trim_end().to_owned()
    });
    lines(std::iter::once(paragraph(&histogram.title, "", "")).chain(bars))
}
