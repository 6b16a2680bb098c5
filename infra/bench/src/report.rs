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

fn median_and_range(samples: &[f64]) -> String {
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
    /// A measure, and documents a second for each side.
    throughputs: Vec<(String, Vec<(String, f64)>)>,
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

    /// Adds a row for each baseline, and a group of bars to the chart.
    pub fn compare_throughput(&mut self, measure: &str, ours: &[f64], baselines: &[Baseline]) {
        let mut bars = vec![("Penstock".to_owned(), median(ours))];
        for baseline in baselines {
            self.compare(&format!("{measure}, documents/s"), ours, baseline);
            bars.push((baseline.name.to_owned(), median(baseline.samples)));
        }
        self.throughputs.push((measure.to_owned(), bars));
    }

    pub fn table(&self) -> String {
        let head = "| Measure | Penstock | Beside | Ratio | Target |\n|---|---|---|---|---|";
        format!("{head}\n{}\n", self.lines.join("\n"))
    }

    pub fn chart(&self) -> String {
        let rates = self.throughputs.iter().flat_map(|(_, bars)| bars).map(|(_, rate)| *rate);
        let (scale, mut body, mut y) = (420.0 / rates.fold(1.0, f64::max), String::new(), 0);
        for (measure, bars) in &self.throughputs {
            y += 34;
            let _ = writeln!(body, r#"<text x="16" y="{y}" font-weight="bold">{measure}</text>"#);
            for (name, rate) in bars {
                y += 24;
                let colour = if name == "Penstock" { "#1f6feb" } else { "#afb8c1" };
                let (top, width, label) = (y - 14, (rate * scale).round(), figure(*rate));
                let end = width + 206.0;
                let _ = writeln!(
                    body,
                    r#"<text x="192" y="{y}" text-anchor="end">{name}</text>
<rect x="200" y="{top}" width="{width}" height="18" fill="{colour}"/>
<text x="{end}" y="{y}">{label}/s</text>"#
                );
            }
        }
        format!(
            r##"<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{}" font-family="sans-serif" font-size="13" fill="#1f2328">
<rect width="100%" height="100%" rx="6" fill="#fff"/>
{body}</svg>
"##,
            y + 24
        )
    }
}

/// Formats a number to about three significant digits.
fn figure(value: f64) -> String {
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
