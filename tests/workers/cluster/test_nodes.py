import json
import os
import signal
import socket
import threading
import venv
from pathlib import Path

import pytest

import meta_harness
from meta_harness.records.errors import InputError, MetaHarnessError
from meta_harness.records.progress import Progress
from meta_harness.workers.cluster import executor, frames, link
from tests.conftest import KEY
from tests.support import cluster as on
from tests.support.lab import events, knows_when_told
from tests.support.provider import Refuse, Say
from tests.support.vision import picture_task, sees

RAY = "executor=ray"
WHERE = f"import os\ndef where() -> str: return ({on.FOLDER_ON_NODE})[::-1]  # Tools' own paths are masked.\n"


class Heard(Progress):
    text = ""

    def say(self, text):
        self.text += f"{text}\n"


@pytest.fixture
def sent(monkeypatch):
    """Every byte that goes to a node."""
    everything, order = bytearray(), frames.order
    monkeypatch.setattr(frames, "order", lambda *words: everything.extend(data := order(*words)) or data)
    return everything


def test_losing_nodes_while_learning_and_solving_changes_no_score_or_cost(lab, cluster):
    task, harness, heard = lab.task(), on.learner(lab), Heard()
    lab.evaluate(task, [harness], out="local")
    calls, lab.provider.seen = len(lab.provider.seen), []
    for name in "abc":
        cluster.add(name)
    learning, solving = on.killing(cluster, "a", "lesson"), on.killing(cluster, "b", "carefully")
    lab.provider.script = lambda seen: learning(seen) and solving(seen)
    lab.evaluate(task, [harness], RAY, out="s", progress=heard)
    assert "Node a was lost" in heard.text and "Node b was lost" in heard.text
    assert "c" in on.nodes_used(cluster, "s")
    starts = [event["item"] for event in events(on.trace_of("s"), "start")]
    assert starts.count("learn-0") == 2 and len(starts) - len(set(starts)) > 1
    assert on.outcome("s") == on.outcome("local")
    assert len(lab.provider.seen) == calls
    assert lab.json("reproduce", "s")["reproduced"]


def test_nodes_get_a_corpus_once_and_no_key_scorer_or_hidden_target(lab, cluster, sent, monkeypatch):
    monkeypatch.setattr(link, "CHUNK_BYTES", 50)
    rows = {
        split: "".join(
            json.dumps({"text": f"{text} {n}", "colour": f"{split}-label-{n}"}) + "\n" for n in "12"
        )
        for split, text in (("train", "one"), ("search", "two"), ("corpus", "another problem"))
    }
    files = {f"{split}.jsonl": text for split, text in rows.items()}
    files["scorer.py"] = "def score(answer, item): return float(answer == 'corpus-label-1')  # private-scorer"
    task = lab.task(heldout=0, extra="scorer: scorer.py:score\ncorpus: corpus.jsonl", files=files)
    solve = "return next(iter(self.ctx.corpus)).target"
    cluster.add("a")
    sweep = lab.evaluate(task, [lab.harness(n, solve, learn=f"self.{n} = examples") for n in "xy"], RAY)
    assert sweep.candidates.score.tolist() == [1, 1]
    assert b"train-label" in sent and sent.count(b'{"input": "another problem 1"') == 1
    assert not [secret for secret in (KEY, "search-label", "private-scorer") if secret.encode() in sent]
    assert not on.leftovers(cluster)


def test_tools_run_on_nodes_and_start_afresh_when_theirs_is_lost(lab, cluster):
    task = lab.task(search=1, extra="tools: tools.py", files={"tools.py": WHERE})
    solve = "where = self.ctx.tools['where']; self.ctx.model(where()[::-1]); return where()[::-1]"
    cluster.add("a")
    cluster.add("b")

    def script(seen):
        if len(lab.provider.seen) == 1:
            cluster.kill(on.node_of(cluster, seen.last))
        return "ok"

    lab.provider.script = script
    (answer,) = lab.evaluate(task, [lab.harness("asker", solve)], RAY).items.answer
    assert {on.node_of(cluster, answer), on.node_of(cluster, lab.provider.seen[0].last)} == {"a", "b"}


def test_an_irreversible_action_stays_on_the_host_and_outlasts_a_lost_node(lab, cluster, sent, monkeypatch):
    source = """
        import socket
        def send(port: int) -> str:
            with socket.create_connection(("127.0.0.1", port)) as connection:
                return connection.recv(9).decode()
    """
    monkeypatch.setenv("MAIL_TOKEN", "a-granted-secret")
    tools = "tools: {python: tools.py, irreversible: send, network: true, env: [MAIL_TOKEN]}"
    task, heard = lab.task(search=1, extra=tools, files={"tools.py": source}), Heard()
    cluster.add("a")

    def serve():
        with outbox.accept()[0] as connection:
            outbox.close()
            cluster.kill("a")
            on.wait_until(lambda: "was lost" in heard.text)
            cluster.add("joins-later")
            connection.send(b"sent")

    with socket.create_server(("127.0.0.1", 0)) as outbox:
        threading.Thread(target=serve, daemon=True).start()
        harness = lab.harness("sender", f"return self.ctx.tools['send'](port={outbox.getsockname()[1]})")
        sweep = lab.evaluate(task, [harness], RAY, "approval=allow", progress=heard)
    assert sweep.items.answer.tolist() == ["sent"]
    assert b"a-granted-secret" not in sent


