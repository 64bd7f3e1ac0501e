"""Reading a task's images."""

import io
import json

import datasets
import pytest
import yaml
from PIL import Image, PngImagePlugin

from meta_harness.archive.images import hashes_of
from meta_harness.leakage.scan import Scan
from meta_harness.models.image_files import MOST_BYTES, cleaned
from meta_harness.records.errors import InputError
from meta_harness.runtime.images import as_data_url, hash_of, hashes_in, tag_of
from meta_harness.tasks.loading import load_task
from meta_harness.tasks.scaffold import write_task
from tests.support.lab import COLOURS, colour_of
from tests.support.vision import colour_in, picture, picture_task

RED, BLUE = picture("red"), picture("blue")


def items_of(task):
    return [item for items in task.splits.values() for item in items]


def task_of(folder, rows, keys="images: photo\ninput: text"):
    (folder / "red.png").write_bytes(RED)
    (folder / "blue.png").write_bytes(BLUE)
    (folder / "data.jsonl").write_text("".join(json.dumps({"label": "x", **row}) + "\n" for row in rows))
    (folder / "task.yaml").write_text(f"description: d\ndata: {{search: data.jsonl}}\ntarget: label\n{keys}")
    return load_task(folder)


def test_rows_with_one_text_and_different_images_are_different_items(tmp_path):
    task = load_task(picture_task(tmp_path / "task", extra="input: question"))

    assert [len(task.splits[split]) for split in ("train", "search", "heldout")] == [3, 3, 3]
    assert not any(item.group for item in items_of(task))
    assert task.notes == ("6 of 15 rows are not used. Larger `sizes` would use more.",)
    assert len(task.images) == 9
    for item in items_of(task):
        [found] = hashes_in(item.input)
        assert (item.input, colour_in(task.images[found])) == (
            f"{tag_of(found)}\nWhich colour is it?",
            item.target,
        )
        assert "shot-" not in item.model_dump_json()


@pytest.mark.parametrize(
    ("cell", "images"),
    [
        (["blue.png", "red.png"], [BLUE, RED]),
        ("['blue.png', 'red.png']", [BLUE, RED]),
        (as_data_url(BLUE), [BLUE]),
        ({"bytes": None, "path": "blue.png"}, [BLUE]),
        (None, []),
    ],
    ids=["list", "list as text", "data URL", "data set", "empty"],
)
def test_the_forms_of_a_cell(tmp_path, cell, images):
    task = task_of(tmp_path, [{"photo": cell, "text": "this"}, {"photo": "red.png", "text": ""}])

    [item] = (item for item in items_of(task) if item.input.endswith("this"))
    assert [task.images[found] for found in hashes_in(item.input)] == images


def test_a_data_sets_image_column(tmp_path):
    images = [{"bytes": picture(colour_of(n), (9 + n, 9)), "path": f"{colour_of(n)}.png"} for n in range(30)]
    features = datasets.Features({"image": datasets.Image(), "label": datasets.ClassLabel(names=COLOURS)})
    rows = datasets.Dataset.from_dict({"image": images, "label": [n % 3 for n in range(30)]}, features)
    rows.to_parquet(tmp_path / "data.parquet")
    (tmp_path / "task.yaml").write_text("description: d\ndata: data.parquet\nimages: image\ntarget: label")

    task = load_task(tmp_path)

    assert len(items_of(task)) == 30
    assert all(colour_in(task.images[hashes_in(item.input)[0]]) == item.target for item in items_of(task))


def test_questions_about_one_image_stay_in_one_split(tmp_path):
    folder = picture_task(tmp_path / "task", extra="input: question")
    header, *rows = (folder / "data.csv").read_text().splitlines()
    again = [row.replace("Which colour is it?", f"Question {n}") for n in range(2) for row in rows]
    (folder / "data.csv").write_text("\n".join([header, *rows, *again]))

    task = load_task(folder, sizes={"train": 9, "search": 9, "heldout": 9})

    assert len(task.images) == 9 and len({item.group for item in task.splits["heldout"]}) == 3


