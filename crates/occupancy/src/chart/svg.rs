//! Draws charts. Text and rules take `currentColor`, and the two colours suit light and dark.

use super::{Chart, Point, escape};
use crate::{Occupancy, Resource, percent};

const WIDTH: u32 = 400;
const HEIGHT: u32 = 250;
const LEFT: f64 = 34.0;
const RIGHT: f64 = 356.0;
const TOP: f64 = 58.0;
const BOTTOM: f64 = 220.0;
const FONT: &str = r#"font-family="system-ui,sans-serif" font-size="11" fill="currentColor""#;
const CURVE: &str = "#3b82f6";
const LIMITER: &str = "#e5484d";
const SHEET_MARGIN: u32 = 16;
const SHEET_HEADING: u32 = 64;
const LONGEST_HEADING: usize = 84;

impl Chart {
    /// An `<svg>` element to put in a page. It has no ids, styles or scripts.
    pub fn svg(&self) -> String {
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" width="{WIDTH}" height="{HEIGHT}" role="img" aria-label="Resident {} by {}" {FONT}>{}</svg>"#,
            self.answer.waves_name(),
            self.title(),
            self.drawing(),
        )
    }

    fn drawing(&self) -> String {
        [
            self.heading(),
            self.axes(),
            self.curve_alone(),
            self.curve(),
            self.own_point(),
            self.tooltips(),
        ]
        .concat()
    }

    fn heading(&self) -> String {
        let (answer, title) = (&self.answer, self.title());
        let mark = match self.is_limiter {
            true => format!(r#" fill="{LIMITER}">{title}: a limiter"#),
            false => format!(">{title}"),
        };
        format!(
            r#"<text x="8" y="18" font-size="14" font-weight="600"{mark}</text><text x="8" y="34" opacity=".7">Resident {} per {}</text>"#,
            answer.waves_name(),
            answer.unit_name(),
        )
    }

    fn axes(&self) -> String {
        let levels = (0..=4).map(|quarter| {
            let waves = self.answer.wave_slots() * quarter / 4;
            let (y, share) = (self.y(waves), quarter * 25);
            let (left, right, baseline) = (LEFT - 6.0, RIGHT + 6.0, y + 4.0);
            format!(
                r#"<path d="M{LEFT} {y}H{RIGHT}" stroke="currentColor" stroke-opacity=".2"/><text x="{left}" y="{baseline}" text-anchor="end">{waves}</text><text x="{right}" y="{baseline}">{share}%</text>"#
            )
        });
        let most_ticks = if self.is_in_bytes() { 5 } else { 8 };
        let step = self.last_input().div_ceil(most_ticks).next_power_of_two();
        let ticks = (0..=self.last_input()).step_by(step as usize).map(|input| {
            let (x, baseline, label) = (self.x(input), BOTTOM + 17.0, self.amount(input));
            format!(
                r#"<path d="M{x} {BOTTOM}v4" stroke="currentColor"/><text x="{x}" y="{baseline}" text-anchor="middle">{label}</text>"#
            )
        });
        format!(r#"<g opacity=".7">{}</g>"#, levels.chain(ticks).collect::<String>())
    }

    /// Where a path through these points begins, and its steps.
    fn staircase(&self, points: &[Point]) -> (f64, String) {
        let level =
            |(_, end): (u32, Point)| format!("V{}H{}", self.y(end.waves), self.x(end.input));
        let first = points.first().map_or(BOTTOM, |point| self.y(point.waves));
        (first, levels(points).map(level).collect())
    }

    fn curve_alone(&self) -> String {
        let is_telling = !matches!(self.resource, Resource::Waves | Resource::Warps)
            && self.alone != self.points
            && self.alone.iter().any(|point| point.waves < self.answer.wave_slots());
        if !is_telling {
            return String::new();
        }
        let (first, levels) = self.staircase(&self.alone);
        format!(
            r#"<path d="M{LEFT} {first}{levels}" fill="none" stroke="{CURVE}" stroke-dasharray="4 3" stroke-opacity=".7"/><text x="{RIGHT}" y="34" text-anchor="end" opacity=".7">Dashed: this limit alone</text>"#
        )
    }

    fn curve(&self) -> String {
        let (first, levels) = self.staircase(&self.points);
        format!(
            r#"<path d="M{LEFT} {BOTTOM}{levels}V{BOTTOM}z" fill="{CURVE}" fill-opacity=".12"/><path d="M{LEFT} {first}{levels}" fill="none" stroke="{CURVE}" stroke-width="2" stroke-linejoin="round"/>"#
        )
    }

    /// The label stands above the plot, where it covers nothing, and a rule leads to the point.
    fn own_point(&self) -> String {
        let (x, y) = (self.x(self.own.input), self.y(self.own.waves));
        let colour = if self.is_limiter { LIMITER } else { "currentColor" };
        let (middle, baseline) = (x.clamp(LEFT + 40.0, RIGHT - 30.0), TOP - 9.0);
        let label = format!("{}: {}", self.amount(self.own.input), self.waves(self.own.waves));
        format!(
            r#"<path d="M{x} {BOTTOM}V{}" stroke="{colour}" stroke-dasharray="2 3" stroke-opacity=".7"/><circle cx="{x}" cy="{y}" r="4.5" fill="{colour}"/><text x="{middle}" y="{baseline}" text-anchor="middle" font-weight="600" fill="{colour}">{label}</text>"#,
            TOP - 5.0,
        )
    }

    fn tooltips(&self) -> String {
        let tooltip = |(start, end): (u32, Point)| {
            let (x, width) = (self.x(start), (self.x(end.input) - self.x(start)).round());
            let share = percent(f64::from(end.waves) / f64::from(self.answer.wave_slots()));
            format!(
                r#"<rect x="{x}" y="{TOP}" width="{width}" height="{}" fill-opacity="0"><title>Up to {}: {} ({share})</title></rect>"#,
                BOTTOM - TOP,
                self.amount(end.input),
                self.waves(end.waves),
            )
        };
        levels(&self.points).map(tooltip).collect()
    }

    fn waves(&self, count: u32) -> String {
        let name = self.answer.waves_name();
        format!("{count} {}", if count == 1 { name.trim_end_matches('s') } else { name })
    }

    fn amount(&self, input: u32) -> String {
        match input {
            _ if input == 0 || !self.is_in_bytes() => input.to_string(),
            _ if input.is_multiple_of(1024) => format!("{} KiB", input / 1024),
            _ => format!("{input} B"),
        }
    }

    fn is_in_bytes(&self) -> bool {
        matches!(self.resource, Resource::Lds | Resource::Shared)
    }

    fn last_input(&self) -> u32 {
        self.points.last().map_or(1, |point| point.input)
    }

    fn x(&self, input: u32) -> f64 {
        between(LEFT, RIGHT, input, self.last_input())
    }

    fn y(&self, waves: u32) -> f64 {
        between(BOTTOM, TOP, waves, self.answer.wave_slots())
    }
}

/// Each run of equal answers: the input that it follows, and its last point.
fn levels(points: &[Point]) -> impl Iterator<Item = (u32, Point)> {
    points.chunk_by(|a, b| a.waves == b.waves).scan(0, |start, run| {
        let end = *run.last()?;
        Some((std::mem::replace(start, end.input), end))
    })
}

/// To a quarter of a pixel, which prints short.
fn between(start: f64, end: f64, value: u32, most: u32) -> f64 {
    let share = f64::from(value.min(most)) / f64::from(most);
    ((start + (end - start) * share) * 4.0).round() / 4.0
}

/// All of a kernel's charts as one SVG file, under a title. It follows the viewer's light or dark.
pub fn sheet(answer: &Occupancy, title: &str) -> String {
    let charts = Chart::all(answer);
    let width = 2 * (WIDTH + SHEET_MARGIN);
    let height = SHEET_HEADING + charts.len().div_ceil(2) as u32 * HEIGHT + SHEET_MARGIN;
    let placed = charts.iter().zip(0..).map(|(chart, index)| {
        let (x, y) = (SHEET_MARGIN + index % 2 * WIDTH, SHEET_HEADING + index / 2 * HEIGHT);
        format!(r#"<g transform="translate({x} {y})">{}</g>"#, chart.drawing())
    });
    let mut heading: String = title.chars().take(LONGEST_HEADING).collect();
    heading.extend((heading.len() < title.len()).then_some('…'));
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" height="{height}" color="#1c2024" {FONT}>
<title>{}</title>
<style>@media (prefers-color-scheme: dark) {{ svg {{ color: #edeef0 }} .paper {{ fill: #111113 }} }}</style>
<rect class="paper" width="100%" height="100%" fill="#fff"/>
<text x="24" y="30" font-size="16" font-weight="600">{}</text>
<text x="24" y="50" font-size="13">{}</text>
{}
</svg>
"##,
        escape(title),
        escape(&heading),
        escape(&answer.to_string()),
        placed.collect::<Vec<_>>().join("\n"),
    )
}
