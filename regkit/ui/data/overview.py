"""Table overview: size, row preview, column profiles and missing values."""

from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
import streamlit as st

from regkit.figures.data import distribution_chart, missing_map
from regkit.io import EXAMPLES
from regkit.messages import Message, _, format_number, format_percentage, ngettext
from regkit.tables import Table
from regkit.tables.associations import group_columns_by_kind, sample_rows
from regkit.tables.profiles import ColumnProfile, MissingValueSummary, gaps, profiles
from regkit.tables.steps.set_kind import KIND_LABELS
from regkit.ui import controls, show
from regkit.ui.runtime import results, session

Height = int | Literal["content"]
PREVIEW_ROWS, PREVIEW_COLUMNS, MAX_PROFILES = 1000, 60, 500


def _get_profiles(table: Table) -> list[ColumnProfile]:
    return results.get_or_compute("profiles", partial(profiles, table, MAX_PROFILES))


def _get_missing_summary(table: Table) -> MissingValueSummary:
    return results.get_or_compute("gaps", partial(gaps, table))


def render_summary(table: Table) -> None:
    row_count, column_count = table.row_count, table.frame.shape[1]
    kind_counts = {kind: len(names) for kind, names in group_columns_by_kind(table).items()}
    parts = [
        ngettext("{n} numeric", "{n} numeric", kind_counts["number"]),
        ngettext("{n} categorical", "{n} categorical", kind_counts["category"]),
        ngettext("{n} of dates", "{n} of dates", kind_counts["date"]),
    ]
    parts = [part for part, count in zip(parts, kind_counts.values(), strict=True) if count]
    if kind_counts["number"] == column_count > 1:
        parts = [_("all numeric")]
    size_message = _(
        "{name} has {rows} and {columns}: {parts}.",
        name=table.name,
        rows=ngettext("{n} row", "{n} rows", row_count),
        columns=ngettext("{n} column", "{n} columns", column_count),
        parts=parts + [_("1 that names the rows")] * (table.label in table.frame.columns),
    )
    incomplete_row_count = row_count - _get_missing_summary(table).complete_row_count
    missing_message = ngettext(
        "{n} row has a missing value.", "{n} rows have a missing value.", incomplete_row_count
    )
    show.render_answer(size_message, missing_message if incomplete_row_count else _("No value is missing."))
    source = session.get_analysis().source
    if source.kind == "example":
        example = EXAMPLES[source.name]
        show.render_caption(example.description, _("Source: {credit}.", credit=example.credit))


def _infer_preview_format(column: pd.Series) -> dict[str, Any]:
    """Return `NumberColumn` options that show all decimals of `column`, if it has at most six.

    Integers may be years or codes, so they have no thousands separator.
    """
    values = column.to_numpy()
    for decimals in range(7):
        if np.array_equal(values, values.round(decimals), equal_nan=True):
            return {"format": "localized", "step": 10.0**-decimals} if decimals else {"format": "%.15g"}
    return show.infer_number_format(column, 7)


def _build_preview(table: Table) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Return the preview's cells, after a first column that locates each row, and their formats."""
    frame = table.frame.iloc[:PREVIEW_ROWS, :PREVIEW_COLUMNS]
    if table.is_large:
        frame = sample_rows(table.frame.iloc[:, :PREVIEW_COLUMNS], PREVIEW_ROWS)
    # Streamlit interprets some column names as settings, so columns are keyed by position.
    display_columns = {
        "line": frame.index + 1 if table.lines is None else table.lines.loc[frame.index].to_numpy()
    }
    column_config = {"line": st.column_config.NumberColumn(str(_("Line")), format="%d", pinned=True)}
    if table.is_large or table.row_keys is not None:
        display_columns["line"] = list(map(str, table.format_row_locations(frame.index)))
        column_config["line"] = st.column_config.Column(str(_("Row")), pinned=True)
    for column_index, (name, column) in enumerate(frame.items()):
        key, column_format = str(column_index), st.column_config.Column(name)
        if column.dtype.kind == "f":
            column_format = st.column_config.NumberColumn(name, **_infer_preview_format(column))
        elif column.dtype.kind == "M":
            has_time = (column.dropna() != column.dropna().dt.normalize()).any()
            column_format = st.column_config.DatetimeColumn(
                name, format="YYYY-MM-DD" + " HH:mm:ss" * int(has_time)
            )
        else:
            column = column.astype("str")
        display_columns[key], column_config[key] = column.array, column_format
    return pd.DataFrame(display_columns), column_config


