import pickle
from pathlib import Path
from string import Formatter

import pytest
from babel.messages.extract import extract_from_dir

from regkit.messages import (
    LANGUAGES,
    RegkitError,
    _,
    format_number,
    format_percentage,
    ngettext,
    use_language,
)
from regkit.messages.language import load_catalog

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def templates():
    extracted_forms = [
        message if isinstance(message, tuple) else (message,)
        for directory in ("regkit", "pages")
        for _file, _line, message, *_metadata in extract_from_dir(
            ROOT / directory, keywords={"_": None, "ngettext": (1, 2)}
        )
    ]
    return {forms[0]: forms for forms in extracted_forms}


def extract_placeholders(template):
    return {
        (name, format_spec) for _text, name, format_spec, _conversion in Formatter().parse(template) if name
    } - {("n", "")}


@pytest.mark.parametrize("language", sorted(LANGUAGES.keys() - {"en"}))
def test_every_message_is_translated_with_its_placeholders(templates, language):
    assert templates.keys() - load_catalog(language).keys() == set(), "missing"
    assert load_catalog(language).keys() - templates.keys() == set(), "no longer used"
    for key, forms in templates.items():
        translations = load_catalog(language)[key]
        assert all(translations), key
        assert list(map(extract_placeholders, translations)) == list(map(extract_placeholders, forms)), key


@pytest.mark.parametrize(
    ("value", "english", "french"),
    [
        (0.047536640433, "0.0475", "0,0475"),
        (-1234567.8, "−1,234,568", "−1\u202f234\u202f568"),
        (2.0, "2", "2"),
        (1.9999, "2.00", "2,00"),
        (1.47e-42, "1.47e-42", "1,47e-42"),
        (-0.0, "0", "0"),
        (float("nan"), "–", "–"),
    ],
)
def test_number_formatting(value, english, french):
    assert format_number(value) == english
    with use_language("fr"):
        assert format_number(value) == french


def test_percent_never_rounds_to_0_or_100():
    assert [format_percentage(proportion) for proportion in (0.61187, 0.975, 0.99996, 0.00002)] == [
        "61%",
        "97.5%",
        "> 99.9%",
        "< 0.1%",
    ]


def test_a_message_renders_in_the_active_language():
    messages = [ngettext("{n} row", "{n} rows", count) for count in (0, 1, 2000)]
    assert list(map(str, messages)) == ["0 rows", "1 row", "2,000 rows"]
    with use_language("fr"):
        assert list(map(str, messages)) == ["0 ligne", "1 ligne", "2\u202f000 lignes"]


def test_user_text_is_not_a_template_and_errors_can_be_pickled():
    error = pickle.loads(
        pickle.dumps(RegkitError(_("There is no column named {name}.", name="{0.__class__}")))
    )
    assert str(error) == "There is no column named {0.__class__}."
