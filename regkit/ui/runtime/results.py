"""Cached tables and models for the current analysis. Cache keys contain full digests, never the data."""

import io
from collections.abc import Callable, Hashable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from regkit.analysis import (
    Analysis,
    ModelSpec,
    Source,
    build_prepared_table,
    compute_digest,
    fit_spec,
)
from regkit.analysis.suggest import try_parse_formula
from regkit.io import EXAMPLES, get_example_path, read_table
from regkit.messages import RegkitError, _, get_language
from regkit.tables import Table
from regkit.tables.steps.files import TableFile
from regkit.ui.runtime import hosting
from regkit.ui.runtime.jobs import compute_in_worker, show_compilation_spinner, track_job
from regkit.ui.runtime.published import get_published_datasets
from regkit.ui.runtime.store import SHARED_OWNER, ResultCache
from regkit.ui.runtime.user_session import get_user_session
lazy from regkit.models.prediction.profiles import resolve_predictor

if TYPE_CHECKING:
    from regkit.models.model import Model
    from regkit.models.prediction.predictor import Predictor


# A larger table is not copied to a worker: its time goes to NumPy, which releases the GIL.
MAX_WORKER_CELLS = 1_000_000

store = ResultCache(hosting.get_memory_budget)


def get_or_compute[T](
    key: Hashable,
    compute: Callable[[], T],
    analysis: Analysis | None = None,
    private: bool = False,
    inputs: object = None,
) -> T:
    """Return the cached result for `key`, calling `compute` on a miss.

    `key` must identify every input of `compute` other than the analysis's table, including the language if
    the result has rendered text. Results for examples and published data are shared by all sessions, unless
    `private` or a step reads a second file. `inputs` are the cached results that `key` holds.
    """
    analysis = analysis or get_user_session().state.analysis
    is_private = private or analysis.source.kind == "file" or analysis.files
    owner = get_user_session().id if is_private else SHARED_OWNER
    full_key = (
        analysis.source.digest,
        analysis.source,
        analysis.reading,
        analysis.steps,
        analysis.excluded,
        key,
    )
    if entry := store.get(owner, full_key):
        return cast("T", entry.value)
    with track_job() as active_job:
        return store.get_or_compute(owner, full_key, compute, active_job.on_wait, inputs)


def call_cached[**P, T](function: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> T:
    """Return `function(*arguments, **options)`, a chart or a table of cached results, computed once.

    The key holds the arguments, and a model is equal only to itself, so the entry is evicted with its
    model. The caller must not modify the returned value.
    """
    key = (function, get_language(), arguments, *options.items())
    return get_or_compute(key, partial(function, *arguments, **options), inputs=key)


def offload[T](compute: partial[T], analysis: Analysis | None = None) -> T:
    """Return `compute()`, a long computation on the analysis's table, from a worker process if one helps.

    Its function must not use Streamlit or the session, and its arguments must be picklable.
    """
    table = get_table(analysis)
    return compute() if table.is_large or table.frame.size > MAX_WORKER_CELLS else compute_in_worker(compute)


def store_upload(content: bytes) -> str:
    """Store `content` for the current user session only, and return its digest."""
    digest = compute_digest(content)
    store.pin_entry(get_user_session().id, (digest,), content, len(content))
    return digest


def get_upload(digest: str) -> bytes:
    if entry := store.get(get_user_session().id, (digest,)):
        return cast("bytes", entry.value)
    raise RegkitError(_("Your file is no longer on the server. Upload it again."))


def get_raw_table(analysis: Analysis | None = None) -> Table:
    """Return the table as read, before preparation steps and row exclusions."""
    analysis = analysis or get_user_session().state.analysis
    source, options = analysis.source, vars(analysis.reading)

    if source.kind == "published" and (
        shared_table := get_published_datasets().tables.get((source.name, analysis.reading))
    ):
        return shared_table

    def read_source() -> Table:
        if source.kind == "published":
            return get_published_datasets().read_dataset(source.name, analysis.reading)
        if source.kind == "example":
            return replace(
                read_table(get_example_path(source.name), **options), name=EXAMPLES[source.name].title
            )
        return read_table(io.BytesIO(get_upload(source.digest)), name=source.name, **options)

    return get_or_compute("raw", read_source, Analysis(source, analysis.reading))


def get_file_table(file: TableFile) -> Table:
    """Return the table of a step's second file, which is one of the current browser's uploads."""
    if store.get(get_user_session().id, (file.digest,)) is None:
        raise file.build_missing_error()
    return get_raw_table(Analysis(Source("file", file.name, file.digest), file.reading))


def get_table(analysis: Analysis | None = None) -> Table:
    """Return the table after preparation steps and row exclusions. All models are fitted on it."""
    effective_analysis = analysis or get_user_session().state.analysis
    source_table = get_raw_table(effective_analysis)
    if not effective_analysis.steps and not effective_analysis.excluded:
        return source_table
    return get_or_compute(
        "table",
        lambda: build_prepared_table(source_table, effective_analysis.steps, effective_analysis.excluded),
        effective_analysis,
    )


def get_fit(spec: ModelSpec, analysis: Analysis | None = None) -> Any:
    """Return the path for `spec`, or its model if the estimator fits no path."""
    return _get_result(spec, analysis) if spec.estimator.capabilities.path else get_model(spec, analysis)


def get_model(spec: ModelSpec, analysis: Analysis | None = None) -> Model:
    """Return the model for `spec`. Changing the confidence level or the tuning value does not refit."""
    result = _get_result(spec, analysis)
    model: Model = result
    if spec.estimator.capabilities.path or spec.estimator.call_options != result.estimator.call_options:
        model = get_or_compute(("model", spec), lambda: spec.estimator.select_model(result), analysis)
    return model


def get_predictor(spec: ModelSpec, analysis: Analysis | None = None) -> Predictor:
    """Return the predictor of the model for `spec`. Its intervals may cost a refit for each fold."""
    compute = partial(resolve_predictor, get_model(spec, analysis))
    capabilities = spec.estimator.capabilities
    is_quick = capabilities.least_squares or capabilities.path
    return get_or_compute(
        ("predictor", spec), compute if is_quick else partial(offload, compute, analysis), analysis
    )


def _get_result(spec: ModelSpec, analysis: Analysis | None) -> Any:
    """Return the result that all specs share if they differ only in options that do not refit."""
    shared_spec = ModelSpec(spec.formula, spec.estimator.reset_selection())
    with show_compilation_spinner() if spec.estimator.capabilities.compiled else nullcontext():
        return get_or_compute(("fit", shared_spec), partial(_fit_spec, shared_spec, analysis), analysis)


def _fit_spec(spec: ModelSpec, analysis: Analysis | None) -> Any:
    compute = partial(fit_spec, spec, table := get_table(analysis))
    # Any other fit of a small table takes less time than sending it to a worker.
    formula = try_parse_formula(spec.formula, table)
    is_nonlinear = formula and any(variable.free_parameters for variable in formula.series_variables)
    return offload(compute, analysis) if is_nonlinear or not spec.estimator.capabilities.linear else compute()


def has_missing_values() -> bool:
    """Return whether the prepared table, or the sample of a large one, has a missing cell."""
    return get_or_compute("has missing values", lambda: bool(get_table().frame.isna().to_numpy().any()))
