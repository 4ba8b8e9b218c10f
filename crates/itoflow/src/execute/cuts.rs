//! Takes the later rounds of a step that some paths have cut short.

use itoflow_kernel::{Call, DRAWS_PER_BLOCK, Row, Streams, Tick, Workspace};

use super::block::Tile;
use super::engine::{Engine, Ready};
use crate::{Error, Real, Result, Stream, readable};

/// The most rounds in one step of the grid.
const MOST_ROUNDS: u32 = 1 << 16;

/// The numbers of a step's later rounds, and then an error if they have all been needed.
pub(super) fn later_rounds(tick: Tick) -> impl Iterator<Item = Result<u32>> {
    let refusal = move || {
        let [from, to] = [tick.time, tick.next_time].map(|time| readable(time, 6));
        Error::input(
            format!("between t = {from} and {to} the equations switch or oscillate too often to follow"),
            "shorten the run or average out the fast part, or give steps of your own with --steps",
        )
    };
    (1..=MOST_ROUNDS).map(move |round| if round < MOST_ROUNDS { Ok(round) } else { Err(refusal()) })
}

/// What the later rounds of a step take as theirs.
pub(super) fn later_tick(tick: Tick) -> Tick {
    Tick { step: 0.0, ..tick }
}

/// Whether none of a tile's first so many paths is partway through a step.
pub(super) fn has_finished_step<T: Real>(engine: &Engine<T>, tile: &Tile<T>, lanes: usize) -> bool {
    engine.layout().path.cut.is_none_or(|cut| tile.values[cut.left.row][..lanes].iter().all(|left| left.is_zero()))
}

/// Finishes the step with this index, whose first round the tile has taken.
pub(super) fn finish_step<T: Real>(
    engine: &Engine<T>,
    ready: Ready<T>,
    step: u64,
    tile: &mut Tile<T>,
    paths: &[u64],
    workspace: &mut Workspace<T>,
) -> Result<()> {
    let tick = engine.plan.grid().tick(step);
    let mut shared = Vec::new();
    ready.program.per_step(&engine.inputs, &[later_tick(tick)], &mut shared);
    let mut draws = Vec::new();
    for round in later_rounds(tick) {
        draw(engine, step, round?, paths, &mut draws, workspace);
        let call = Call {
            lanes: paths.len(),
            constants: ready.constants,
            per_step: &shared,
            columns: &tile.parameters,
            states: &mut tile.values,
            stream: &draws,
            ..Call::default()
        };
        ready.program.run(call, workspace)?;
        if has_finished_step(engine, tile, paths.len()) {
            break;
        }
        engine.plan.progress().check()?;
    }
    Ok(())
}

/// Replaces `draws` with those of a later round. They lie in the round's streams where the first round's lie in theirs.
fn draw<T: Real>(
    engine: &Engine<T>,
    step: u64,
    round: u32,
    paths: &[u64],
    draws: &mut Vec<Row<T>>,
    workspace: &mut Workspace<T>,
) {
    draws.clear();
    for set in engine.kernels.recipe.draws.sets() {
        let Some(generator) = engine.kernels.generator(set.draw.distribution()) else { continue };
        let first = step * set.rows.len() as u64;
        let skipped = (first % DRAWS_PER_BLOCK as u64) as usize;
        draws.resize(set.rows.start + (skipped + set.rows.len()).next_multiple_of(DRAWS_PER_BLOCK), Row::default());
        let streams = Streams::new(engine.plan.seed, set.draw.stream().0 + Stream::round_offset(round), paths);
        generator.fill(&streams, (first / DRAWS_PER_BLOCK as u64) as u32, &mut draws[set.rows.start..], workspace);
        draws.drain(set.rows.start..set.rows.start + skipped);
        draws.truncate(set.rows.end);
    }
}
