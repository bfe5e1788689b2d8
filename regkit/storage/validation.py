"""Building blocks that validate the untrusted JSON of a saved file or a link."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, cast

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from regkit.messages import RegkitError, _

MAX_FIELD_NAME_LENGTH = 80

# Unlike pydantic's own `JsonValue`, it refuses NaN and infinities.
type JsonValue = bool | int | float | str | list[JsonValue] | dict[str, JsonValue] | None
type JsonObject = dict[str, JsonValue]

_STRICT_CONFIG = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)


class StrictSchema(BaseModel):
    """Base class of the current schema: no coercion, no unknown field, and finite numbers."""

    model_config = _STRICT_CONFIG | ConfigDict(frozen=True, defer_build=True)


def make_field_error(field: str) -> RegkitError:
    return RegkitError(
        _("This analysis is damaged: {field} is not valid.", field=field[:MAX_FIELD_NAME_LENGTH])
    )


def require_valid(condition: object, field: str) -> None:
    """Raise a `RegkitError` that names `field` unless `condition` is true."""
    if not condition:
        raise make_field_error(field)


def get_error_location(error: ValidationError) -> tuple[str, ...]:
    """Return the path of the first invalid field, or an empty tuple if it is unknown."""
    # `errors()` allocates memory for every validation error.
    location = error.errors(include_input=False)[0]["loc"] if error.error_count() < 1000 else ()
    return tuple(map(str, location))


@contextmanager
def report_invalid_field(field: str) -> Iterator[None]:
    """Report `field` as invalid if the block raises `RegkitError`, and append that error's message."""
    try:
        yield
    except RegkitError as error:
        raise RegkitError(
            _("{first} {second}", first=make_field_error(field).message, second=error.message)
        ) from None


@cache
def _build_adapter(dataclass_type: Any) -> TypeAdapter[Any]:
    # An adapter takes no configuration for a dataclass, but passes on that of a container.
    return TypeAdapter(tuple[dataclass_type], config=_STRICT_CONFIG)


def dump_dataclass(instance: Any) -> JsonObject:
    """Return every field of the dataclass `instance`, under its `alias` if its metadata has one."""
    stored: list[JsonObject] = _build_adapter(instance.__class__).dump_python(
        (instance,), mode="json", by_alias=True, warnings=False, fallback=lambda value: value.tolist()
    )
    return stored[0]


def load_dataclass[T](dataclass_type: type[T], stored: JsonObject, field: str) -> T:
    """Validate `stored` against the annotations, field metadata and `__post_init__` of `dataclass_type`."""
    try:
        with report_invalid_field(field):
            instances: tuple[T] = _build_adapter(cast(Any, dataclass_type)).validate_json(
                json.dumps([stored])
            )
    except ValidationError as error:
        raise make_field_error(".".join((field, *get_error_location(error)[1:]))) from None
    return instances[0]
