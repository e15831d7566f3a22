import pytest
from hypothesis import given
from hypothesis import strategies as st

from pf_lightning.core.labels import food_key


@pytest.mark.parametrize(
    ("label", "key"),
    [
        ("Shepherd\u2019s pie", "shepherd's pie"),
        ("shepherd\xb4s pie", "shepherd's pie"),
        ("\u200eshep\xadherd\u02bcs\u200d pie\ufeff", "shepherd's pie"),
        ("stir\u2013fry \u201cspecial\u201d", 'stir-fry "special"'),
        ("cre\u200b\u0300me", "crème"),
        ("饺\u200c子", "饺子"),
        ("☕\ufe0f", "☕"),
        ("\u200cنان\u200c", "نان"),
        ("`ラーメン`", "`ラーメン`"),
    ],
)
def test_how_a_keyboard_wrote_a_label_makes_no_difference(label, key):
    assert food_key(label) == key


@pytest.mark.parametrize("label", ["🍋\u200d🟩", "خامه\u200cای", "അവല്\u200d"])
def test_a_joiner_that_spells_something_is_kept(label):
    assert food_key(label) == label


@given(st.text(st.characters(max_codepoint=0x2FF) | st.sampled_from("\u200b\u200c\u200d\u0301\u2019\u2033ن🍋")))
def test_a_key_is_its_own_key(label):
    assert food_key(food_key(label)) == food_key(label)
