"""The compiled entry. Each task writes cells of its own, so any threads give the same bytes."""

from collections.abc import Callable

import numpy as np

from dbn.compute.compiled import Array, entry, lanes, memory, sources_digest, team, tiles, vectors
from dbn.rbm.fused import chains, layout, steps
from dbn.rbm.fused.layout import Batches, Model, Rule, Step, Work


def _made_of(sources: str) -> Callable[..., None]:
    def run(
        board: Array,
        thread: int,
        tasks: Array,
        needs: Array,
        batches: Batches,
        model: Model,
        rule: Rule,
        work: Work,
    ) -> None:
        sources  # noqa: B018
        tile, block = work.tiles[thread], work.blocks[thread]
        data_rows = batches.rows.shape[1]
        all_rows = data_rows + (len(model.chains) or data_rows)
        number = team.claim(board, thread, needs, len(batches.rates))
        while number >= 0:
            update, task = number // len(tasks), tasks[number % len(tasks)]
            step, keys = (
                Step(batches.rates[update], data_rows, all_rows, rule),
                batches.keys[update],
            )
            kind, gibbs, start, rows = task[0], task[1], task[2], range(task[3], task[4])
            if kind == layout.READ:
                for row in rows:
                    chains.read(model, work, batches.rows[update], row)
            elif kind == layout.UP:
                chains.up(model, step, work, task, tile, block)
            elif kind == layout.SAMPLE_HIDDEN:
                for row in rows:
                    chains.sample_hidden(model, step, work, row, gibbs == 0, keys[gibbs, 0])
            elif kind == layout.DOWN:
                chains.down(model, work, task, tile, block)
            elif kind == layout.SAMPLE_VISIBLE:
                for row in rows:
                    chains.sample_visible(model, step, work, row, keys[gibbs, 1], block)
            elif kind == layout.COLUMNS:
                first = steps.dense_rows(model, step, work)
                tiles.list_columns(work.visible.cells, first, step.rows, start, work.columns)
            elif kind == layout.STEP:
                steps.move_hidden(model, step, work, start, tile, block)
                steps.move_weights(model, step, work, start, tile, block)
            else:
                steps.move_visible(model, step, work, start)
            team.finish(board)
            number = team.claim(board, thread, needs, len(batches.rates))

    return entry(run)


run = _made_of(sources_digest(vectors, lanes, memory, team, tiles, chains, layout, steps))


def warm_up() -> None:
    """Compile the usual kernel, or read it from disk, by giving it no updates to do."""
    cell, keys = np.zeros((1, 1), np.float32), np.zeros((0, 1, 2), np.uint64)
    model = Model._make([*[cell] * (len(Model._fields) - 1), cell.astype(np.int64)])
    rule, batches = Rule._make([0.0] * len(Rule._fields)), Batches(cell[None], np.zeros(0), keys)
    work = Work.empty(1, 1, 1, 1, rounds=True)
    team.together(run, 1, *layout.tasks(1, 1, 1, 0, 1), batches, model, rule, work)
