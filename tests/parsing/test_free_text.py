"""Splitting a text into words, and reading a column of texts."""

import numpy as np
import pandas as pd
import pytest

from umccm.parsing.free_text import MAX_CHARACTERS, free_texts, words_of


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Didn't\twork;\nAT ALL!", "didn t work at all"),
        ("Straße cafe\u0301 ＡＢＣ", "strasse café abc"),  # noqa: RUF001
        ("Карта УКРАДЕНА", "карта украдена"),
        ("कार्ड चोरी हो गया।", "कार्ड चोरी हो गया"),
        ("سرقت البطاقة، أمس", "سرقت البطاقة أمس"),
        ("카드를 도난당했습니다.", "카드를 도난당했습니다"),
        ("用iPhone付款。カード", "用 iphone 付 款 カ ー ド"),
        ("ดีที่สุด", "ดี ที่ สุ ด"),
        ("awful😡😡", "awful 😡 😡"),
        ("...\x00\ud800", ""),
    ],
    ids=range(10),
)
def test_words_in_any_script(text, words):
    assert words_of(text) == words.split()


def test_only_the_beginning_of_a_huge_text_is_read():
    assert set(words_of("a " * MAX_CHARACTERS + "end")) == {"a"}


def test_every_mark_of_a_missing_text_is_empty():
    cells = [None, np.nan, pd.NA, pd.NaT, " ", "N/A", "None", "Withheld", 7.0, "fine"]
    assert free_texts(cells, ["withheld"]) == [""] * 8 + ["7", "fine"]
