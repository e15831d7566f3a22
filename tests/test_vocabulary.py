import pytest

from pf_lightning.core.errors import InputError
from pf_lightning.data.vocabulary import read_aliases, read_vocabulary, shipped_vocabulary


def saved(tmp_path, content):
    path = tmp_path / "file.txt"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def test_the_shipped_vocabulary_spans_cuisines():
    names = shipped_vocabulary()
    assert len(names) > 600
    assert {"dal", "injera", "pho", "tacos", "borscht", "coffee"} <= set(names)


def test_a_vocabulary_as_people_save_it(tmp_path):
    path = saved(tmp_path, "\ufeffApple pie\r\n\r\n  rice, fried \r\napple_pie\r\n饺子")
    assert read_vocabulary(path) == ["Apple pie", "rice, fried", "饺子"]


@pytest.mark.parametrize(("content", "message"), [("\n \n", "no names"), ("crème".encode("cp1252"), "UTF-8")])
def test_an_unusable_vocabulary_is_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_vocabulary(saved(tmp_path, content))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.txt"):
        read_vocabulary(tmp_path / "absent.txt")


@pytest.mark.parametrize("header", ["", "Name,Label\r\n"])
def test_aliases_as_people_save_them(tmp_path, header):
    path = saved(tmp_path, f'\ufeff{header}Apple pie, 007\r\n,\r\n\r\n"rice, fried",NA,\r\napple_pie,007\r\n')
    assert read_aliases(path) == {"apple pie": "007", "rice, fried": "NA"}


@pytest.mark.parametrize("row", ["pho", "pho,", "pho;soup", "pho,soup,noodles", "Dal,curry"])
def test_a_bad_alias_is_refused_by_line(tmp_path, row):
    with pytest.raises(InputError, match="line 3"):
        read_aliases(saved(tmp_path, f"name,label\ndal,lentils\n{row}\n"))


def test_a_path_may_start_at_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    saved(tmp_path, "pho,17")
    assert (read_vocabulary("~/file.txt"), read_aliases("~/file.txt")) == (["pho,17"], {"pho": "17"})
