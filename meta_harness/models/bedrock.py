"""The provider `bedrock`: Claude on Amazon Bedrock, with a Bedrock API key or the usual AWS credentials."""

from collections.abc import Mapping
from typing import Any

from meta_harness.models.anthropic import Anthropic
from meta_harness.models.base import Transient
from meta_harness.models.endpoint import variable
from meta_harness.models.hosted import require_installed
from meta_harness.records.base import Json
from meta_harness.records.errors import InputError
from meta_harness.records.settings import ModelSettings

CREDENTIALS = {
    "aws_access_key": "AWS_ACCESS_KEY_ID",
    "aws_secret_key": "AWS_SECRET_ACCESS_KEY",
    "aws_session_token": "AWS_SESSION_TOKEN",
    "aws_profile": "AWS_PROFILE",
}
"""boto3 reads these from the environment, but not from a `.env` file."""


class Bedrock(Anthropic):
    sign_in_advice = "Set AWS_BEARER_TOKEN_BEDROCK or AWS_PROFILE, or run `aws configure` or `aws sso login`."

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        require_installed("boto3", "boto3", "bedrock")
        self._region = variable("AWS_REGION") or variable("AWS_DEFAULT_REGION") or _region_of_profile()

    def _connect(self, **options: Any) -> Any:
        import anthropic

        if self._endpoint.key:
            options["api_key"] = self._endpoint.key
        else:
            options |= {option: variable(name) for option, name in CREDENTIALS.items()}
        return anthropic.AsyncAnthropicBedrock(
            aws_region=self._region, base_url=self._endpoint.url or None, **options
        )

    async def _stream(self, path: str, body: Json, headers: dict[str, str]) -> tuple[Json, Mapping[str, str]]:
        from botocore.eventstream import ParserError

        try:
            return await super()._stream(path, body, headers)
        except ParserError as error:
            raise Transient(f"the stream cannot be read: {error}", billed=True) from None

    def _sign_in_errors(self) -> tuple[type[Exception], ...]:
        from botocore.exceptions import BotoCoreError, ClientError

        return BotoCoreError, ClientError, RuntimeError, ValueError


def _region_of_profile() -> str:
    import boto3
    from botocore.exceptions import BotoCoreError

    try:
        region: str | None = boto3.Session(profile_name=variable("AWS_PROFILE")).region_name
    except BotoCoreError as error:
        raise InputError(f"The provider bedrock cannot read your AWS profile: {error}.") from None
    if not region:
        raise InputError("The provider bedrock needs a region: set AWS_REGION, or give your AWS profile one.")
    return region
