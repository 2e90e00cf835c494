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
            .x_desc(self.x.name)
            .y_desc(self.y.name)
            .x_labels(6)
            .y_labels(9)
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

#[derive(Clone, Copy)]
pub struct Axis {
    name: &'static str,
    scale: Scale,
}

impl Axis {
    pub const RECALL: Self = Self { name: "recall", scale: Scale::Recall };

    pub const fn linear(name: &'static str) -> Self {
        Self { name, scale: Scale::Linear }
    }

    pub const fn log(name: &'static str) -> Self {
        Self { name, scale: Scale::Log }
    }
}

#[derive(Clone, Copy)]
enum Scale {
    Linear,
    Log,
    /// Logarithmic in the misses, so that 0.9, 0.99 and 0.999 are about evenly spaced.
    Recall,
}

impl Scale {
    /// Just above 1, which gives a perfect recall a place on the axis.
    const RECALL_CEILING: f64 = 1.0003;

    fn apply(self, value: f64) -> f64 {
        match self {
            Self::Linear => value,
            Self::Log => value.log10(),
            Self::Recall => -(Self::RECALL_CEILING - value).log10(),
        }
    }

    fn invert(self, position: f64) -> f64 {
        match self {
            Self::Linear => position,
            Self::Log => 10f64.powf(position),
            Self::Recall => Self::RECALL_CEILING - 10f64.powf(-position),
        }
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

    /// The densest set of round values that is not crowded; even steps where the span is too short to hold two.
    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        let in_each_decade = |steps: &[f64]| -> Vec<f64> {
            let decades = self.low.floor() as i32..=self.high.floor() as i32;
            decades.flat_map(|decade| steps.iter().map(move |step| step * 10f64.powi(decade))).collect()
        };
        let choices = match self.scale {
            Scale::Linear => Vec::new(),
            Scale::Log => vec![
                in_each_decade(&[1.0, 2.0, 5.0]),
                in_each_decade(&[1.0, 3.0]),
                in_each_decade(&[1.0]),
                in_each_decade(&[1.0]).into_iter().step_by(3).collect(),
            ],
            Scale::Recall => vec![
                vec![0.0, 0.5, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.999, 1.0],
                vec![0.0, 0.5, 0.9, 0.95, 0.99, 0.999, 1.0],
                vec![0.0, 0.9, 0.99, 0.999, 1.0],
            ],
        };
        let within = |ticks: Vec<f64>| ticks.into_iter().filter(|tick| self.range().contains(tick)).collect::<Vec<_>>();
        let chosen = choices.into_iter().map(within).find(|ticks| (2..=hint.max_num_points()).contains(&ticks.len()));
        chosen.unwrap_or_else(|| RangedCoordf64::from(self.range()).key_points(hint))
    }

    fn range(&self) -> Range<f64> {
        self.scale.invert(self.low)..self.scale.invert(self.high)
    }
}
