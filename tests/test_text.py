import pytest
from hypothesis import given
from hypothesis import strategies as st

from reelseek.text import fold, has_meaning, language_code, terms, tidy


@given(st.text(st.characters(categories=["Lu", "Ll", "Nd", "Zs"], max_codepoint=0x52F)))
def test_letter_case_changes_nothing(text):
    assert fold(text.upper()) == fold(text.lower()) == fold(text)


@given(st.text(st.characters()))
def test_terms_hold_nothing_that_a_keyword_index_reads_as_syntax(text):
    for term in terms(text):
        assert term.split() == [term]
        assert all(character.isalnum() or not character.isascii() for character in term)


@given(st.text(st.characters(exclude_categories=[])))
def test_tidy_text_can_be_stored(text):
    assert b"\0" not in tidy(text).encode()


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("高等教育", "这是高等教育的未来"),
        ("猫", "我家的猫很可爱"),
        ("학교", "학교에서 만나요"),
        ("눈", "눈이 온다"),
        ("東京タワー", "昨日東京タワーに行った"),
        ("evenements", "DES ÉVÉNEMENTS"),
        ("STRASSE", "die Straße"),
        ("istanbul", "İSTANBUL'da"),
        ("كتاب", "كِتَاب جديد"),
        ("ＧＰＵ", "用GPU训练"),
        ("किताब", "यह किताब है"),
    ],
)
def test_a_query_has_only_terms_of_the_text_that_holds_it(query, text):
    assert set() < set(terms(query, query=True)) <= set(terms(text))


def test_camera_labels_have_no_meaning():
    assert [has_meaning(text) for text in ("IMG 2041", "video7024", "horse", "登月")] == [False, False, True, True]


def test_language_tags_come_down_to_one_code():
    tags = ("eng", "en-GB", "ger", "zh-Hans", "und", "forced", "", None)
    assert list(map(language_code, tags)) == ["en", "en", "de", "zh", None, None, None, None]
