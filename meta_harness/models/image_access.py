"""Which images a harness may read and send while it works on one item or learning step."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from meta_harness.models.image_files import UnreadableImage, require_sendable
from meta_harness.models.images import attached, tagged_text
from meta_harness.records.calls import Request
from meta_harness.records.errors import Rejected
from meta_harness.runtime.images import hash_of, hashes_in, tag_of


@dataclass(frozen=True)
class TaskImages:
    files: Mapping[str, bytes] = field(default_factory=dict)
    """All of a task's images, by hash."""
    of_train: Collection[str] = ()

    @cached_property
    def train_by_content(self) -> dict[str, str]:
        """An image is named after the user's file, so one that had to be converted has another hash too."""
        return {hash_of(self.files[name]): name for name in self.of_train}


class ImageAccess(Mapping[str, bytes]):
    """The images of the train rows, those of the item, and those that the harness has made, by hash."""

    def __init__(self, task: TaskImages | None = None, own: Mapping[str, bytes] | None = None) -> None:
        self._task = task or TaskImages()
        self.own = own or {}
        self._made: dict[str, bytes] = {}

    def __getitem__(self, image_hash: str) -> bytes:
        if image_hash in self.own:
            return self.own[image_hash]
        return self._task.files[image_hash] if image_hash in self._task.of_train else self._made[image_hash]

    def __contains__(self, image_hash: object) -> bool:
        return image_hash in self.own or image_hash in self._task.of_train or image_hash in self._made

    def __iter__(self) -> Iterator[str]:
        return iter({*self.own, *self._task.of_train, *self._made})

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def hashes_in(self, text: str) -> list[str]:
        """Return the hashes of the images that a text has tags for."""
        return [found for found in hashes_in(text) if found in self]

    def add(self, data: bytes) -> str:
        """Take in an image that the harness sends as a file, and return its hash. Raises Rejected."""
        if known := next((name for name, own in self.own.items() if own == data), None):
            return known
        if known := self._task.train_by_content.get(hash_of(data)):
            return known
        try:
            require_sendable(data)
        except UnreadableImage as why:
            raise Rejected(f"An image {why}.") from None
        self._made[hash_of(data)] = data
        return hash_of(data)

    def attach(self, request: Request) -> Request:
        """Return the request with the files for its tags. Raises Rejected for the tag of another item's image."""
        is_embedding = request.wire and request.wire.format == "embeddings"
        if is_embedding or not (self._task.files or self.own or self._made):
            return request
        tagged = hashes_in(tagged_text(request)) if self._task.files or self.own else []
        if foreign := [found for found in tagged if found not in self]:
            raise Rejected(refusal_of(foreign[0]))
        if tagged and request.wire:
            raise Rejected(
                "Through a provider's SDK, an image's tag can only be in the text of a user message."
            )
        request = attached(request, self, are_needed=False)
        # A further model may take text only. That is for the harness to respect.
        is_needed = not request.model and bool(request.images.keys() - self._made.keys())
        return request.model_copy(update={"needs_images": is_needed})

    def for_one_request(self) -> "ImageAccess":
        """Return a copy to add to. Each request brings the harness's own images again, so they are not kept."""
        return ImageAccess(self._task, self.own)


def refusal_of(image_hash: str) -> str:
    return f"{tag_of(image_hash[:40])} is neither an image of this item nor one of a train row."
