"""How the clouds' clients sign in. tests/conftest.py keeps them from looking at any metadata address."""

import json

import pytest

from meta_harness.models.prices import Prices
from meta_harness.records.calls import Usage
from meta_harness.records.errors import InputError, ProviderDown
from meta_harness.records.settings import ModelSettings
from tests.support import errors
from tests.support.hosts import BEARER, SECRET
from tests.support.provider import Refuse

NO_AWS_KEYS = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}


def test_bedrock_takes_its_own_key_before_aws_credentials(connect, provider):
    connect("bedrock", variables={"AWS_BEARER_TOKEN_BEDROCK": SECRET}).ask("Which?")

    assert provider.answered[0].headers["authorization"] == BEARER


def test_bedrock_takes_the_region_and_the_credentials_of_a_profile(connect, tmp_path):
    config = tmp_path / "config"
    config.write_text(
        f"[profile lab]\nregion=eu-west-1\naws_access_key_id=DUMMY\naws_secret_access_key={SECRET}\n"
    )
    variables = {**NO_AWS_KEYS, "AWS_REGION": None, "AWS_PROFILE": "lab", "AWS_CONFIG_FILE": str(config)}

    assert connect("bedrock", variables=variables).ask("Which?").text == "OK"


def test_a_session_token_that_an_error_quotes_is_not_kept(connect):
    token = "dummy-session-token"
    error = errors.aws(403, "InvalidSignatureException", f"It should have been x-amz-security-token:{token}")

    with pytest.raises(ProviderDown, match=r"x-amz-security-token:\[key\]"):
        connect("bedrock", variables={"AWS_SESSION_TOKEN": token}).answers(error).ask("Which?")


def test_vertex_gets_a_token_and_the_project_from_a_service_account(connect, provider, tmp_path):
    from cryptography.hazmat.primitives import serialization as form
    from cryptography.hazmat.primitives.asymmetric import rsa

    key = rsa.generate_private_key(65537, 1024).private_bytes(
        form.Encoding.PEM, form.PrivateFormat.PKCS8, form.NoEncryption()
    )
    account = {"type": "service_account", "project_id": "dummy", "client_email": "dummy@example.invalid"}
    file = tmp_path / "account.json"
    file.write_text(
        json.dumps({**account, "private_key": key.decode(), "token_uri": f"{provider.url}/token"})
    )
    unset = {"CLOUDSDK_AUTH_ACCESS_TOKEN": None, "GOOGLE_CLOUD_PROJECT": None}
    model = connect("vertex", variables={**unset, "GOOGLE_APPLICATION_CREDENTIALS": str(file)})
    vertex, token = provider.script, Refuse(200, body={"access_token": SECRET, "expires_in": 3600})
    provider.script = lambda seen: token if seen.path == "/token" else vertex(seen)

    assert model.ask("Which?").text == "OK"


@pytest.mark.parametrize("host", ["azure", "claude on azure"])
def test_azure_gets_a_token_from_a_managed_identity(connect, provider, host):
    identity = {"IDENTITY_ENDPOINT": f"{provider.url}/token", "IDENTITY_HEADER": "dummy"}
    only_that = {"AZURE_OPENAI_API_KEY": None, "AZURE_TOKEN_CREDENTIALS": "ManagedIdentityCredential"}
    model = connect(host, variables=identity | only_that)
    azure, token = provider.script, Refuse(200, body={"access_token": SECRET, "expires_on": 2**32})
    provider.script = lambda seen: token if seen.path == "/token" else azure(seen)

    assert model.ask("Which?").text == "OK"
    assert provider.answered[0].headers["authorization"] == BEARER


@pytest.mark.parametrize(
    ("host", "unset", "advice"),
    [
        ("bedrock", NO_AWS_KEYS, "aws sso login"),
        ("vertex", {"CLOUDSDK_AUTH_ACCESS_TOKEN": None}, "gcloud auth"),
        ("azure", {"AZURE_OPENAI_API_KEY": None}, "az login"),
        ("claude on azure", {"AZURE_OPENAI_API_KEY": None}, "az login"),
    ],
)
def test_missing_credentials_end_the_run_with_what_to_do(connect, provider, host, unset, advice):
    model = connect(host, variables=unset)

    with pytest.raises(ProviderDown, match=f"cannot sign in.*{advice}"):
        model.ask("Which?")

    assert not provider.seen and not model.ledger.total.calls


@pytest.mark.parametrize(
    ("host", "variable"),
    [("bedrock", "AWS_REGION"), ("vertex", "GOOGLE_CLOUD_PROJECT"), ("azure", "AZURE_OPENAI_ENDPOINT")],
)
def test_a_missing_place_is_reported_before_any_call(connect, host, variable):
    with pytest.raises(InputError, match=variable):
        connect(host, variables={variable: None})


def test_a_missing_package_is_named(connect, monkeypatch):
    monkeypatch.setattr("meta_harness.models.hosted.find_spec", lambda module: None)

    for host, package in {"bedrock": "boto3", "vertex": "google-auth"}.items():
        with pytest.raises(InputError, match=f"pip install '{package}"):
            connect(host)
    assert connect("azure").ask("Which?").text == "OK", "with a key, Azure needs no package"


def test_gemini_takes_googles_other_variable(connect):
    assert (
        connect("gemini", variables={"GEMINI_API_KEY": None, "GOOGLE_API_KEY": SECRET}).ask("Hi").text == "OK"
    )


def test_a_regional_endpoint_costs_more_than_the_global_one(monkeypatch):
    def usd(kind, name):
        return (
            Prices(ModelSettings(kind=kind, name=name)).cost(Usage(input_tokens=1000, output_tokens=10)).usd
        )

    usual = usd("anthropic", "claude-opus-5-6")
    assert usd("vertex", "claude-opus-5-6") == usd("bedrock", "global.anthropic.claude-opus-5-6") == usual > 0
    monkeypatch.setenv("CLOUD_ML_REGION", "europe-west1")
    assert (
        usd("vertex", "claude-opus-5-6")
        == usd("bedrock", "eu.anthropic.claude-opus-5-6")
        == pytest.approx(1.1 * usual)
    )
