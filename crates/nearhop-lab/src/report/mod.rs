//! A report is described once, as prose, tables and plots, and rendered to a terminal or a web page.

pub(crate) mod format;
mod html;
mod plot;
mod terminal;

pub(crate) use plot::{Axis, Plot};

/// Bars in a histogram: few enough for a terminal.
const MAX_BARS: usize = 16;

/// Figures that can be presented to a reader.
pub trait Describe {
    fn describe(&self) -> Report;
}

/// Every string in a report is plain text. Each renderer escapes it for its own medium.
pub struct Report {
    title: String,
    subtitle: String,
    blocks: Vec<Block>,
}

enum Block {
    Heading(String),
    Text(String),
    List(Vec<String>),
    Facts(Vec<(String, String)>),
    Table(Table),
    /// Left out of the terminal, so a plot shows only what a table also holds.
    Plots(Vec<Plot>),
    Histogram(Histogram),
}

struct Table {
    /// A line break marks where a long column name should wrap.
    header: Vec<String>,
    rows: Vec<Vec<String>>,
}

impl Table {
    /// Columns of figures align right, and columns of words left.
    fn is_numeric(&self, column: usize) -> bool {
        let is_figure = |cell: &String| cell.starts_with(|first: char| first.is_ascii_digit() || "+-±".contains(first));
        self.rows.iter().filter_map(|row| row.get(column)).all(is_figure)
    }
}

struct Histogram {
    title: String,
    bars: Vec<(String, usize)>,
}

impl Histogram {
    /// Each bar's label, its count, and its length as a share of the longest.
    fn scaled(&self) -> impl Iterator<Item = (&str, String, f64)> {
        let longest = self.bars.iter().map(|bar| bar.1).max().unwrap_or(0).max(1) as f64;
        self.bars.iter().map(move |(label, count)| (label.as_str(), format::count(*count), *count as f64 / longest))
    }
}

impl Report {
    pub(crate) fn new(title: impl Into<String>, subtitle: String) -> Self {
        Self { title: title.into(), subtitle, blocks: Vec::new() }
    }

    pub(crate) fn heading(&mut self, heading: impl Into<String>) {
        self.blocks.push(Block::Heading(heading.into()));
    }

    pub(crate) fn text(&mut self, paragraph: impl Into<String>) {
        self.blocks.push(Block::Text(paragraph.into()));
    }

    pub(crate) fn list(&mut self, items: &[String]) {
        self.blocks.push(Block::List(items.to_vec()));
    }

    pub(crate) fn facts(&mut self, facts: impl IntoIterator<Item = (impl Into<String>, String)>) {
        self.blocks.push(Block::Facts(facts.into_iter().map(|(name, value)| (name.into(), value)).collect()));
    }

    pub(crate) fn table(
        &mut self,
        header: impl IntoIterator<Item = impl Into<String>>,
        rows: impl IntoIterator<Item = impl Into<Vec<String>>>,
    ) {
        let header = header.into_iter().map(Into::into).collect();
        let rows = rows.into_iter().map(Into::into).collect();
        self.blocks.push(Block::Table(Table { header, rows }));
    }

    pub(crate) fn plots(&mut self, plots: impl Into<Vec<Plot>>) {
        self.blocks.push(Block::Plots(plots.into()));
    }

    /// `degrees[i]` nodes have i links. Nodes with none get a bar to themselves, if there are any.
    pub(crate) fn degrees(&mut self, title: impl Into<String>, degrees: &[usize]) {
        let Some((&unlinked, linked)) = degrees.split_first() else { return };
        let width = linked.len().div_ceil(MAX_BARS).max(1);
        let bars = linked.chunks(width).enumerate().map(|(bar, counts)| {
            let first = bar * width + 1;
            let last = bar * width + counts.len();
            (if first == last { first.to_string() } else { format!("{first}-{last}") }, counts.iter().sum())
        });
        let bars = (unlinked > 0).then(|| ("0".to_owned(), unlinked)).into_iter().chain(bars).collect();
        self.blocks.push(Block::Histogram(Histogram { title: title.into(), bars }));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report_of(text: &str) -> Report {
        let mut report = Report::new(text, text.to_owned());
        report.heading(text);
        report.text(text);
        report.list(&[text.to_owned()]);
        report.facts([(text, text.to_owned())]);
        report.table([text, text], [[text.to_owned(), text.to_owned()]]);
        report.plots([Plot::new(text, Axis::log("x"), Axis::RECALL).line(text, [(1.0, 0.5), (3.0, 1.0)])]);
        report.degrees(text, &[1, 2, 3]);
        report
    }

    #[test]
    fn text_stays_text() {
        let report = report_of("<script>alert(1)</script>\u{1b}[2J");
        assert!(!report.to_html().contains("<script"));
        assert!(report.to_html().contains("&lt;script&gt;"));
        assert!(!report.to_terminal().contains('\u{1b}'));
    }

    #[test]
    fn long_text_wraps_within_100_columns() {
        for text in ["word ".repeat(60), "x".repeat(300)] {
            assert!(report_of(&text).to_terminal().lines().all(|line| line.chars().count() <= 100));
        }
    }

    #[test]
    fn degrees_are_binned_without_loss() {
        let mut report = Report::new("", String::new());
        report.degrees("", &[1; 41]);
        let [Block::Histogram(Histogram { bars, .. })] = &report.blocks[..] else { panic!("no histogram") };
        assert_eq!(bars[..2], [("0".to_owned(), 1), ("1-3".to_owned(), 3)]);
        assert_eq!(bars.last(), Some(&("40".to_owned(), 1)));
        assert_eq!(bars.iter().map(|bar| bar.1).sum::<usize>(), 41);
    }
}
