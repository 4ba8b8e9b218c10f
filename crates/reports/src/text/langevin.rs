//! What `langevin` adds to a run's tables.

use std::io::{self, Write};

use itoflow::{Mixing, Mixture, Report};

use crate::layout::{Table, counted, number};

const MAX_MODES: usize = 20;
const MAX_COORDINATES: usize = 4;

/// Whether the chain has mixed, in a sentence or two.
pub fn mixing_verdict(mixing: &Mixing) -> String {
    match (&mixing.reasons[..], &mixing.bias) {
        ([], Some(bias)) => format!("The chain has mixed, but its steps are too large: {bias}."),
        ([], None) if mixing.modes.is_empty() => {
            "The chain shows no sign of not having mixed. A mode that no path has found would go unseen.".into()
        }
        ([], None) => "The chain has mixed: its shares and variances are the target's.".into(),
        (reasons, _) => format!(
            "The chain has not mixed: {}. Run longer; between far modes, paths may never cross.",
            reasons.join("; ")
        ),
    }
}

/// The target's moments if it is a mixture, and then each group's modes and verdict.
pub fn write_mixing(
    out: &mut impl Write,
    report: &Report,
    mixture: Option<&Mixture>,
    all: &[Mixing],
) -> io::Result<()> {
    if let Some(mixture) = mixture {
        let moments = report.names.iter().zip(mixture.mean()).zip(mixture.variances());
        let rows = moments.map(|((name, mean), variance)| {
            // A mean that is zero but for rounding.
            let mean = if mean.abs() < 1e-12 * variance.sqrt() { 0.0 } else { mean };
            [name.clone(), number(mean, 6), number(variance, 5)]
        });
        write!(out, "\n{}", Table::new(1, ["target", "mean", "variance"], rows))?;
    }
    for (mixing, group) in all.iter().zip(&report.groups) {
        writeln!(out)?;
        for (name, &value) in report.swept.iter().zip(&group.values) {
            writeln!(out, "With {name} = {}:", number(value, 10))?;
        }
        if mixing.modes.len() > 1 {
            write_modes(out, report, mixing)?;
        }
        writeln!(out, "{}", mixing_verdict(mixing))?;
    }
    Ok(())
}

fn write_modes(out: &mut impl Write, report: &Report, mixing: &Mixing) -> io::Result<()> {
    let rows = (1..).zip(&mixing.modes).take(MAX_MODES).map(|(k, mode)| {
        let mut centre: Vec<_> = mode.mean.iter().take(MAX_COORDINATES).map(|&value| number(value, 4)).collect();
        centre.extend((mode.mean.len() > MAX_COORDINATES).then(|| "...".into()));
        let share = format!("{:.4} ± {:.4}", mode.share, mode.stderr);
        [format!("{k}"), format!("({})", centre.join(", ")), share, format!("{:.4}", mode.weight)]
    });
    writeln!(out, "{}", Table::new(2, ["mode", "centre", "share ± stderr", "weight"], rows))?;
    if mixing.modes.len() > MAX_MODES {
        writeln!(out, "This shows {MAX_MODES} of {} modes; --json has them all.", mixing.modes.len())?;
    }
    if (mixing.paths as u64) < report.paths {
        writeln!(out, "The shares are of the first {} that stayed finite.", counted(mixing.paths as u64, "path"))?;
    }
    Ok(())
}
