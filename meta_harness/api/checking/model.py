"""Runs the first starting harness on one search item, and shows each step from prompt to score."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from meta_harness.api.checking.calls import ToolIgnored, try_calls
from meta_harness.archive.trace import read_events
from meta_harness.environments.registry import environment_class
from meta_harness.evaluation.evaluation import Evaluation
from meta_harness.evaluation.guesses import typical_item
from meta_harness.evaluation.session import Session
from meta_harness.models.images import attached
from meta_harness.records.calls import Message, Request, Spend, in_words
from meta_harness.records.errors import InputError, Outage, Rejected
from meta_harness.records.events import Asked, CallFailed, Failed, Replied, Scored
from meta_harness.records.task import Item, Task
from meta_harness.report.rows import model_names

SHOWN_CHARACTERS = 1200
ONLINE_ROWS = 2
"""Online learning answers each train row, and a check should cost a few calls."""


async def try_model(session: Session) -> str:
    task = session.archive.tasks[0]
    item = task.splits["search"][0]
    if _may_act_outside(task):
        settings = session.settings
        lines = [await _probe(session, task, item)]
        if task.tools:
            try:
                lines.append(await try_calls("model", settings.model, settings.budget, with_tools=True))
            except ToolIgnored as ignored:  # A harness can still call the tools from its own code.
                lines.append(str(ignored))
        return "\n".join([*lines, "No harness was run, since this task's tools act outside the sandbox."])

    candidate = session.archive.candidates()[0]
    trace = session.archive.trace(candidate, task.spec.name)
    train = task.splits["train"][:ONLINE_ROWS] if task.spec.learning == "online" else None
    files = session.archive.harness(candidate)
    evaluation = Evaluation(session.evaluator, task, files, trace, train=train, starting=True)
    try:
        scored = await evaluation.score(item, 0)
    finally:
        await evaluation.close()
    if scored is None:
        unscored = evaluation.unscored[0]
        raise Outage(f"{item.source} is unscored through the {unscored.fault}'s fault: {unscored.reason}")
    if scored.failure:
        raise InputError(_failure(candidate.name, item, scored, trace))

    conversation = session.archive.interactions(candidate, task.spec.name)[item.id, 0].conversation
    replies = [event for event in read_events(trace, Replied) if event.item == item.id]
    cost = in_words(session.ledger.spent.get("harness", Spend()))
    if replies:
        exchange = _exchange(trace, replies[-1])
    else:
        exchange = [f"It made no call for this item. {await _probe(session, task, item)}"]
    lines = [
        f"{candidate.name} ran on {item.source} with {_models_used(session, replies)}, for {cost}.",
        *exchange,
        *(_field("User" if said.role == "user" else "Agent", said.text) for said in conversation),
        _field("Answer", scored.answer or ""),
        _field("Target", " | ".join(item.right_answers) or "(none)"),
        _field("Score", f"{scored.score:.3g}  {scored.feedback}".strip()),
    ]
    return "\n".join(lines)


def measured_item_costs(session: Session) -> dict[str, Spend]:
    """Return what the item of `try_model` cost, by its task's name, if that says more than the guess does.

    A bare prompt says little about the prompts with examples that will follow it, so there the costlier figure counts.
    """
    task, candidate = session.archive.tasks[0], session.archive.candidates()[0]
    trace, item = session.archive.trace(candidate, task.spec.name), task.splits["search"][0]
    events: Iterator[Replied | Scored] = read_events(trace, Replied, Scored)
    costs = (e.cost if isinstance(e, Replied) else e.used_by_user for e in events if e.item == item.id)
    cost = sum(costs, Spend())
    guess = typical_item(task, session.settings)
    is_dearer = cost.usd > guess.usd or cost.tokens > guess.tokens or cost.calls > guess.calls
    return {task.spec.name: cost} if is_dearer or (cost.calls and environment_class(task)) else {}


def _may_act_outside(task: Task) -> bool:
    environment = environment_class(task)
    return environment is not None and environment.may_act_outside(task)


async def _probe(session: Session, task: Task, item: Item) -> str:
    """Tries the model alone."""
    message = Message(role="user", content=f"{task.spec.description}\n\n{item.input}")
    request = attached(Request(messages=(message,)), task.images, are_needed=True)
    try:
        with session.recorder(session.archive.other_trace("check"), "check") as recorder:
            reply = await recorder.call(session.clients["model"], request)
    except Rejected as rejection:
        raise InputError(f"The model refused the first search item: {rejection}") from None
    return f"{session.settings.model.name} answered {reply.text[:60]!r}, for {in_words(recorder.used)}."


def _failure(harness: str, item: Item, scored: Scored, trace: Path) -> str:
    if refusals := [event for event in read_events(trace, CallFailed) if event.rejected]:
        return f"The model refused the first search item: {refusals[-1].error}"
    traceback = next((event.traceback for event in read_events(trace, Failed) if event.traceback), "")
    return f"The starting harness {harness} failed on {item.source}: {scored.feedback}\n{traceback}".strip()


def _models_used(session: Session, replies: Sequence[Replied]) -> str:
    """A harness may call a further model, or one that its own code names, and never the main one."""
    names, main = model_names(session.archive), session.settings.model.name
    return " and ".join(dict.fromkeys(names.get(reply.call[:6], main) for reply in replies)) or main


def _exchange(trace: Path, replied: Replied) -> list[str]:
    """Show a reply and its prompt. Of a conversation, only the turns that are new."""
    reply = replied.reply
    request = next(event.request for event in read_events(trace, Asked) if event.call == replied.call)
    prompt = "\n\n".join(filter(None, [request.system, *(message.content for message in request.messages)]))
    remarks = "".join(f" ({oddity.replace('_', ' ')})" for oddity in reply.oddities)
    return [_field("Prompt", prompt), _field("Reply", reply.text + remarks)]


def _field(name: str, text: str) -> str:
    if len(text) > SHOWN_CHARACTERS:
        half = SHOWN_CHARACTERS // 2
        text = f"{text[:half]}\n[{len(text) - 2 * half:,} characters left out]\n{text[-half:]}"
    return f"{name + ':':<8}" + text.replace("\n", "\n" + " " * 8)
