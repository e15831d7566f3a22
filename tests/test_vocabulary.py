import openpyxl
import pytest

from pf_lightning.core.errors import InputError
from pf_lightning.data.vocabulary import SHIPPED, FoodList, read_aliases, read_food_list, shipped_food_list


def read_vocabulary(path):
    return list(read_food_list(path))


def saved(tmp_path, content, name="file.txt"):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def test_the_shipped_vocabulary_spans_cuisines():
    names = shipped_food_list()
    assert len(set(map(names.key, names))) > 2000
    assert names.key("steak tartare") == names.key("beef_tartare") != names.key("steak")
    assert {"dal", "injera", "pho", "tacos", "borscht", "coffee"} <= set(names)


def test_a_vocabulary_as_people_save_it(tmp_path):
    path = saved(tmp_path, "\ufeff```text\r\nApple pie\r\n\r\n  rice, fried \r\napple_pie\r\n饺子\n```")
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
def test_a_bad_alias_is_refused_by_row(tmp_path, row):
    with pytest.raises(InputError, match="row 3"):
        read_aliases(saved(tmp_path, f"name,label\ndal,lentils\n{row}\n"))


def test_a_path_may_start_at_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    saved(tmp_path, "pho,17")
    assert (read_vocabulary("~/file.txt"), read_aliases("~/file.txt")) == (["pho,17"], {"pho": "17"})


@pytest.mark.parametrize(
    "text",
    [
        'name\n"pho, beef"\nsushi',
        "Name\npho, beef\nsushi",
        '"pho, beef",,\r\nsushi,,\r\n',
        "pho, beef\nsushi",
        'Food,kcal\n"pho, beef",400\nsushi,300',
        "Our foods\n\nkcal;NAME\n400;pho, beef\n300;sushi",
        "sep=;\nname;\npho, beef;\nsushi;",
    ],
)
def test_a_food_list_reads_as_a_table_or_a_list(tmp_path, text):
    assert read_food_list(saved(tmp_path, text, "foods.csv")) == FoodList.of(["pho, beef", "sushi"])


@pytest.mark.parametrize("name", ["foods.txt", "foods.csv"])
def test_a_plain_list_may_have_commas_in_every_name(tmp_path, name):
    names = ["rice, fried", "egg, boiled; large", "food, other"]
    assert read_vocabulary(saved(tmp_path, "\n".join(names), name)) == names


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Étel,kcal\npho,400\ndal,200", "no column 'name'"),
        ("name,code\npho,1\nPho,2", "row 3: 'pho' has two codes"),
        ("name,code\npho,1\n,2", "row 3: code '2' has no name"),
        ('name,note\npho,"\ndal,"\n', "row 2: a quotation mark"),
        ("Table 1\nDish\npho\ndal", "'Table 1' may be a heading"),
        ('[\n"pho",\n"dal"\n]', "JSON"),
        ("code\n17", "no column 'name'"),
        ("name\n", "no names"),
    ],
)
def test_an_unclear_food_list_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read_food_list(saved(tmp_path, text, "foods.csv"))


def test_a_food_is_found_by_any_name_or_its_code(tmp_path):
    foods = read_food_list(saved(tmp_path, "code,name\n007,rice\n,dal\n007,Reis\n7,chocolate cake\n,reis"))
    assert foods.names == ["rice", "dal", "Reis", "chocolate cake"]
    assert {foods.find(label) for label in ("RICE", "reis", "007")} == {("rice", "007")}
    assert (foods.find("Dal"), foods.find("pho")) == (("dal", None), None)
    assert foods.nearest("choclate cake")[0] == "chocolate cake"
    assert len({foods, FoodList(foods.entries)}) == 1
    with pytest.raises(InputError, match="two codes"):
        FoodList((("pho", "1"), ("pho", "2")))


@pytest.mark.parametrize(
    "text",
    [
        "label;name\nsoup 17;pho, beef",
        "pho, beef;soup 17",
        "pho, beef\tsoup 17",
        'Aliases\nnote,Label,Name\nx,soup 17,"pho, beef"',
    ],
)
def test_aliases_follow_their_header_and_delimiter(tmp_path, text):
    assert read_aliases(saved(tmp_path, text)) == {"pho, beef": "soup 17"}


def test_half_a_header_is_not_an_alias(tmp_path):
    with pytest.raises(InputError, match="no column 'name'"):
        read_aliases(saved(tmp_path, "label,meaning\n17,pho"))


@pytest.mark.parametrize("header", [[], [None, "name", "label"]])
def test_aliases_may_be_a_workbook(tmp_path, header):
    book = openpyxl.Workbook()
    for row in (header, [None, "pho", 17]):
        book.active.append(row)
    book.save(tmp_path / "aliases.xlsx")
    assert read_aliases(tmp_path / "aliases.xlsx") == {"pho": "17"}


