"""Errors in each provider's own shape, by what they mean. All of them are model-written, after the providers' docs."""

import math
import time
from datetime import UTC, datetime

from tests.support.provider import Refuse


def anthropic(status, kind, message, code=None, **headers):
    details = {"details": {"error_code": code}} if code else {}
    body = {"type": "error", "error": {"type": kind, "message": message, **details}}
    return Refuse(status, body=body, headers=headers)


def openai(status, code, message, kind="invalid_request_error", **more):
    return Refuse(
        status, body={"error": {"message": message, "type": kind, "param": None, "code": code, **more}}
    )


def aws(status, kind, message):
    return Refuse(status, body={"message": message}, headers={"x-amzn-ErrorType": f"{kind}:internal"})


def google(status, name, message, *details):
    return Refuse(
        status, body=[{"error": {"code": status, "message": message, "status": name, "details": details}}]
    )


def openrouter(status, message, *, inside=False, **metadata):
    body = {"error": {"code": status, "message": message, "metadata": metadata}}
    return Refuse(200 if inside else status, body=body)


def failed_response(code):
    return Refuse(
        200, body={"status": "failed", "output": [], "error": {"code": code, "message": "It failed."}}
    )


def gemini_quota(period, delay):
    return google(
        429,
        "RESOURCE_EXHAUSTED",
        "You exceeded your current quota, please check your plan and billing details.",
        {
            "@type": "google.rpc.QuotaFailure",
            "violations": [{"quotaId": f"GenerateRequestsPer{period}PerProject"}],
        },
        {"@type": "google.rpc.RetryInfo", "retryDelay": f"{delay}s"},
    )


def with_headers(error, headers):
    error.headers = {**error.headers, **headers}
    return error


INVALID = "invalid_request_error"
ANTHROPIC = {
    "spent": [
        anthropic(402, "billing_error", "There is a problem with your payment."),
        anthropic(400, INVALID, "Your credit balance is too low to access the API."),
        anthropic(400, INVALID, "You have reached your specified workspace API usage limits."),
        anthropic(429, "rate_limit_error", "Access is paused.", "enforced_spend_limit_reached"),
        anthropic(429, "rate_limit_error", "Access is paused.", "contract_spend_limit_reached"),
    ],
    "bad key": [
        anthropic(401, "authentication_error", "invalid x-api-key"),
        anthropic(403, "permission_error", "No."),
    ],
    "no model": [anthropic(404, "not_found_error", "model: nope")],
    "too long": [anthropic(400, INVALID, "prompt is too long: 300000 tokens > 200000 maximum")],
    "refused": [anthropic(400, INVALID, "Output blocked by content filtering policy")],
    "rate limit": [anthropic(429, "rate_limit_error", "Usage rose too fast.", "ramp_limit_exceeded")],
    "passing": [
        anthropic(529, "overloaded_error", "Overloaded"),
        anthropic(500, "api_error", "Internal error"),
    ],
}
OPENAI = {
    "spent": [
        openai(429, "insufficient_quota", "You exceeded your current quota.", "insufficient_quota"),
        *(
            openai(429, code, "Access is paused.", "rate_limit_error")
            for code in (
                "credit_balance_exhausted",
                "organization_usage_limit_exceeded",
                "project_spend_limit_exceeded",
            )
        ),
    ],
    "bad key": [openai(401, "invalid_api_key", "Incorrect API key provided.")],
    "no model": [openai(404, "model_not_found", "The model `nope` does not exist.")],
    "too long": [openai(400, "context_length_exceeded", "Your input does not fit.")],
    "refused": [failed_response("invalid_prompt"), failed_response("bio_policy")],
    "rate limit": [
        openai(429, "slow_down", "Slow down.", "rate_limit_error"),
        failed_response("rate_limit_exceeded"),
    ],
    "passing": [failed_response("server_error"), openai(503, None, "The server is busy.", "server_error")],
}
AZURE = {
    **OPENAI,
    "bad key": [
        Refuse(401, body={"error": {"code": "401", "message": "Access denied: invalid subscription key."}})
    ],
    "no model": [
        Refuse(404, body={"error": {"code": "DeploymentNotFound", "message": "No such deployment."}})
    ],
    "refused": [
        openai(400, "content_filter", "Filtered.", None, innererror={"code": "ResponsibleAIPolicyViolation"})
    ],
}
BEDROCK = {
    "spent": [aws(429, "ThrottlingException", "Too many tokens per day, please wait before trying again.")],
    "bad key": [
        aws(403, "UnrecognizedClientException", "The security token included in the request is invalid."),
        aws(403, "ExpiredTokenException", "The security token included in the request is expired"),
        aws(403, "AccessDeniedException", "You don't have access to the model with the specified model ID."),
    ],
    "no model": [aws(400, "ValidationException", "The provided model identifier is invalid.")],
    "too long": [aws(400, "ValidationException", "Input is too long for requested model.")],
    "rate limit": [aws(429, "ThrottlingException", "Too many tokens, please wait before trying again.")],
    "passing": [
        aws(503, "ServiceUnavailableException", "Try again."),
        aws(424, "ModelErrorException", "Try again."),
    ],
}
VERTEX = {
    "bad key": [
        google(401, "UNAUTHENTICATED", "Invalid credentials."),
        google(403, "PERMISSION_DENIED", "Denied."),
    ],
    "no model": [google(404, "NOT_FOUND", "Publisher Model `nope` was not found.")],
    "too long": ANTHROPIC["too long"],
    "rate limit": [
        google(429, "RESOURCE_EXHAUSTED", "Quota exceeded for online_prediction_requests_per_base_model.")
    ],
    "passing": ANTHROPIC["passing"],
}
GEMINI = {
    "spent": [gemini_quota("Day", 9)],
    "bad key": [
        google(400, "INVALID_ARGUMENT", "API key expired.", {"reason": "API_KEY_INVALID"}),
        google(400, "INVALID_ARGUMENT", "Please pass a valid API key"),
    ],
    "no model": [google(404, "NOT_FOUND", "models/nope is not found for API version v1main")],
    "too long": [
        google(400, "INVALID_ARGUMENT", "The input token count exceeds the maximum number of tokens allowed.")
    ],
    "rate limit": [gemini_quota("Minute", 0.01)],
    "passing": [google(503, "UNAVAILABLE", "The model is overloaded.")],
}
OPENROUTER = {
    "spent": [
        openrouter(402, "Add credits.", limit_source=name)
        for name in ("openrouter_credits", "openrouter_key_limit")
    ],
    "bad key": [openrouter(401, "No auth credentials found")],
    "no model": [openrouter(400, "nope is not a valid model ID")],
    "too long": [openrouter(400, "Provider returned error", inside=True, raw="prompt is too long")],
    "refused": [
        openrouter(403, "Your input was flagged.", reasons=["violence"], flagged_input="insufficient funds")
    ],
    "rate limit": [
        with_headers(
            openrouter(402, "Wait.", limit_source="openrouter_in_flight_budget"), {"Retry-After": "0.01"}
        ),
        openrouter(429, "Rate-limited upstream.", inside=True),
    ],
    "passing": [openrouter(502, "Provider returned error", inside=True)],
}
VLLM = {
    "no model": [openai(404, 404, "The model `nope` does not exist.", "NotFoundError")],
    "too long": [openai(400, 400, "This model's maximum context length is 4096 tokens.", "BadRequestError")],
}
DEEPSEEK = {"spent": [openai(402, INVALID, "Insufficient Balance", "unknown_error")]}
MISTRAL = {
    "too long": [
        Refuse(400, body={"object": "error", "message": "Prompt is too large for model", "code": "3051"})
    ],
    "rate limit": [Refuse(429, body={"object": "error", "message": "Rate limit exceeded", "code": "1300"})],
}


