"""The provider `vertex`: Claude on Google Cloud's Vertex AI, with Application Default Credentials or a token."""

from typing import Any

from meta_harness.models.anthropic import Anthropic
from meta_harness.models.endpoint import variable, vertex_region
from meta_harness.models.hosted import require_installed
from meta_harness.records.errors import InputError, ProviderDown
from meta_harness.records.settings import ModelSettings

SCOPE = "https://www.googleapis.com/auth/cloud-platform"
NO_PROJECT = "The provider vertex needs a project: set GOOGLE_CLOUD_PROJECT."


class Vertex(Anthropic):
    sign_in_advice = "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS."

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        for module in ("google.auth", "requests"):
            require_installed(module, "google-auth[requests]", "vertex")
        self._project = variable("ANTHROPIC_VERTEX_PROJECT_ID") or variable("GOOGLE_CLOUD_PROJECT")
        if self._endpoint.key and not self._project:
            raise InputError(NO_PROJECT)

    def _connect(self, **options: Any) -> Any:
        import anthropic
        import google.auth

        project = self._project
        if self._endpoint.key:
            options["access_token"] = self._endpoint.key
        else:
            options["credentials"], project_of_credentials = google.auth.default(scopes=[SCOPE])
            project = project or project_of_credentials
        if not project:
            raise ProviderDown(NO_PROJECT)
        return anthropic.AsyncAnthropicVertex(
            region=vertex_region(), project_id=project, base_url=self._endpoint.url or None, **options
        )

    def _sign_in_errors(self) -> tuple[type[Exception], ...]:
        from google.auth.exceptions import GoogleAuthError
        from requests import RequestException

        return GoogleAuthError, RequestException, RuntimeError
