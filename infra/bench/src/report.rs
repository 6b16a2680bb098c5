//! The results, as a Markdown table and a chart.

use std::fmt::Write;

/// One value from each round.
#[derive(Clone, Default)]
pub struct Samples(pub Vec<f64>);

impl Samples {
    pub fn quantile(&self, fraction: f64) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        let place = (fraction * (sorted.len().max(1) - 1) as f64).round();
        sorted.get(place as usize).copied().unwrap_or(f64::NAN)
    }

    pub fn median(&self) -> f64 {
        self.quantile(0.5)
    }

    fn show(&self) -> String {
        let [low, median, high] = [0.0, 0.5, 1.0].map(|fraction| figure(self.quantile(fraction)));
        format!("{median} ({low}–{high})")
    }
}

/// For Penstock's median, as a multiple of the other side's.
#[derive(Clone, Copy)]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
    None,
}

#[derive(Default)]
pub struct Report {
    lines: Vec<String>,
    /// A measure, and documents a second for each side.
    throughputs: Vec<(String, Vec<(String, f64)>)>,
}

impl Report {
    pub fn compare(
        &mut self,
        measure: &str,
        ours: &Samples,
        other: (&str, &Samples),
        target: Target,
    ) {
        let ratio = ours.median() / other.1.median();
        let verdict = |met| if met { "met" } else { "**missed**" };
        let target = match target {
            Target::AtLeast(bound) => format!("≥ {bound} ×, {}", verdict(ratio >= bound)),
            Target::AtMost(bound) => format!("≤ {bound} ×, {}", verdict(ratio <= bound)),
            Target::None => String::new(),
        };
        let (ours, name, theirs) = (ours.show(), other.0, other.1.show());
        let line = format!("| {measure} | {ours} | {name}: {theirs} | {ratio:.2} × | {target} |");
        eprintln!("{line}");
        self.lines.push(line);
    }

    /// The same for documents a second, which also go in the chart.
    pub fn race(&mut self, measure: &str, ours: &Samples, others: &[(&str, &Samples, f64)]) {
        let mut bars = vec![("Penstock".to_owned(), ours.median())];
        for (name, theirs, bound) in others {
            let measure = format!("{measure}, documents/s");
            self.compare(&measure, ours, (name, theirs), Target::AtLeast(*bound));
            bars.push((name.to_string(), theirs.median()));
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

/// About three significant digits.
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
