//! Results as an SVG: a row for each program, with ILX's figure and a dot for its ratio to each peer's.

use std::path::Path;

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::Result;
use crate::results::{COMPILE, Figure, PEAK, RUN, Results, rounded};

struct Panel {
    title: &'static str,
    figure: Figure,
    width: i32,
    /// The ratios that are marked on its logarithmic axis. One beyond them is drawn at the end.
    ticks: &'static [f64],
}

const PANELS: [Panel; 3] = [
    Panel {
        title: "run time, ms",
        figure: RUN,
        width: 340,
        ticks: &[0.05, 0.1, 0.25, 0.5, 1., 2.],
    },
    Panel { title: "compile time, ms", figure: COMPILE, width: 200, ticks: &[0.01, 0.1, 1.] },
    Panel { title: "peak memory, MiB", figure: PEAK, width: 200, ticks: &[0.1, 1., 10.] },
];

const COLOURS: [RGBColor; 5] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(110, 110, 110),
];
const GRID: RGBColor = RGBColor(220, 220, 220);
const NAMES_WIDTH: i32 = 150;
const NUMBER_WIDTH: i32 = 60;
const MARGIN: i32 = 24;
const HEADER_HEIGHT: i32 = 84;
const ROW_HEIGHT: i32 = 14;

struct Canvas<'a>(DrawingArea<SVGBackend<'a>, Shift>);

pub fn draw(suites: &[Results], file: &Path) -> Result<()> {
    let mut peers: Vec<&str> = Vec::new();
    for label in suites.iter().flat_map(|results| &results.labels[1..]) {
        if !peers.contains(&&**label) {
            peers.push(label);
        }
    }
    let rows: usize = suites.iter().map(|results| results.rows.len() + 2).sum();
    let width = NAMES_WIDTH + PANELS.iter().map(|panel| panel.width).sum::<i32>();
    let height = HEADER_HEIGHT + ROW_HEIGHT * rows as i32;
    let canvas = Canvas(SVGBackend::new(file, (width as u32, height as u32)).into_drawing_area());
    canvas.0.fill(&WHITE)?;
    canvas.legend(&peers)?;
    let lefts = PANELS
        .iter()
        .scan(NAMES_WIDTH, |left, own| Some(std::mem::replace(left, *left + own.width)));
    let panels: Vec<_> = PANELS.iter().zip(lefts).collect();
    for &(panel, left) in &panels {
        canvas.axis(panel, left, height)?;
    }
    let mut lines = (0..).map(|line| HEADER_HEIGHT + ROW_HEIGHT * line + ROW_HEIGHT / 2);
    let mut next_line = || lines.next().expect("the lines are endless");
    for results in suites {
        canvas.text(&results.suite.name, 17, HPos::Left, (8, next_line()))?;
        for row in &results.rows {
            let y = next_line();
            canvas.text(&row.name, 14, HPos::Left, (20, y))?;
            for &(panel, left) in &panels {
                let own = row.get(0, panel.figure).map(rounded).unwrap_or_default();
                canvas.text(&own, 14, HPos::Right, (left + NUMBER_WIDTH - 16, y))?;
                for (toolchain, label) in results.labels.iter().enumerate().skip(1) {
                    if let Some(ratio) = row.ratio(toolchain, panel.figure) {
                        let peer = peers.iter().position(|own| own == label).unwrap_or(0);
                        canvas.dot(peer, (left + panel.offset(ratio), y))?;
                    }
                }
            }
        }
        next_line();
    }
    Ok(canvas.0.present()?)
}

impl Panel {
    fn offset(&self, ratio: f64) -> i32 {
        let (least, most) = (self.ticks[0], self.ticks[self.ticks.len() - 1]);
        let share = (ratio.clamp(least, most) / least).ln() / (most / least).ln();
        NUMBER_WIDTH + (share * f64::from(self.width - NUMBER_WIDTH - MARGIN)) as i32
    }
}

impl Canvas<'_> {
    fn text(&self, text: &str, size: u32, side: HPos, at: (i32, i32)) -> Result<()> {
        let style = TextStyle::from(("sans-serif", size)).pos(Pos::new(side, VPos::Center));
        Ok(self.0.draw_text(text, &style, at)?)
    }

    fn dot(&self, peer: usize, at: (i32, i32)) -> Result<()> {
        Ok(self.0.draw(&Circle::new(at, 4, COLOURS[peer % COLOURS.len()].mix(0.85).filled()))?)
    }

    fn legend(&self, peers: &[&str]) -> Result<()> {
        let caption = "A number is ILX's, and a dot is its ratio to a peer's. Left of 1 is better.";
        self.text(caption, 15, HPos::Left, (8, 12))?;
        let mut left = 12;
        for (peer, label) in peers.iter().enumerate() {
            self.dot(peer, (left, 32))?;
            self.text(label, 15, HPos::Left, (left + 10, 32))?;
            left += 40 + 7 * label.len() as i32;
        }
        Ok(())
    }

    fn axis(&self, panel: &Panel, left: i32, bottom: i32) -> Result<()> {
        self.text(panel.title, 16, HPos::Left, (left + NUMBER_WIDTH, HEADER_HEIGHT - 28))?;
        for &tick in panel.ticks {
            let (x, colour) = (left + panel.offset(tick), if tick == 1. { BLACK } else { GRID });
            self.text(&tick.to_string(), 13, HPos::Center, (x, HEADER_HEIGHT - 9))?;
            self.0
                .draw(&PathElement::new([(x, HEADER_HEIGHT), (x, bottom - ROW_HEIGHT)], colour))?;
        }
        Ok(())
    }
}
