"""Dataclasses that pydantic reads from JSON and describes in the OpenAPI page.

A field's annotation says what it takes. A refusal gives the path to the field and then what is
wrong, so a check that runs inside pydantic passes "" for the field's name, or else names it in
full. pydantic is imported only when something is first read, which default settings never need.
"""

import re
from collections.abc import Callable
from dataclasses import fields
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from sohmm.filters.errors import InputError
from sohmm.filters.forms import checks

if TYPE_CHECKING:
    from pydantic import TypeAdapter

Kind = TypeVar("Kind")
Sizes = dict[str, int]
"""The lengths that earlier fields have settled, such as the number of states."""


class Check:
    """An annotation: the function that a field goes through first, and its JSON schema keywords."""

    def __init__(self, read: Callable[[Any, Sizes], Any], **keywords: Any) -> None:
        self.read, self.keywords = read, keywords

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema

        return core_schema.with_info_before_validator_function(
            lambda value, info: self.read(value, info.context), handler(source)
        )

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> Any:
        return handler(schema) | self.keywords


def whole(low: int, high: int) -> Check:
    return Check(lambda n, _: checks.whole_number("", n, low, high), minimum=low, maximum=high)


def number(low: float, high: float) -> Check:
    return Check(lambda x, _: checks.number("", x, low, high), minimum=low, maximum=high)


TEXT = Check(lambda text, _: checks.text("", text))


class Fields:
    """The base of such a dataclass. An unknown field is refused, and a null one is absent."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    __pydantic_config__: ClassVar = {"extra": "forbid", "use_attribute_docstrings": True}

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        def present(content: object, _: Sizes) -> dict[str, Any]:
            given = checks.known_fields("", content, names)
            return {name: value for name, value in given.items() if value is not None}

        names = [field.name for field in fields(cls)]
        return Check(present).__get_pydantic_core_schema__(source, handler)


@cache
def adapter(kind: type[Kind]) -> "TypeAdapter[Kind]":
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def validate(kind: type[Kind], content: object, place: str) -> Kind:
    """Read `content`, which the caller knows as `place`, or raise its first fault."""
    from pydantic import ValidationError

    try:
        return adapter(kind).validate_python(content, context={})  # type: ignore[arg-type,no-any-return]
    except ValidationError as error:
        fault = error.errors()[0]
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in fault["loc"])
    match fault["type"]:
        case "value_error":
            complaint = str(fault["ctx"]["error"])
        case "dict_type":
            complaint = " must be an object"
        case "missing":
            complaint = " is missing"
        case "literal_error":
            choices = ", ".join(re.findall(r"'(\w+)'", fault["ctx"]["expected"]))
            complaint = f" must be one of {choices}, not {checks.brief(fault['input'])}"
        case _:
            complaint = fault["msg"].replace("Input should", " must")
    is_whole = complaint[0].isalpha()
    raise InputError(complaint if is_whole else (place + path).removeprefix(".") + complaint)