def test_an_irreversible_action_that_was_lost_with_its_node_is_not_repeated_unasked(lab, cluster):
    source = "import time\ndef wipe() -> str:\n    open('begun', 'w').close()\n    time.sleep(50)"
    tools = "tools: {python: tools.py, irreversible: wipe}"
    task = lab.task(search=1, extra=tools, files={"tools.py": source})
    cluster.add("a")

    def interrupt():
        on.wait_until(lambda: any("begun" in names for _, _, names in os.walk(cluster.folders["a"])))
        cluster.kill("a")
        cluster.add("b")

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(MetaHarnessError, match="may or may not have taken effect"):
        lab.evaluate(task, [lab.harness("wiper", "return self.ctx.tools['wipe']()")], RAY, "approval=allow")


def test_a_node_that_is_shut_down_process_by_process_scores_nothing(lab, cluster, monkeypatch):
    monkeypatch.setattr(executor, "REPLACEMENT_SECONDS", 0.1)
    cluster.add("a")

    def script(seen):
        node = int((cluster.folders["a"] / "pid").read_text())
        for keeper in Path(f"/proc/{node}/task/{node}/children").read_text().split():
            os.kill(int(keeper), signal.SIGTERM)
        threading.Timer(0.1, os.kill, (node, signal.SIGTERM)).start()
        return "red"

    lab.provider.script = script
    with pytest.raises(MetaHarnessError, match="no node left"):
        lab.evaluate(lab.task(search=1), [on.learner(lab)], RAY, out="s")
    assert not events(on.trace_of("s"), "failure") and not on.leftovers(cluster)
    lab.provider.script = knows_when_told
    assert meta_harness.resume("s").candidates.score.tolist() == [1]


def test_an_outage_reaches_the_host_as_itself_and_a_crash_as_a_score(lab, cluster):
    cluster.add("a")
    solve = "import os\nif '6001' in problem: os._exit(3)\nreturn self.ctx.model(problem).text"
    lab.provider.script = lambda seen: Refuse(500) if "6002" in seen.last else Say("red")
    with pytest.raises(MetaHarnessError, match="1 item is unscored through the provider's fault"):
        lab.evaluate(lab.task(search=3), [lab.harness("h", solve)], RAY, "model.retries=0", out="s")
    scores = {event["target"]: event.get("failure") for event in events(on.trace_of("s"), "score")}
    assert scores == {"red": None, "green": "exit"}


def test_a_node_without_the_sandbox_or_with_other_packages_is_refused(lab, bubblewrap, cluster):
    (extra := lab.folder / "site/surplus-1.0.dist-info").mkdir(parents=True)
    (extra / "METADATA").write_text("Name: surplus\nVersion: 1.0\n")
    cluster.add("bare", PATH="/nowhere")
    cluster.add("other", PYTHONPATH=str(extra.parent))
    with pytest.raises(MetaHarnessError, match="No node") as refusal:
        lab.evaluate(lab.task(), [on.learner(lab)], RAY, "sandbox=bubblewrap")
    assert "bare is refused: the bwrap program is not installed" in str(refusal.value)
    assert "other is refused: surplus is 1.0 there and missing here" in str(refusal.value)
    assert not lab.provider.seen


@pytest.mark.parametrize("address", ["", "local", "ray://127.0.0.1:1", "no-port"])
def test_an_address_that_would_not_join_a_cluster_is_refused_first(lab, cluster, monkeypatch, address):
    monkeypatch.setenv("RAY_ADDRESS", address)
    with pytest.raises(InputError, match="RAY_ADDRESS"):
        lab.evaluate(lab.task(), [on.learner(lab)], RAY, out="s")
    assert not Path("s").exists()


def test_an_sdk_harness_finds_its_own_python_its_resources_and_the_gateway_on_a_node(lab, cluster):
    venv.create(own := lab.folder / "own", symlinks=True)
    (lab.folder / "index/deep").mkdir(parents=True)
    (lab.folder / "index/deep/word.txt").write_text("carefully")
    (lab.folder / "index/empty").touch()
    task = lab.task(search=3, extra="resources: {index: ../index}")
    solve = f"""
        import json, os, pathlib, sys, urllib.request
        assert sys.prefix == {str(own)!r}
        word = pathlib.Path(__file__).with_name("index").joinpath("deep/word.txt").read_text()
        body = dict(model="m", max_tokens=9, messages=[dict(role="user", content=word + problem)])
        url = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages"
        return json.load(urllib.request.urlopen(url, json.dumps(body).encode()))["content"][0]["text"]
    """
    cluster.add("a")
    sweep = lab.evaluate(task, [lab.harness("plain", solve)], RAY, f"python={own}")
    assert sweep.candidates.score.tolist() == [1]


def test_a_harness_on_a_node_reads_its_image_and_sends_one_of_its_own(lab, cluster):
    lab.provider.script = sees
    solve = "return self.ctx.model('Which?', images=[self.ctx.images[0].data + b' ']).text"
    cluster.add("a")

    sweep = lab.evaluate(picture_task(lab.folder / "pictures"), lab.harness("own", solve), RAY)

    assert sweep.candidates.score[0] == 1
    assert [seen.images[0][-1:] for seen in lab.provider.seen] == [b" "] * 3
