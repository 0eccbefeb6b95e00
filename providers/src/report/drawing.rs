//! Changes and their intervals drawn in characters, for the formats that have only text.

use super::numbers::Bar;

/// How many characters a drawing has.
const WIDTH: usize = 21;

/// A drawing of each bar, as in `  ┊ ──●─┼─`. All are on one axis, which holds zero and the margin.
pub(super) fn drawings<'a>(bars: impl Iterator<Item = &'a Bar> + Clone) -> Vec<String> {
    let figures = bars.clone().flat_map(|bar| {
        [&bar.estimate].into_iter().chain(&bar.bound).chain(bar.interval.iter().flatten())
    });
    let (left, right) = figures.fold((0.0, 0.0), |(left, right), figure| {
        (figure.value.min(left), figure.value.max(right))
    });
    let at = |value: f64| {
        let share = if left < right { (value - left) / (right - left) } else { 0.5 };
        (share * (WIDTH - 1) as f64).round() as usize
    };
    let draw = |bar: &Bar| {
        let mut marks = [' '; WIDTH];
        if let Some([lower, upper]) = &bar.interval {
            (at(lower.value)..=at(upper.value)).for_each(|place| marks[place] = '─');
        }
        let zero = if marks[at(0.0)] == ' ' { '│' } else { '┼' };
        if let Some(bound) = &bar.bound {
            marks[at(bound.value)] = '┊';
        }
        marks[at(0.0)] = zero;
        marks[at(bar.estimate.value)] = '●';
        String::from_iter(marks)
    };
    bars.map(draw).collect()
}

/// What the marks in the drawing of `bar` mean, as a sentence without its full stop.
pub(super) fn key(bar: &Bar) -> String {
    let margin = bar.bound.as_ref().filter(|bound| bound.value != 0.0);
    let margin = margin.map(|bound| format!(", and ┊ is the margin at {}", bound.text));
    format!("● is what was seen, │ is no change{}", margin.unwrap_or_default())
}
