"""Makes an item's final files again without its harness, by running the recorded calls on fresh tools."""

from functools import partial

from meta_harness.environments.base import Environment, FilesGone, RecordedEpisode
from meta_harness.records.base import Files
from meta_harness.records.interaction import Interaction
from meta_harness.records.task import Item


def with_rerun(
    episode: RecordedEpisode, environment: Environment, item: Item, trial: int, interaction: Interaction
) -> RecordedEpisode:
    """Prepare an episode for its scorer. No tool runs unless the scorer asks for the files."""
    episode.remake_files = partial(_rerun, episode, environment, item, trial, interaction)
    return episode


async def _rerun(
    episode: RecordedEpisode, environment: Environment, item: Item, trial: int, interaction: Interaction
) -> Files | None:
    if reason := environment.why_not_rerun():
        raise FilesGone(reason)
    known = {tool.name for tool in await environment.tools()}
    instance = await environment.open(item, trial)
    try:
        for number, made in enumerate(interaction.tool_calls, 1):
            if made.was_refused or made.call.name not in known:
                continue
            result = await instance.call(made.call.name, made.call.arguments)
            if result != made.result and not episode.other_result:
                episode.other_result = (
                    f"tool call {number}, {made.call.name}, returned {made.result!r:.100} and now returns "
                    f"{result!r:.100}"
                )
        return await instance.files()
    finally:
        await instance.close()
