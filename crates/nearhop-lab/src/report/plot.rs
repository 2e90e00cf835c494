//! Line plots, drawn as SVG.

use std::{error::Error, ops::Range};

use plotters::{
    coord::{
        ranged1d::{DefaultFormatting, KeyPointHint},
        types::RangedCoordf64,
    },
    prelude::*,
};
use thousands::Separable;

const SIZE: (u32, u32) = (520, 330);
/// From Okabe and Ito's palette, which colour-blind readers can tell apart.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
];
const INK: RGBColor = RGBColor(86, 96, 112);
const GRID: RGBColor = RGBColor(228, 232, 237);

pub struct Plot {
    pub(super) title: String,
    x: Axis,
    y: Axis,
    lines: Vec<(String, Vec<(f64, f64)>)>,
    /// A dashed horizontal line to compare with.
    level: Option<(String, f64)>,
}

impl Plot {
    pub fn new(title: impl Into<String>, x: Axis, y: Axis) -> Self {
        Self { title: title.into(), x, y, lines: Vec::new(), level: None }
    }

    /// Points that the axes cannot show are left out, and so is a line with no others.
    pub fn line(mut self, name: impl Into<String>, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        let shown = |&(x, y): &(f64, f64)| self.x.scale.apply(x).is_finite() && self.y.scale.apply(y).is_finite();
        let points: Vec<_> = points.into_iter().filter(shown).collect();
        if !points.is_empty() {
            self.lines.push((name.into(), points));
        }
        self
    }

    pub fn level(self, name: &str, y: f64) -> Self {
        Self { level: self.y.scale.apply(y).is_finite().then(|| (name.to_owned(), y)), ..self }
    }

    /// Each line's name and its look as a CSS border.
    pub(super) fn legend(&self) -> impl Iterator<Item = (&str, String)> {
        let border = |style, &RGBColor(red, green, blue)| format!("{style} rgb({red}, {green}, {blue})");
        let lines = self.lines.iter().zip(COLOURS.iter().cycle());
        let lines = lines.map(move |((name, _), colour)| (name.as_str(), border("3px solid", colour)));
        lines.chain(self.level.iter().map(move |(name, _)| (name.as_str(), border("2px dashed", &INK))))
    }

    /// `None` if there is nothing to draw.
    pub(super) fn to_svg(&self) -> Option<String> {
        let mut svg = String::new();
        (!self.lines.is_empty() && self.draw(&mut svg).is_ok()).then_some(svg)
    }

    fn draw(&self, svg: &mut String) -> Result<(), Box<dyn Error>> {
        let points = || self.lines.iter().flat_map(|(_, points)| points);
        let x = Extent::around(self.x.scale, points().map(|point| point.0));
        let y =
            Extent::around(self.y.scale, points().map(|point| point.1).chain(self.level.iter().map(|level| level.1)));
        let across = x.range();

        let area = SVGBackend::with_string(svg, SIZE).into_drawing_area();
        let mut chart = ChartBuilder::on(&area)
            .margin(8)
            .margin_right(20)
            .x_label_area_size(42)
            .y_label_area_size(72)
            .build_cartesian_2d(x, y)?;
        chart
            .configure_mesh()
            .x_desc(&self.x.name)
            .y_desc(&self.y.name)
            .x_labels(7)
            .y_labels(8)
            .x_label_formatter(&tick_label)
            .y_label_formatter(&tick_label)
            .label_style(("sans-serif", 15).into_font().color(&INK))
            .axis_style(INK)
            .bold_line_style(GRID)
            .max_light_lines(0)
            .draw()?;
        if let Some((_, y)) = self.level {
            chart.draw_series(DashedLineSeries::new([(across.start, y), (across.end, y)], 6, 4, INK.into()))?;
        }
        for ((_, points), colour) in self.lines.iter().zip(COLOURS.iter().cycle()) {
            chart.draw_series(LineSeries::new(points.iter().copied(), colour.stroke_width(2)))?;
            chart.draw_series(points.iter().map(|&point| Circle::new(point, 3, colour.filled())))?;
        }
        Ok(area.present()?)
    }
}

fn tick_label(value: &f64) -> String {
    format!("{value:.6}").trim_end_matches('0').trim_end_matches('.').separate_with_commas()
}

pub struct Axis {
    name: String,
    scale: Scale,
}

impl Axis {
    pub fn linear(name: &str) -> Self {
        Self { name: name.to_owned(), scale: Scale::Linear }
    }

    pub fn log(name: &str) -> Self {
        Self { name: name.to_owned(), scale: Scale::Log }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Scale {
    Linear,
    Log,
}

impl Scale {
    fn apply(self, value: f64) -> f64 {
        if self == Self::Log { value.log10() } else { value }
    }

    fn invert(self, position: f64) -> f64 {
        if self == Self::Log { 10f64.powf(position) } else { position }
    }
}

/// An axis's span, after scaling. One type for both scales lets a plot choose them at run time.
struct Extent {
    scale: Scale,
    low: f64,
    high: f64,
}

impl Extent {
    fn around(scale: Scale, values: impl Iterator<Item = f64>) -> Self {
        let widen = |(low, high): (f64, f64), value: f64| (low.min(value), high.max(value));
        let (low, high) = values.map(|value| scale.apply(value)).fold((f64::MAX, f64::MIN), widen);
        let margin = if high - low > 1e-6 { 0.04 * (high - low) } else { 0.01 * high.abs().max(1.0) };
        Self { scale, low: low - margin, high: high + margin }
    }
}

impl Ranged for Extent {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, pixels: (i32, i32)) -> i32 {
        RangedCoordf64::from(self.low..self.high).map(&self.scale.apply(*value), pixels)
    }

    /// On a logarithmic axis: 1, 2, 5 in each decade, or fewer if those crowd; even steps if the span is short.
    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        let ticks = |steps: &[f64]| -> Vec<f64> {
            let decades = self.low.floor() as i32..=self.high.floor() as i32;
            let all = decades.flat_map(|decade| steps.iter().map(move |step| step * 10f64.powi(decade)));
            all.filter(|tick| self.range().contains(tick)).collect()
        };
        if self.scale == Scale::Linear || self.high - self.low < 1.0 {
            return RangedCoordf64::from(self.range()).key_points(hint);
        }
        let choices = [&[1.0, 2.0, 5.0][..], &[1.0, 3.0], &[1.0]].map(ticks);
        choices.into_iter().find(|ticks| ticks.len() <= hint.max_num_points()).unwrap_or_default()
    }

    fn range(&self) -> Range<f64> {
        self.scale.invert(self.low)..self.scale.invert(self.high)
    }
}