# Each of these takes a limit's verdict, and returns the headers of a reply and the error of a refusal.


def anthropic_limit(verdict):
    reset = datetime.fromtimestamp(math.ceil(time.time() + verdict.reset), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    stated = {"limit": verdict.limit, "remaining": verdict.remaining, "reset": reset}
    headers = {f"anthropic-ratelimit-requests-{name}": value for name, value in stated.items()}
    error = anthropic(
        429, "rate_limit_error", f"This would exceed your rate limit of {verdict.limit} requests."
    )
    return headers, with_headers(error, {**headers, "retry-after": math.ceil(verdict.wait)})


def openai_limit(verdict):
    stated = {"limit": verdict.limit, "remaining": verdict.remaining, "reset": f"{verdict.reset:.3f}s"}
    headers = {f"x-ratelimit-{name}-requests": value for name, value in stated.items()}
    error = openai(429, "rate_limit_exceeded", "Rate limit reached on requests per min (RPM).", "requests")
    return headers, with_headers(error, {**headers, "retry-after-ms": math.ceil(1000 * verdict.wait)})


def gemini_limit(verdict):
    return {}, gemini_quota("Minute", math.floor(verdict.wait))


def openrouter_limit(verdict):
    reset = round(1000 * (time.time() + verdict.reset))
    headers = {"X-RateLimit-Limit": verdict.limit, "X-RateLimit-Remaining": 0, "X-RateLimit-Reset": reset}
    return {}, with_headers(openrouter(429, "Rate limit exceeded."), headers)


def bedrock_limit(verdict):
    return {}, aws(429, "ThrottlingException", "Too many requests, please wait before trying again.")


def vertex_limit(verdict):
    return {}, VERTEX["rate limit"][0]
