//! Results as an SVG: a row of bars for each program, and a panel for each figure.

use std::path::Path;

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::Result;
use crate::results::{Figure, Results, rounded};

struct Panel {
    title: &'static str,
    figure: Figure,
    width: i32,
    ilx_only: bool,
}

const PANELS: [Panel; 4] = [
    Panel { title: "run time, ms", figure: |s| s.run_ms, width: 380, ilx_only: false },
    Panel { title: "compile time, ms", figure: |s| s.compile_ms, width: 170, ilx_only: false },
    Panel { title: "peak memory, MiB", figure: |s| s.peak_mib, width: 170, ilx_only: false },
    Panel { title: "allocated, MiB", figure: |s| s.allocated_mib, width: 150, ilx_only: true },
];

const COLOURS: [RGBColor; 4] =
    [RGBColor(0, 114, 178), RGBColor(230, 159, 0), RGBColor(170, 170, 170), RGBColor(0, 158, 115)];
const NAMES_WIDTH: i32 = 130;
const NUMBER_WIDTH: i32 = 55;
const HEADER_HEIGHT: i32 = 62;
const BAR_HEIGHT: i32 = 11;

pub fn draw(results: &Results, file: &Path) -> Result<()> {
    let toolchains = results.labels.len();
    let row_height = BAR_HEIGHT * toolchains as i32 + 9;
    let width = NAMES_WIDTH + PANELS.iter().map(|panel| panel.width).sum::<i32>();
    let height = HEADER_HEIGHT + row_height * results.rows.len() as i32;
    let canvas = SVGBackend::new(file, (width as u32, height as u32)).into_drawing_area();
    canvas.fill(&WHITE)?;
    let text = |text: &str, size: u32, at| {
        let style = TextStyle::from(("sans-serif", size)).pos(Pos::new(HPos::Left, VPos::Center));
        canvas.draw_text(text, &style, at)
    };
    let bar = |toolchain: usize, (x, y), length| {
        let colour = COLOURS[toolchain % COLOURS.len()].filled();
        canvas.draw(&Rectangle::new([(x, y), (x + length, y + BAR_HEIGHT - 1)], colour))
    };
    let top = |row: usize| HEADER_HEIGHT + row_height * row as i32;

    let mut left = NAMES_WIDTH;
    for (toolchain, label) in results.labels.iter().enumerate() {
        bar(toolchain, (left, 12), BAR_HEIGHT)?;
        text(label, 16, (left + 16, 17))?;
        left += 40 + 7 * label.len() as i32;
    }
    text("Shorter is better. + marks a bar cut short.", 14, (left + 20, 17))?;
    for (index, row) in results.rows.iter().enumerate() {
        text(&row.name, 16, (8, top(index) + row_height / 2 - 4))?;
    }

    let mut left = NAMES_WIDTH;
    for panel in &PANELS {
        text(panel.title, 16, (left, HEADER_HEIGHT - 14))?;
        let shown = if panel.ilx_only { 1 } else { toolchains };
        let largest = |among: usize| {
            let samples =
                results.rows.iter().flat_map(|row| row.samples.iter().take(among).flatten());
            samples.map(|&sample| (panel.figure)(sample)).fold(f64::MIN_POSITIVE, f64::max)
        };
        // A far slower peer would flatten the comparison between ILX and the first.
        let full = largest(shown).min(2.0 * largest(2));
        for (index, row) in results.rows.iter().enumerate() {
            for toolchain in 0..shown {
                let Some(value) = row.get(toolchain, panel.figure) else { continue };
                let length =
                    ((value / full).min(1.0) * f64::from(panel.width - NUMBER_WIDTH)) as i32;
                let y = top(index) + BAR_HEIGHT * toolchain as i32;
                bar(toolchain, (left, y), length.max(1))?;
                let cut = if value > full { "+ " } else { "" };
                text(
                    &format!("{cut}{}", rounded(value)),
                    12,
                    (left + length + 4, y + BAR_HEIGHT / 2),
                )?;
            }
        }
        left += panel.width;
    }
    Ok(canvas.present()?)
}
