"""`hometown nationals`, its `train` and `evaluate`, and `sample`, which draws accounts to label for them."""

from typing import Annotated, Any

from hometown.api import nationals as api
from hometown.api.tasks import trainer
from hometown.cli.commands import ModelOutput, command, evaluate_command
from hometown.core.errors import InputError
from hometown.core.files import TABLE_SUFFIXES, check_output, write_table
from hometown.core.messages import note
from hometown.core.options import FilePath, Option, Written, reading_in
from hometown.io.posts.authors import author_lists
from hometown.nationals.methods.forest_search import ForestSearch
from hometown.nationals.task import NationalsTask

TablePath = Annotated[FilePath, Written(TABLE_SUFFIXES)]

_train = trainer(NationalsTask)


@command(api.find_nationals)
def nationals(
    *,
    output: Annotated[TablePath, Option("The file to write; its suffix sets the format.")],
    counts_only: Annotated[bool, Option("Write the 22 counts, and classify nobody.")] = False,
    **options: Any,
) -> None:
    """Keep the accounts that belong to a country.

    This is attachment to a country, for filtering a sample. It is not citizenship, and no ground for a
    decision about a person.
    """
    check_output(output, inputs=author_lists(options["source"]))
    if counts_only:
        counting = {name: options[name] for name in ("source", "authors", "interactions") if options[name]}
        table = api.count_interactions(**counting, **reading_in(options))
    else:
        table = api.find_nationals(**options)
    write_table(table, output, private=True)
    note(f"Wrote {table.height:,} accounts to {output}.")


@command(_train)
def train_nationals(
    *,
    output: ModelOutput,
    candidates: Annotated[
        TablePath | None, Option("Write the search's ranked table of forests here.")
    ] = None,
    **options: Any,
) -> None:
    """Fit a model for `hometown nationals`."""
    from hometown.cli.printing import print_table

    searches = NationalsTask.choose(options["method"], None, {}).method is ForestSearch
    if candidates and not searches:
        raise InputError(f"--candidates needs `--method {ForestSearch.name}`.")
    for path in filter(None, (output, candidates)):
        check_output(path, inputs=author_lists(options["source"]))
    model = _train(**options)
    model.save(output)
    note(f"Wrote {output}.")
    if searches:
        ranking = api.ranked_forests(model)
        print_table(ranking.head(10), title="The best forests, on the split that chose them")
        if candidates:
            write_table(ranking, candidates, private=False)
            note(f"Wrote {candidates}.")


evaluate_nationals = evaluate_command(NationalsTask)


@command(api.sample)
def sample(*, output: api.PagePath, **options: Any) -> None:
    """Draw accounts and write a page for labelling them."""
    api.sample(output=output, **options)
    note(f"Wrote {output}. Open it in a browser; it holds people's posts, so keep it private.")
