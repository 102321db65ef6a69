"""Which columns are taken for free text."""

import uuid

import numpy as np
import pandas as pd
import pytest

from umccm.datasets.training import Roles, read_training_table
from umccm.files.options import Options
from umccm.roles.assignment import learn_schema

N = 400
LABELS = (np.arange(N) % 5 == 0).astype(np.intp)
FIRST = "Ann Bo Carl Dora Emil Fay Gus Hana Ivo Jo Kim Lars Mia Noor Omar Pia".split()  # noqa: SIM905
LAST = "Berg Costa Diaz Eze Fox Gill Haas Ito Jung Khan Lund Moss Nagy Oak".split()  # noqa: SIM905
HAN = [*"我的卡被盗了今天银行说账户有问题请帮忙查询余额很好不是在他们"]
THAI = ["บัตร", "หาย", "วันนี้", "ธนาคาร", "เงิน", "ลูกค้า", "โทร", "มา", "ไม่", "ได้"]
RUSSIAN = ["карта", "банк", "сегодня", "деньги", "клиент", "позвонил", "не", "был"]


def column(make):
    rng = np.random.default_rng(0)
    return [make(rng) for _ in range(N)]


def kind_of(values, **column_kinds):
    X = pd.DataFrame({"x": values, "size": np.random.default_rng(0).normal(size=N)})
    return learn_schema(X, LABELS, column_kinds).schema.kinds[0]


def name(rng):
    return " ".join([*rng.choice(FIRST, 2), *rng.choice(LAST, 2)])


def address(rng):
    street, town = rng.choice(LAST, 2)
    number, code = rng.integers(1, 999), rng.integers(10**4, 10**5)
    return f"Flat B, {number} Upper {street} Road, East {town} on Sea {code}, England"


@pytest.mark.parametrize(
    ("joint", "words"), [("", HAN), ("", THAI), (" ", RUSSIAN)], ids=["zh", "th", "ru"]
)
def test_prose_is_found_in_any_script(joint, words):
    texts = column(lambda rng: joint.join(rng.choice(words, rng.integers(10, 30))))
    assert kind_of(texts) == "words"


def test_prose_is_found_in_capitals_and_among_stock_phrases(make_notes):
    notes = pd.Series(make_notes(LABELS, {}))
    assert kind_of(notes.astype("category")) == "words"
    assert kind_of(notes.str.upper()) == "words"
    assert kind_of(notes.where(notes.index < 60, "No comment")) == "words"
    assert kind_of(notes.where(notes.index < 60)) == "words"


@pytest.mark.parametrize(
    "make",
    [
        name,
        lambda rng: name(rng).upper(),
        address,
        lambda rng: address(rng).upper(),
        lambda rng: "".join(rng.choice(HAN, 18)) + f"{rng.integers(999)}号",
        lambda rng: str(uuid.UUID(bytes=rng.bytes(16))),
        lambda rng: rng.bytes(40).hex(" ", 2),
        lambda rng: " ".join(map("".join, rng.choice([*"bcdfghklmnprstvz"], (8, 6)))),
        lambda rng: "https://example.org/" + "/".join(rng.choice(LAST, 9)).lower(),
    ],
)
def test_names_addresses_and_codes_are_not_words_however_long(make):
    assert kind_of(column(make)) in ("ignored", "group")


def test_a_few_long_answers_are_categories(make_notes):
    assert kind_of(make_notes(range(40), {}) * 10) == "category"


def test_titles_are_words_only_if_they_bear_on_the_class(make_notes):
    def titles(clues):
        return [note.title() for note in make_notes(LABELS, clues)]

    assert kind_of(titles({1: "stolen"})) == "words"
    assert kind_of(titles({})) == "ignored"
    rng = np.random.default_rng(0)
    short = [" ".join(rng.choice(LAST, size)) for size in rng.geometric(1 / 4, N)]
    assert kind_of(np.where(LABELS, "Lost ", "") + np.array(short, object)) == "words"


def test_titles_are_words_though_no_one_word_is_common_enough_to_tell():
    rng = np.random.default_rng(0)
    words = np.array([first + last.lower() for first in FIRST for last in LAST])
    # Each word is in about eight titles. Half of a rare title's are of the first fifty.
    sizes = rng.geometric(1 / 4, N)
    limits = [
        rng.choice([50 if k else 224, 224], n)
        for k, n in zip(LABELS, sizes, strict=True)
    ]
    assert kind_of([" ".join(words[rng.integers(each)]) for each in limits]) == "words"


def test_the_note_on_unique_text_suggests_words_only_for_phrases():
    X = pd.DataFrame({"x": column(address), "code": [f"C{k}" for k in range(N)]})
    notes = learn_schema(X.assign(size=np.arange(N) / 7), LABELS).notes
    assert ['call it "words"' in note for note in notes] == [True, False]


def test_a_files_titles_are_judged_once_and_kept_as_written(make_notes, tmp_path):
    titles = [note.title() for note in make_notes(LABELS, {1: "stolen"})]
    titles[1] = titles[2].upper()
    pd.DataFrame({"x": titles, "y": LABELS}).to_csv(tmp_path / "t.csv", index=False)
    table = read_training_table(tmp_path / "t.csv", Roles(), Options())
    assert (table.for_fit.learnt.schema.kinds, table.notes) == (["words"], [])
    assert table.X["x"].tolist() == titles


def test_names_are_not_learnt_from_even_if_they_bear_on_the_class():
    names = column(lambda rng: " ".join(rng.choice(LAST, 3)))
    assert kind_of(np.where(LABELS, "Mrs ", "Mr ") + np.array(names, object)) != "words"


def test_the_users_word_decides(make_notes):
    assert kind_of(column(name), x="words") == "words"
    assert kind_of(make_notes(LABELS, {}), x="category") == "category"