def render_preview(table: Table) -> None:
    preview, column_config = results.call_cached(_build_preview, table)
    shape = row_count, column_count = len(preview), preview.shape[1] - 1
    height: Height = 270 if row_count > 7 else "content"
    st.dataframe(
        preview,
        column_config=column_config,
        hide_index=True,
        height=height,
        placeholder="–",
    )
    if table.is_large and shape != (table.row_count, table.frame.shape[1]):
        message = _(
            "{rows} rows drawn at random, and {columns} columns.", rows=row_count, columns=column_count
        )
        show.render_caption(message)
    elif shape != table.frame.shape:
        show.render_caption(
            _("The first {rows} rows and {columns} columns.", rows=row_count, columns=column_count)
        )


def _format_statistic(column_profile: ColumnProfile, value: float) -> str:
    if column_profile.kind == "category" or not column_profile.distinct_count:
        return ""
    return (
        str(pd.Timestamp(value * 86_400, unit="s").date())
        if column_profile.kind == "date"
        else format_number(value, 4)
    )


def _tabulate_profiles(table: Table) -> pd.DataFrame:
    column_profiles = _get_profiles(table)
    display_columns: dict[Message, list[object]] = {
        _("Column"): [column_profile.name for column_profile in column_profiles],
        _("Kind"): [
            str(_("Row names") if column_profile.name == table.label else KIND_LABELS[column_profile.kind])
            for column_profile in column_profiles
        ],
        _("Missing"): [column_profile.missing_count for column_profile in column_profiles],
        _("Distinct"): [column_profile.distinct_count for column_profile in column_profiles],
        _("Distribution"): [column_profile.bin_counts.tolist() for column_profile in column_profiles],
        _("Lowest"): [
            _format_statistic(column_profile, column_profile.minimum) for column_profile in column_profiles
        ],
        _("Median"): [
            _format_statistic(column_profile, column_profile.median) for column_profile in column_profiles
        ],
        _("Highest"): [
            _format_statistic(column_profile, column_profile.maximum) for column_profile in column_profiles
        ],
        _("Mean"): [
            _format_statistic(column_profile, column_profile.mean) for column_profile in column_profiles
        ],
        _("Std. deviation"): [
            _format_statistic(column_profile, column_profile.std) if column_profile.kind == "number" else ""
            for column_profile in column_profiles
        ],
    }
    if any(column_profile.levels for column_profile in column_profiles):
        display_columns[_("Commonest")] = [
            ", ".join(column_profile.levels[:3]) for column_profile in column_profiles
        ]
    return pd.DataFrame({str(title): cells for title, cells in display_columns.items()})


def render_column_profiles(table: Table) -> None:
    column_profiles, frame = _get_profiles(table), results.call_cached(_tabulate_profiles, table)
    # The grid sizes a column from a sample of its cells, and would truncate an isolated date.
    width = 90 if any(column_profile.kind == "date" for column_profile in column_profiles) else None
    column_config = {
        title: st.column_config.Column(alignment="right", width=width) for title in frame.columns[5:10]
    }
    column_config[frame.columns[4]] = st.column_config.BarChartColumn(y_min=0, width=130)
    st.dataframe(
        frame, column_config=column_config, hide_index=True, height=440 if len(frame) > 12 else "content"
    )
    if len(table.frame) < table.row_count:
        message = _(
            "Missing values are counted in every row. The other figures are those of {rows} rows drawn at "
            "random.",
            rows=len(table.frame),
        )
        show.render_caption(message)
    if len(column_profiles) < table.frame.shape[1]:
        show.render_caption(_("The first {columns} columns.", columns=len(column_profiles)))
    names = [name for name in table.frame.columns.tolist() if name != table.label] or [table.label]
    name = controls.render_select(
        _("Look closer at"), names, controls.bind_setting("closer", names[0]), width=320
    )
    show.render_chart(distribution_chart(table, name), "distribution")


def render_missing_values(table: Table) -> None:
    missing_summary = _get_missing_summary(table)
    if missing_summary.columns.empty:
        show.render_text(_("No value is missing."))
        return
    name, regained_row_count = missing_summary.columns.index[0], missing_summary.columns["regained"].iloc[0]
    complete_message = _(
        "{complete} of {rows} rows are complete ({share:%}).",
        complete=missing_summary.complete_row_count,
        rows=missing_summary.row_count,
        share=missing_summary.complete_row_count / missing_summary.row_count,
    )
    worst_column_message = ngettext(
        "{name} costs the most: without it, {n} more row is complete.",
        "{name} costs the most: without it, {n} more rows are complete.",
        regained_row_count,
        name=name,
    )
    show.render_text(complete_message, *([worst_column_message] if regained_row_count else []))
    show.render_chart(missing_map(table, missing_summary.columns.index[:20].tolist()), "missing")
    titles = {"missing": _("Missing"), "share": _("Share"), "regained": _("Rows regained without it")}
    show.render_table(
        missing_summary.columns.assign(share=missing_summary.columns["share"].map(format_percentage)).rename(
            columns=titles
        )
    )
