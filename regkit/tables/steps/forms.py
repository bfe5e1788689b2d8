"""The fields of a step's form, as data. The Prepare tab renders them."""

from dataclasses import dataclass

from regkit.messages import Message


@dataclass(frozen=True)
class TextField:
    label: Message
    default: str = ""
    placeholder: str = ""
    help: Message | None = None


@dataclass(frozen=True)
class ChoiceField:
    label: Message
    # The label of each value. The first value is the default.
    choices: dict[str, Message | str]


@dataclass(frozen=True)
class IntegerField:
    label: Message
    default: int
    minimum: int


@dataclass(frozen=True)
class ColumnsField:
    """Any number of `columns`. `placeholder` says what an empty choice means."""

    label: Message
    columns: list[str]
    placeholder: Message | None = None


@dataclass(frozen=True)
class BooleanField:
    label: Message


type FormField = TextField | ChoiceField | IntegerField | ColumnsField | BooleanField
