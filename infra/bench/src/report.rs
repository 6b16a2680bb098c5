//! The results, as a Markdown table and a chart.

use std::fmt::Write;

/// The values of one figure, usually one from each round.
pub type Samples = Vec<f64>;

pub fn quantile(samples: &[f64], fraction: f64) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    let place = (fraction * (sorted.len().max(1) - 1) as f64).round();
    sorted.get(place as usize).copied().unwrap_or(f64::NAN)
}

pub fn median(samples: &[f64]) -> f64 {
    quantile(samples, 0.5)
}

pub fn median_and_range(samples: &[f64]) -> String {
    let [low, median, high] = [0.0, 0.5, 1.0].map(|fraction| figure(quantile(samples, fraction)));
    format!("{median} ({low}–{high})")
}

/// What Penstock is compared with.
pub struct Baseline<'a> {
    pub name: &'a str,
    pub samples: &'a [f64],
    pub target: Target,
}

/// A bound on Penstock's median, as a multiple of the baseline's.
#[derive(Clone, Copy)]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
    None,
}

impl Target {
    pub fn against<'a>(self, name: &'a str, samples: &'a [f64]) -> Baseline<'a> {
        Baseline { name, samples, target: self }
    }
}

#[derive(Default)]
pub struct Report {
    lines: Vec<String>,
    /// For the chart: a measure, and Penstock's speed as a multiple of Typesense's own.
    speeds: Vec<(String, f64)>,
}

impl Report {
    /// Adds a row to the table.
    pub fn compare(&mut self, measure: &str, ours: &[f64], baseline: &Baseline) {
        let Baseline { name, samples, target } = *baseline;
        let ratio = median(ours) / median(samples);
        let verdict = |met| if met { "met" } else { "**missed**" };
        let target = match target {
            Target::AtLeast(bound) => format!("≥ {bound} ×, {}", verdict(ratio >= bound)),
            Target::AtMost(bound) => format!("≤ {bound} ×, {}", verdict(ratio <= bound)),
            Target::None => String::new(),
        };
        let (ours, theirs) = (median_and_range(ours), median_and_range(samples));
        let line = format!("| {measure} | {ours} | {name}: {theirs} | {ratio:.2} × | {target} |");
        eprintln!("{line}");
        self.lines.push(line);
    }

    /// Adds a row for a figure that has nothing to be compared with.
    pub fn state(&mut self, measure: &str, ours: &str) {
        let line = format!("| {measure} | {ours} | | | |");
        eprintln!("{line}");
        self.lines.push(line);
    }

    /// Adds a row for each baseline, and a bar to the chart for the first, which is Typesense itself.
    pub fn compare_throughput(&mut self, measure: &str, ours: &[f64], baselines: &[Baseline]) {
        baselines.iter().for_each(|baseline| self.compare(measure, ours, baseline));
        let without_unit = measure.rsplit_once(", ").map_or(measure, |(name, _)| name);
        let speed = |direct: &Baseline| median(ours) / median(direct.samples);
        self.speeds.extend(baselines.first().map(|it| (without_unit.to_owned(), speed(it))));
    }

    pub fn table(&self) -> String {
        let head = "| Measure | Penstock | Beside | Ratio | Target |\n|---|---|---|---|---|";
        format!("{head}\n{}\n", self.lines.join("\n"))
    }

    pub fn chart(&self) -> String {
        const LEFT: f64 = 290.0;
        let scale = 370.0 / self.speeds.iter().map(|(_, speed)| *speed).fold(1.0, f64::max);
        let (mut bars, mut y) = (String::new(), 50);
        for (measure, speed) in &self.speeds {
            y += 28;
            let (top, width) = (y - 14, (speed * scale).round());
            let (name_end, label) = (LEFT - 8.0, LEFT + width.max(scale.round()) + 6.0);
            let _ = writeln!(
                bars,
                r##"<text x="{name_end}" y="{y}" text-anchor="end">{measure}</text>
<rect x="{LEFT}" y="{top}" width="{width}" height="18" fill="#1f6feb"/>
<text x="{label}" y="{y}">{speed:.2} ×</text>"##
            );
        }
        let (height, par, par_end) = (y + 24, LEFT + scale.round(), y + 12);
        format!(
            r##"<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{height}" font-family="sans-serif" font-size="13" fill="#1f2328">
<rect width="100%" height="100%" rx="6" fill="#fff"/>
<text x="16" y="26" font-weight="bold">Speed through Penstock, as a multiple of Typesense used directly</text>
{bars}<path d="M{par} 56V{par_end}" stroke="#1f2328" stroke-dasharray="3"/>
<text x="{par}" y="50" text-anchor="middle">Direct</text>
</svg>
"##
        )
    }
}

/// Formats a number to about three significant digits.
pub fn figure(value: f64) -> String {
    match value {
        1_000.0.. => {
            let rounded = (value / 10.0).round() as u64 * 10;
            format!("{},{:03}", rounded / 1_000, rounded % 1_000)
        }
        100.0.. => format!("{value:.0}"),
        10.0.. => format!("{value:.1}"),
        _ => format!("{value:.2}"),
    }
}