@pytest.mark.parametrize("header", ["labels,names", "alias;food", "Diary label,List name", "from,to", "Wort;Gericht"])
def test_aliases_under_another_header_are_not_guessed(tmp_path, header):
    (path := tmp_path / "aliases.csv").write_text(f"{header}\nmy soup{';' if ';' in header else ','}pho\n")
    with pytest.raises(InputError, match="Head the columns"):
        read_aliases(path)


def test_a_heading_is_no_food_and_nor_is_a_row_of_foods(tmp_path):
    (path := tmp_path / "foods.csv").write_text("Item\npho\n")
    assert list(read_food_list(path)) == ["pho"]
    path.write_text("pho, dal, rice\n")
    with pytest.raises(InputError, match="all on one line"):
        read_food_list(path)


def workbook(tmp_path, rows, bold=0):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in list(book.active.rows)[:bold]:
        cells[0].font = openpyxl.styles.Font(bold=True)
    book.save(tmp_path / "file.xlsx")
    return tmp_path / "file.xlsx"


@pytest.mark.parametrize("name", ["foods.txt", "foods.csv"])
@pytest.mark.parametrize(
    "text",
    [
        *(f"{top}\npho\ndal" for top in ("Food item name", "Name des Gerichts", "DishName (EN)", "食品名", "Column1")),
        "Hoy comimos:\npho\nWarm:\ndal",
        "# Week one\n\n- pho\n- dal",
        "What we had\n1. pho\n2. dal",
        "Food list\n\nGericht\npho\ndal",
        "Food list\nGericht;kcal\npho;400\ndal;200",
        "Foods\n-----\n* pho\n* dal",
        "| Food | kcal |\n|---|---:|\n| pho | 400 |\n| dal | 200 |",
        "label;Main food description\n1;pho\n2;dal",
    ],
)
def test_headings_titles_and_bullets_are_no_foods(tmp_path, name, text):
    assert read_vocabulary(saved(tmp_path, text, name)) == ["pho", "dal"]


@pytest.mark.parametrize("first", ["Fish dish", "dish, baked", "#1 combo", "7 up", "F001"])
def test_a_first_food_stays(tmp_path, first):
    assert read_vocabulary(saved(tmp_path, f"{first}\nrice, 2 cups", "foods.csv")) == [first, "rice, 2 cups"]


def test_a_first_row_that_may_be_a_heading_is_refused_in_a_table_and_pointed_out_in_a_text(tmp_path, capsys):
    for rest in ("Pizza\nSushi", "zzyx\nqwop"):
        with pytest.raises(InputError, match="row 1: 'Étel' may be a heading"):
            read_vocabulary(saved(tmp_path, f"Étel\n{rest}", "foods.csv"))
    assert len(read_vocabulary(saved(tmp_path, "Aqx\nbun\ncake\ndal\negg\nfig", "foods.csv"))) == 6
    assert not capsys.readouterr().err
    assert read_vocabulary(saved(tmp_path, "Étel\npho")) == ["Étel", "pho"]
    assert "'Étel' is read as a food" in capsys.readouterr().err
    assert read_aliases(saved(tmp_path, "Étel,Napló\npho,soup"))["pho"] == "soup"
    assert "'Étel' is read as a name for 'Napló'" in capsys.readouterr().err


def test_a_workbook_marks_its_heading_by_its_style(tmp_path):
    assert read_vocabulary(workbook(tmp_path, [["Étel"], ["zzyx"], ["qwop"]], bold=1)) == ["zzyx", "qwop"]
    assert read_vocabulary(workbook(tmp_path, [["pho"], ["dal"]], bold=1)) == ["pho", "dal"]
    assert read_vocabulary(workbook(tmp_path, [["zzyx"], ["qwop"]], bold=2)) == ["zzyx", "qwop"]
    with pytest.raises(InputError, match="Head the columns"):
        read_aliases(workbook(tmp_path, [["Napló", "Étel"], ["soup", "pho"]], bold=1))


@pytest.mark.parametrize("error", ["#N/A", "#REF!", "#DIV/0!", "#NV", "#¿NOMBRE?", "#Н/Д", "#####", "Err:502"])
def test_an_error_value_is_no_name_code_or_alias(tmp_path, error):
    for read, rows in (
        (read_food_list, [["pho"], [error]]),
        (read_food_list, [["name", "code"], ["pho", error]]),
        (read_aliases, [["pho", "soup"], ["dal", error]]),
    ):
        for path in (workbook(tmp_path, rows), saved(tmp_path, "\n".join(map(",".join, rows)), "file.csv")):
            with pytest.raises(InputError, match=r"row 2: .* error value"):
                read(path)


def test_the_shipped_list_is_what_the_checked_reader_makes_of_its_file():
    assert shipped_food_list() == read_food_list(SHIPPED)
