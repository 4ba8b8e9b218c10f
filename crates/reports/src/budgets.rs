//! The audit of a model with no teacher, as a document.

use itoflow::Result;
use itoflow::ndarray::{ArrayView2, s};
use itoflow_flows::diffusion::{BudgetReport, BudgetRow};

use crate::document::Block;
use crate::figure::{budget_figure, image_strip};
use crate::layout::{Table, counted, number};

const SHOWN_IMAGES: usize = 8;

fn verdict(report: &BudgetReport) -> Block {
    let describe = |k: usize| {
        let BudgetRow { name, nfe, error, .. } = &report.rows[k];
        format!("{name} with {} (error {})", counted(*nfe, "call"), number(*error, 3))
    };
    let best = (0..report.rows.len())
        .min_by(|&a, &b| report.rows[a].error.abs().total_cmp(&report.rows[b].error.abs()))
        .unwrap_or(0);
    Block::Verdict(match (report.settings.error, report.cheapest) {
        (Some(wanted), Some(k)) => {
            format!("The cheapest setting with an error of at most {wanted} is {}.", describe(k))
        }
        (Some(wanted), None) => format!(
            "No setting tried has an error of at most {wanted}. The best is {}; try more calls, or `tune`.",
            describe(best)
        ),
        (None, _) => format!("The most accurate setting is {}.", describe(best)),
    })
}

/// What was measured, each sampler's errors, and the verdict.
pub fn tables(report: &BudgetReport) -> Vec<Block> {
    let samples = counted(report.samples as u64, "sample");
    let moved = number(report.reference_moved, 2);
    let introduction = format!(
        "Solver error on {samples}: the root mean square difference, number by number, from a reference of {} \
         calls on the same noise. Halving those moves it by {moved}. There is no teacher, so this says nothing of \
         how good the model's samples are.",
        report.reference_nfe
    );
    let rows = report.rows.iter().map(|row| {
        [row.name.clone(), row.nfe.to_string(), number(row.seconds, 2), number(row.error, 3), number(row.stderr, 2)]
    });
    vec![
        Block::Text(introduction),
        Block::Table(Table::new(1, ["sampler", "calls", "seconds", "error", "stderr"], rows)),
        verdict(report),
    ]
}

/// The figure and, if `shape` is that of one image, each setting's images side by side.
pub fn highlights(report: &BudgetReport, shape: &[usize]) -> Result<Vec<Block>> {
    let mut blocks: Vec<Block> = report.warnings.iter().cloned().map(Block::Verdict).collect();
    blocks.push(Block::figure("Solver error against network calls", &budget_figure(report))?);
    let &[channels, height, width] = shape else { return Ok(blocks) };
    let reference = report.reference.slice(s![..report.reference.nrows().min(SHOWN_IMAGES), ..]);
    let largest = reference.fold(1.0, |most: f64, value| most.max(value.abs()));
    // Most image models work from -1 to 1, and overshoot a little.
    let reach = if largest < 1.5 { 1.0 } else { largest };
    let strip = |images: ArrayView2<f64>| image_strip(images, [channels, height, width], reach);
    let mut gallery = vec![Block::captioned(format!("reference, {} calls", report.reference_nfe), &strip(reference)?)];
    for row in &report.rows {
        let caption = format!("{}, {} calls: error {}", row.name, row.nfe, number(row.error, 2));
        gallery.push(Block::captioned(caption, &strip(row.preview.view())?));
    }
    blocks.push(Block::Gallery(gallery));
    Ok(blocks)
}
