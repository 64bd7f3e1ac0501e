"""Tasks of images, from the harness to the provider and the archive."""

import json

import PIL.Image
import pytest

import meta_harness
from meta_harness.archive.reader import Archive
from meta_harness.archive.view import Restricted
from meta_harness.proposers import file_tools
from meta_harness.records.errors import InputError
from meta_harness.runtime.context import Context, TaskInfo
from meta_harness.runtime.images import Image, as_base64, hash_of, hashes_in, tag_of
from meta_harness.tasks.loading import load_task
from tests.support.lab import all_text, colour_of
from tests.support.vision import colour_in, picture, picture_task, sees


@pytest.fixture
def task(lab):
    lab.provider.script = sees
    return picture_task(lab.folder / "pictures")


def test_the_starting_harnesses_show_the_items_image_last_and_no_file_name(lab, task):
    sweep = lab.evaluate(task, ["zero_shot", "few_shot", "nearest_examples"])

    assert list(sweep.candidates.score) == [1, 1, 1]
    assert {len(seen.images) for seen in lab.provider.seen} == {1, 4}
    for seen in (seen for seen in lab.provider.seen if len(seen.messages) > 1):
        answers = [message["content"] for message in seen.messages[1::2]]
        assert list(map(colour_in, seen.images[:3])) == answers
    assert "shot-" not in all_text(sweep.path) + json.dumps([seen.body for seen in lab.provider.seen])


def test_each_image_is_stored_once_and_replays_need_no_model(lab, task):
    crop = """
        whole = PIL.Image.open(io.BytesIO(self.ctx.images[0].data))
        return self.ctx.model("Which?", images=[whole.crop((0, 0, 5, 5))]).text
    """
    sweep = lab.evaluate(task, ["few_shot", lab.harness("crop", crop, top="import io, PIL.Image")])
    archive, calls = Archive(sweep.path), len(lab.provider.seen)
    stored = [path.read_bytes() for path in sweep.path.rglob("*.png")]

    assert list(sweep.candidates.score) == [1, 1]
    assert len(stored) == len(set(stored)) == 9 + 3
    assert {data for seen in lab.provider.seen for data in seen.images} <= set(archive.images.values())
    assert not any(as_base64(data)[:60] in all_text(sweep.path / "traces") for data in stored)
    assert "Reproduced" in lab.cli("reproduce", sweep.path).stdout
    rescored = meta_harness.rescore(sweep.path, task, out=lab.folder / "again")
    assert (list(rescored.candidates.score), len(lab.provider.seen)) == ([1, 1], calls)
    lab.cli("report", sweep.path)

    next(sweep.path.glob("images/search/*")).write_bytes(picture("white"))
    assert Archive(sweep.path).altered() == ["the rows or code of task pictures"]


def test_a_hidden_image_reaches_no_proposer_and_no_other_item(lab, task):
    splits = load_task(task).splits
    [hidden], [searched] = (hashes_in(splits[split][0].input) for split in ("heldout", "search"))
    solve = f"""
        refused = []
        for attempt in (
            lambda: type(self.ctx.images[0])({hidden!r}, self.ctx._host).data,
            lambda: self.ctx.model({tag_of(hidden)!r}),
            lambda: self.ctx.model({tag_of(searched)!r}),
            lambda: open({str(next(task.rglob("*.png")))!r}),
        ):
            try:
                attempt()
                refused.append("no")
            except (LookupError, OSError, self.ctx.ModelError):
                refused.append("yes")
        return " ".join(refused)
    """

    sweep = lab.evaluate(task, lab.harness("curious", solve))

    assert list(sweep.items.answer) == ["yes yes no yes", "yes yes yes yes", "yes yes yes yes"]
    visible = Restricted(sweep.path)
    assert hidden in Archive(sweep.path).images and hidden not in visible.images
    assert searched in visible.images and len([name for name in visible.files() if ".png" in name]) == 6


def test_code_that_uses_an_sdk_sends_the_image_once_with_or_without_its_own_block(lab):
    lab.provider.script = sees
    call = """
        turns = [{{"role": "user", "content": {}}}]
        reply = anthropic.Anthropic().messages.create(model="claude-haiku-5-5", max_tokens=9, messages=turns)
        return reply.content[0].text
    """
    source = (
        "{'type': 'base64', 'media_type': self.ctx.images[0].media_type, 'data': self.ctx.images[0].base64}"
    )
    blocks = f"[{{'type': 'text', 'text': 'Look: ' + problem}}, {{'type': 'image', 'source': {source}}}]"
    either = f"{blocks} if self.ctx.images[0].hash < '8' else problem"
    task = picture_task(lab.folder / "pictures", kind="BMP")

    sweep = lab.evaluate(
        task, lab.harness("sdk", call.format(either), top="import anthropic"), "splits.search=9"
    )

    assert sweep.candidates.score[0] == 1
    assert {(len(seen.images), seen.prompt) for seen in lab.provider.seen} == {(1, ""), (1, "Look: ")}
    assert len(list(sweep.path.rglob("*.png"))) == 15


