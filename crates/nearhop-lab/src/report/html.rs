//! A report as one web page, with no script and nothing to fetch.

use maud::{DOCTYPE, Html, html};

use super::{Block, Histogram, Plot, Report, Table};

impl Report {
    pub fn to_html(&self) -> String {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (self.title) }
                    style { (Html::from_already_escaped_const(include_str!("page.css"))) }
                }
                body {
                    h1 { (self.title) }
                    p.conditions { (self.subtitle) }
                    @for each in &self.blocks { (block(each)) }
                }
            }
        };
        page.into_string()
    }
}

fn block(block: &Block) -> Html {
    html! {
        @match block {
            Block::Heading(heading) => h2 { (heading) },
            Block::Text(text) => p { (text) },
            Block::List(items) => ul { @for item in items { li { (item) } } },
            Block::Facts(facts) => dl { @for (name, value) in facts { dt { (name) } dd { (value) } } },
            Block::Table(figures) => (table(figures)),
            Block::Plots(plots) => div.plots { @for each in plots { (plot(each)) } },
            Block::Histogram(bars) => (histogram(bars)),
        }
    }
}

fn table(table: &Table) -> Html {
    let numeric: Vec<bool> = (0..table.header.len()).map(|column| table.is_numeric(column)).collect();
    html! {
        div.table { table {
            thead { tr { @for (name, &numeric) in table.header.iter().zip(&numeric) { th.figure[numeric] { (name) } } } }
            tbody { @for row in &table.rows {
                tr { @for (cell, &numeric) in row.iter().zip(&numeric) { td.figure[numeric] { (cell) } } }
            } }
        } }
    }
}

fn plot(plot: &Plot) -> Html {
    html! {
        @if let Some(svg) = plot.to_svg() {
            figure {
                figcaption { (plot.title) }
                // The plotting library escapes the text that it draws.
                div role="img" aria-label=(plot.title) { (Html::from_already_escaped(svg)) }
                div.legend { @for (name, border) in plot.legend() {
                    span { i style={ "border-top: " (border) } {} (name) }
                } }
            }
        }
    }
}

fn histogram(histogram: &Histogram) -> Html {
    html! {
        figure {
            figcaption { (histogram.title) }
            div.bars { @for (label, count, share) in histogram.scaled() {
                span { (label) }
                span { (count) }
                i style={ "width: " (format!("{:.1}%", 100.0 * share)) } {}
            } }
        }
    }
}
