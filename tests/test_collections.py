import pytest
from PIL import Image

from pf_lightning.core.errors import InputError
from pf_lightning.data.collections import list_collection, list_photos, read_collection
from pf_lightning.data.problems import Problems


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (4, 4)).save(folder / name, "PNG")


def names(folder):
    return {food: [path.name for path in paths] for food, paths in list_collection(folder).items()}


@pytest.mark.parametrize(
    ("images", "classes", "metadata"),
    [
        ("food-101/images", ("pie", "soup"), "meta/classes.txt"),
        ("vfn_1_0/Images", ("0", "1"), "Meta/category_ids.txt"),
        ("ISIA_Food500/images", ("pie", "soup"), "metadata_ISIAFood_500/class.txt"),
        ("mine/photos", ("pie", "soup"), "README.txt"),
    ],
)
def test_data_sets_read_as_they_unpack(tmp_path, images, classes, metadata):
    images = tmp_path / images
    make(images, f"{classes[1]}/3.JPG", f"{classes[0]}/2.jpg", f"{classes[0]}/1.jpg")
    make(tmp_path, "archive.tar.gz", "__MACOSX/images/pie/1.jpg")
    (images.parent / metadata).parent.mkdir(exist_ok=True)
    (images.parent / metadata).write_text("0 pie\n1 soup\n")
    for folder in (tmp_path, images.parent, str(images)):
        assert names(folder) == {"pie": ["1.jpg", "2.jpg"], "soup": ["3.JPG"]}


def test_junk_is_ignored_and_spellings_are_one_class(tmp_path):
    make(tmp_path, "Apple Pie/1.jpg", "apple_pie/more/2.heic", "images/3.png", "cover.jpg")
    make(tmp_path, "apple_pie/.DS_Store", "apple_pie/Thumbs.db", "apple_pie/._2.jpg", ".trash/4.jpg", "empty/a.txt")
    (tmp_path / "apple_pie/loop").symlink_to(tmp_path)
    assert names(tmp_path) == {"Apple Pie": ["1.jpg", "2.heic"], "images": ["3.png"]}
    assert [path.name for path in list_photos(tmp_path)] == ["1.jpg", "2.heic", "cover.jpg", "3.png"]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ([], "no such folder"),
        (["1.jpg"], "one folder a class"),
        (["train/pie/1.jpg", "test/pie/2.jpg"], "splits, not classes"),
        (["a/images/pie/1.jpg", "b/Images/pie/2.jpg"], "several collections"),
    ],
)
def test_other_layouts_are_refused(tmp_path, files, cause):
    make(tmp_path / "set", *files)
    with pytest.raises(InputError, match=cause):
        list_collection(tmp_path / "set")


def test_every_unreadable_photo_is_named(tmp_path):
    make(tmp_path, "pie/1.jpg", "soup/2.jpg")
    assert [photo.path for photo in read_collection(tmp_path)["soup"]] == [tmp_path / "soup/2.jpg"]
    (tmp_path / "pie/3.jpg").write_text("text")
    (tmp_path / "soup/4.jpg").touch()
    with pytest.raises(InputError, match=r"3\.jpg: not a photo.*\n.*4\.jpg: not a photo"):
        read_collection(tmp_path)


def test_many_unreadable_photos_are_counted(tmp_path, capsys):
    make(tmp_path, "pie/good.jpg")
    for number in range(40):
        (tmp_path / f"pie/{number}.jpg").touch()
    with pytest.raises(InputError, match="and 35 more like it") as refusal:
        read_collection(tmp_path)
    assert str(refusal.value).count(".jpg") == 5
    for problems, named in ((None, 5), (Problems(complete=True), 40)):
        assert len(read_collection(tmp_path, True, problems=problems)["pie"]) == 1
        assert capsys.readouterr().err.count(".jpg") == named