def test_a_judge_sees_the_items_image(lab):
    extra = "scorer: judge\nscorer_options: {criteria: [{name: right, description: It is right.}]}"
    lab.provider.script = lambda seen: json.dumps(
        {"seal": seen.last[-16:], "grades": {"right": {"reason": sees(seen), "grade": 1}}}
    )

    items = lab.evaluate(
        picture_task(lab.folder / "pictures", extra=extra), lab.harness("mute", "return 'a'")
    ).items

    assert [feedback.split()[-1] for feedback in items.feedback] == list(items.target)


@pytest.mark.parametrize("model", [["model=local"], ["model=openai", "model.name=gpt-3.5-turbo"]])
def test_a_model_that_takes_no_images_is_an_error_before_any_call(lab, task, model):
    with pytest.raises(InputError, match="takes none"):
        lab.evaluate(task, "zero_shot", *model, out=lab.folder / "sweep")

    assert not lab.provider.seen and not (lab.folder / "sweep").exists()


class Host:
    def ask(self, request):
        self.contents = [message["content"] for message in request.request["messages"]]
        self.uploads = request.images
        return {
            "message": {"content": ""},
            "stop_reason": "",
            "usage": {"input_tokens": 0, "output_tokens": 0},
        }


OWN, SHOT, MADE = Image("a" * 24, None), Image("b" * 24, None), picture()
MADE_TAG = tag_of(hash_of(MADE))
BLOCK = {"type": "image", "source": {"type": "base64", "data": as_base64(MADE)}}


def user(content, **more):
    return {"role": "user", "content": content, **more}


@pytest.mark.parametrize(
    ("prompt", "images", "contents"),
    [
        ("What?", None, [f"{OWN}\nWhat?"]),
        (f"{SHOT} cat, {OWN}?", None, [f"{SHOT} cat, {OWN}?"]),
        (f"{SHOT} cat, {OWN}?", [OWN], [f"{SHOT} cat, {OWN}?"]),
        (f"{SHOT} cat, {OWN}?", [], [" cat, ?"]),
        (f"{OWN}?", [MADE], [f"{MADE_TAG}\n?"]),
        (f"{OWN}?", [OWN, MADE], [f"{OWN}\n{MADE_TAG}\n?"]),
        ([user(f"{OWN}?"), user("And?")], [OWN, SHOT], [f"{OWN}?", f"{SHOT}\nAnd?"]),
        ([user("Cat", images=[SHOT]), user("And?")], None, [f"{SHOT}\nCat", f"{OWN}\nAnd?"]),
        ([user([{"type": "text", "text": "Is"}, BLOCK, OWN])], None, [f"Is\n{MADE_TAG}\n{OWN}"]),
        ([user("?", blocks=[BLOCK])], None, [f"{OWN}\n{MADE_TAG}\n?"]),
    ],
)
def test_where_a_calls_images_go(prompt, images, contents):
    context = Context(TaskInfo("task", "", []), host := Host())
    context.images.append(OWN)

    context.model(prompt, images=images)

    assert host.contents == contents
    assert host.uploads == ([as_base64(MADE)] if MADE_TAG in contents[-1] else [])


def test_a_task_from_python_takes_pillow_images_and_its_winner_answers_new_ones(lab):
    lab.provider.script = sees
    rows = [
        {"photo": PIL.Image.new("RGB", (9 + n, 9), colour_of(n)), "colour": colour_of(n)} for n in range(9)
    ]
    task = meta_harness.Task(rows, description="Name the colour.", images="photo", target="colour")

    sweep = lab.evaluate(task, "few_shot")

    assert sweep.candidates.score[0] == 1
    assert colour_in(sweep.image(hashes_in(sweep.items.input[0])[0])) == sweep.items.target[0]
    with sweep.harness() as best:
        assert best.solve_all(["", ""], images=[picture("blue"), [picture("green")]]) == ["blue", "green"]


def test_a_proposers_file_tools_never_show_an_image_as_text(tmp_path):
    (tmp_path / "a.png").write_bytes(picture())
    (tmp_path / "b.txt").write_text("IHDR")

    assert file_tools.grep(1000, "IHDR", str(tmp_path), 0) == f"{tmp_path}/b.txt:1: IHDR"
    assert file_tools.read(1000, str(tmp_path / "a.png"), 1, 10, 0).startswith("This is an image")
