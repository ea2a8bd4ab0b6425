//! A Markdown table of figures, each with its baseline, their ratio and the target.

use std::fmt;
use std::time::Duration;

#[derive(Clone, Copy)]
pub enum Unit {
    Seconds,
    Megabytes,
    Percent,
    Count,
}

/// The median of some samples.
#[derive(Clone)]
pub struct Figure {
    unit: Unit,
    sorted: Vec<f64>,
}

impl Figure {
    pub fn new(unit: Unit, samples: impl IntoIterator<Item = f64>) -> Self {
        let mut sorted = Vec::from_iter(samples);
        sorted.sort_by(f64::total_cmp);
        Self { unit, sorted }
    }

    pub fn times(samples: impl IntoIterator<Item = Duration>) -> Self {
        Self::new(Unit::Seconds, samples.into_iter().map(|time| time.as_secs_f64()))
    }

    pub fn counts(samples: impl IntoIterator<Item = usize>) -> Self {
        Self::new(Unit::Count, samples.into_iter().map(|count| count as f64))
    }

    pub fn median(&self) -> f64 {
        self.sorted[self.sorted.len() / 2]
    }

    /// A count has no noise, so its worst round counts.
    fn judged(&self) -> f64 {
        if matches!(self.unit, Unit::Count) { self.sorted[self.sorted.len() - 1] } else { self.median() }
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (places, unit) = match self.unit {
            Unit::Seconds => (2, " s"),
            Unit::Megabytes => (1, " MB"),
            Unit::Percent => (2, "%"),
            Unit::Count => (0, ""),
        };
        write!(f, "{:.places$}{unit}", self.median())?;
        match self.sorted[..] {
            [least, .., most] if least < most => write!(f, " ({least:.places$} to {most:.places$})"),
            _ => Ok(()),
        }
    }
}

/// The most that a figure should be.
pub enum Target {
    None,
    Times(f64),
    AtMost(f64),
}

/// It is printed when it is dropped, so that a failure keeps the figures that came before it.
pub struct Table {
    text: String,
}

impl Table {
    pub fn new(title: &str) -> Self {
        let head =
            "| Work | nigari | Baseline | The baseline is | Ratio | Target | Met |\n|---|---|---|---|---|---|---|";
        Self { text: format!("\n{title}\n\n{head}") }
    }

    pub fn row(&mut self, work: &str, figure: Figure, baseline: Option<(&str, &Figure)>, target: Target) {
        let ratio = baseline.map(|(_, baseline)| figure.median() / baseline.median()).filter(|it| it.is_finite());
        let (target, is_met) = match target {
            Target::None => (String::new(), None),
            Target::Times(most) => (format!("{most} times"), ratio.map(|ratio| ratio <= most)),
            Target::AtMost(most) => (Figure::new(figure.unit, [most]).to_string(), Some(figure.judged() <= most)),
        };
        let (meaning, baseline) = baseline.map(|(meaning, it)| (meaning, it.to_string())).unwrap_or_default();
        let ratio = ratio.map(|ratio| format!("{ratio:.2}")).unwrap_or_default();
        let verdict = is_met.map_or("", |is_met| if is_met { "Yes" } else { "No" });
        self.text += &format!("\n| {work} | {figure} | {baseline} | {meaning} | {ratio} | {target} | {verdict} |");
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        println!("{}", self.text);
    }
}
