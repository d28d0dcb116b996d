//! Draws a sweep as SVG: a panel for each profile, with both axes logarithmic.

use std::fmt::{Result, Write};

use super::sweep::Series;

/// The size of a panel's frame, and the room around it.
const WIDTH: f64 = 380.0;
const HEIGHT: f64 = 300.0;
const MARGIN: f64 = 60.0;
const LEGEND_ROW: f64 = 18.0;
/// Colours that remain distinct to colour-blind readers.
const COLOURS: [&str; 7] = [
    "#000000", "#888888", "#e69f00", "#0072b2", "#009e73", "#d55e00", "#cc79a7",
];
const DASHES: [&str; 3] = ["none", "7 3", "2 3"];

pub fn draw(all: &[Series], machine: &str) -> String {
    let mut svg = String::new();
    write_all(&mut svg, all, machine).expect("a string takes any text");
    svg
}

fn distinct<T: PartialEq>(values: impl Iterator<Item = T>) -> Vec<T> {
    values.fold(Vec::new(), |mut seen, value| {
        seen.extend((!seen.contains(&value)).then_some(value));
        seen
    })
}

fn write_all(svg: &mut String, all: &[Series], machine: &str) -> Result {
    let profiles = distinct(all.iter().map(|series| &series.profile));
    let backends = distinct(all.iter().map(|series| &series.backend));
    let threads = distinct(all.iter().map(|series| series.threads));
    let lines = distinct(
        all.iter()
            .map(|series| (&series.backend, series.threads, series.is_peer)),
    );
    let stroke = |backend, count| {
        let colour = backends
            .iter()
            .position(|known| *known == backend)
            .unwrap_or(0);
        let dash = threads
            .iter()
            .position(|known| *known == count)
            .unwrap_or(0);
        let (colour, dash) = (COLOURS[colour % COLOURS.len()], DASHES[dash % DASHES.len()]);
        format!(r#"fill="none" stroke="{colour}" stroke-width="2" stroke-dasharray="{dash}""#)
    };
    let columns = 2 * profiles.len().max(1);
    let width = profiles.len() as f64 * (WIDTH + MARGIN) + MARGIN / 2.0;
    let height = HEIGHT + 2.0 * MARGIN + lines.len().div_ceil(columns) as f64 * LEGEND_ROW;
    writeln!(
        svg,
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12">"#
    )?;
    writeln!(svg, r#"<rect width="100%" height="100%" fill="white"/>"#)?;
    let machine = machine.replace(['<', '>', '&'], " ");
    label(
        svg,
        (MARGIN, 20.0),
        "start",
        &format!("Microseconds for each SUCI, on {machine}"),
    )?;

    // Both panels span the same whole decades.
    let points = || all.iter().flat_map(|series| &series.points);
    let decades = || points().map(|point| point.us.log10());
    let low = decades().fold(f64::INFINITY, f64::min).floor();
    let high = decades().fold(low + 1.0, f64::max).ceil();
    let widest = points().map(|point| point.batch).fold(4, usize::max);
    let y = |us: f64| MARGIN + HEIGHT * (high - us.log10()) / (high - low);
    for (place, profile) in profiles.iter().enumerate() {
        let left = MARGIN + place as f64 * (WIDTH + MARGIN);
        let x = |batch: usize| left + WIDTH * (batch as f64).log2() / (widest as f64).log2();
        let (middle, bottom) = (left + WIDTH / 2.0, MARGIN + HEIGHT);
        label(
            svg,
            (middle, MARGIN - 10.0),
            "middle",
            &format!("Profile {profile}"),
        )?;
        label(svg, (middle, bottom + 34.0), "middle", "SUCIs in the batch")?;
        let ticks = (-3..7).flat_map(|power| [1.0, 2.0, 5.0].map(|step| step * 10_f64.powi(power)));
        for tick in ticks.filter(|tick| (low - 0.01..high + 0.01).contains(&tick.log10())) {
            writeln!(
                svg,
                r##"<path d="M{left} {:.1}h{WIDTH}" stroke="#ddd"/>"##,
                y(tick)
            )?;
            label(svg, (left - 6.0, y(tick) + 4.0), "end", &tick.to_string())?;
        }
        for tick in (0..=widest.ilog2())
            .step_by(4)
            .map(|power| 1_usize << power)
        {
            writeln!(
                svg,
                r##"<path d="M{:.1} {MARGIN}v{HEIGHT}" stroke="#ddd"/>"##,
                x(tick)
            )?;
            label(svg, (x(tick), bottom + 16.0), "middle", &tick.to_string())?;
        }
        for series in all.iter().filter(|series| series.profile == **profile) {
            let mut corners: Vec<_> = series
                .points
                .iter()
                .map(|point| (point.batch, point.us))
                .collect();
            corners.extend(
                corners
                    .first()
                    .filter(|_| series.is_peer)
                    .map(|&(_, us)| (widest, us)),
            );
            let corners: Vec<_> = corners
                .iter()
                .map(|&(batch, us)| format!("{:.1},{:.1}", x(batch), y(us)))
                .collect();
            writeln!(
                svg,
                r#"<polyline points="{}" {}/>"#,
                corners.join(" "),
                stroke(&series.backend, series.threads)
            )?;
        }
    }
    for (place, &(backend, count, is_peer)) in lines.iter().enumerate() {
        let left = MARGIN + (place % columns) as f64 * (WIDTH + MARGIN) / 2.0;
        let top = HEIGHT + 2.0 * MARGIN - 4.0 + (place / columns) as f64 * LEGEND_ROW;
        writeln!(
            svg,
            r#"<path d="M{left} {top}h28" {}/>"#,
            stroke(backend, count)
        )?;
        let what = if is_peer {
            "the curve alone".into()
        } else {
            crate::output::counted(count as u64, "thread")
        };
        label(
            svg,
            (left + 34.0, top + 4.0),
            "start",
            &format!("{backend}, {what}"),
        )?;
    }
    writeln!(svg, "</svg>")
}

fn label(svg: &mut String, (x, y): (f64, f64), anchor: &str, text: &str) -> Result {
    writeln!(
        svg,
        r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{text}</text>"#
    )
}
