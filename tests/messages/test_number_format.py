"""Numbers are formatted as Babel formats them."""

import pytest
from babel.numbers import format_decimal

from regkit.messages import format_number, use_language


@pytest.mark.parametrize("language", ["en", "fr"])
@pytest.mark.parametrize(
    ("value", "pattern"),
    [
        (2.675, "0.00"),
        (-1234567.5, "#,##0"),
        (1.999, "0.00"),
        (1.5, "0.##"),
        (100.0, "0"),
        (0.00012345, "0.000000"),
    ],
)
def test_format_number_equals_babel(language, value, pattern):
    with use_language(language):
        assert format_number(value) == format_decimal(value, pattern, locale=language).replace("-", "−")