@pytest.mark.parametrize(
    ("cell", "keys", "message"),
    [
        ("gone.png", "images: photo", r"line 1: 'photo' names gone\.png, which is not a file"),
        ("task.yaml", "images: photo", "names task.yaml, which is not a PNG"),
        (as_data_url(RED[:-30]), "images: photo", "holds a file that is damaged"),
        ("https://example.invalid/a.png", "images: photo", "images are not fetched"),
        (7, "images: photo", "must be an image's path"),
        ("", "images: photo", "'photo' is empty"),
        ("red.png", "input: photo", "Add `images: photo`"),
        ("red.png", "images: foto", "Did you mean 'photo'"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_cell_is_named(tmp_path, cell, keys, message):
    with pytest.raises(InputError, match=message):
        task_of(tmp_path, [{"photo": cell}], keys)


def test_metadata_that_could_name_the_label_is_removed_and_the_image_is_upright():
    text, exif = PngImagePlugin.PngInfo(), Image.Exif()
    text.add_text("Title", "tabby cat")
    exif.update({0x010E: "tabby cat", 0x0112: 6})
    photo = picture(kind="JPEG", exif=exif, comment="tabby cat")

    assert b"tabby" not in cleaned(picture(pnginfo=text)) + cleaned(photo) + cleaned(RED + b"tabby cat")
    assert Image.open(io.BytesIO(cleaned(photo))).size == (30, 40)
    assert cleaned(RED) == RED


def test_transparent_deep_and_huge_images_become_what_a_viewer_shows():
    def converted(image, kind):
        image.save(file := io.BytesIO(), kind)
        return Image.open(io.BytesIO(cleaned(file.getvalue())))

    deep = Image.new("I;16", (3, 1))
    deep.putdata([1000, 2000, 3000])

    assert converted(Image.new("RGBA", (2, 2), (0, 0, 0, 0)), "PNG").getpixel((0, 0)) == (255, 255, 255)
    assert list(converted(deep, "TIFF").tobytes()) == pytest.approx([0, 127, 255], abs=1)
    assert converted(Image.new("L", (9000, 10)), "PNG").width == 8000
    Image.effect_noise((2100, 2100), 200).save(noise := io.BytesIO(), "BMP")
    assert len(cleaned(noise.getvalue())) <= MOST_BYTES


def test_an_image_keeps_its_hash_when_it_is_converted(tmp_path):
    bitmap = picture(kind="BMP")
    (tmp_path / "scan.bmp").write_bytes(bitmap)

    task = task_of(tmp_path, [{"photo": "scan.bmp"}], "images: photo")

    assert task.images[hash_of(bitmap)].startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("inputs", "text"),
    [([], None), (["photo"], None), (["question"], "question"), (["photo", "question"], "question")],
)
def test_init_notices_the_image_column_and_leaves_the_data_beside_its_images(tmp_path, inputs, text):
    data = picture_task(tmp_path / "data") / "data.csv"

    task = write_task(tmp_path / "task", data=data, input=inputs, target="colour")

    written = yaml.safe_load((tmp_path / "task" / "task.yaml").read_text())
    assert (written["images"], written.get("input"), written["data"]) == ("photo", text, "../data/data.csv")
    assert "with 15 images" in str(task)


def test_init_asks_which_of_two_image_columns_a_harness_sees(tmp_path):
    task_of(tmp_path, [{"photo": "red.png", "mask": "blue.png", "text": n} for n in "ab"])

    with pytest.raises(InputError, match="photo, mask hold images"):
        write_task(tmp_path / "new", data=tmp_path / "data.jsonl", input=["text"], target="label")


def test_a_harness_may_hold_train_images_but_no_others(tmp_path):
    task = load_task(picture_task(tmp_path / "task", kind="BMP"))
    train, search, heldout = (hashes_of(task.splits[split]) for split in ("train", "search", "heldout"))
    scan, originals = Scan([task]), {hash_of(p.read_bytes()): p.read_bytes() for p in tmp_path.rglob("*.bmp")}

    def table(hashes):
        return {"harness.py": repr({found[:10]: "red" for found in hashes}).encode()}

    assert "3 search images" in scan.memorised(table(search))
    assert "a.png holds the file" in scan.memorised({"a.png": task.images[search[0]]})
    assert "1 image from the select or heldout" in scan.hidden_rows({"a.bmp": originals[heldout[0]]})
    allowed = {**table(train), "a.png": task.images[train[0]]}
    assert (scan.memorised(allowed), scan.hidden_rows(allowed)) == (None, None)


def test_a_multiple_choice_question_about_an_image(tmp_path):
    rows = [
        {"photo": f"{colour}.png", "options": ["red", "blue"], "label": colour} for colour in ("red", "blue")
    ]

    task = task_of(tmp_path, rows, "images: photo\nchoices: options\nscorer: choice")

    shown = {colour_in(task.images[hashes_in(item.input)[0]]): item for item in items_of(task)}
    assert (shown["red"].target, shown["blue"].target) == ("A", "B")
    assert shown["red"].input.startswith(tag_of(hash_of(RED))) and "blue" in shown["red"].input
