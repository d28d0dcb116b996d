"""Checks replies against OpenAPI files."""

import json
import re
from functools import cache
from pathlib import Path
from typing import Any

import httpx
import yaml
from openapi_schema_validator import OAS30Validator, oas30_format_checker
from referencing import Registry, Resource
from referencing.jsonschema import DRAFT4

from harness import needs

_PROBLEM = "TS29571_CommonData.yaml#/components/schemas/ProblemDetails"
_KEY_API = "amf-keys.openapi.yaml"
_FILES = {
    "nausf-auth": "TS29509_Nausf_UEAuthentication.yaml",
    "nudm-ueau": "TS29503_Nudm_UEAU.yaml",
    "corekeep-amf": _KEY_API,
}


@cache
def _load(name: str) -> Resource[Any]:
    folder: Path = needs.REPOSITORY / "docs" if name == _KEY_API else needs.specifications()
    # Some of 3GPP's files have tabs, which YAML forbids.
    text = (folder / name).read_text().expandtabs(1)
    return DRAFT4.create_resource(yaml.load(text, yaml.CSafeLoader))


def _at(reference: str) -> Any:
    name, pointer = reference.split("#")
    return _load(name).pointer(pointer, Registry().resolver()).contents


def _child(reference: str, *keys: str) -> str:
    return "/".join([reference, *(key.replace("/", "~1") for key in keys)])


def violations(schema: str, value: object) -> list[str]:
    registry: Registry[Any] = Registry(retrieve=_load)  # type: ignore[call-arg]
    validator = OAS30Validator(
        {"$ref": schema}, registry=registry, format_checker=oas30_format_checker
    )
    return [f"{error.json_path}: {error.message}" for error in validator.iter_errors(value)]


def _operation(request: httpx.Request) -> str | None:
    _, api, _, path = request.url.path.split("/", 3)
    paths = f"{_FILES[api]}#/paths"
    for template, methods in _at(paths).items():
        pattern = re.sub(r"\{\w+\}", "[^/]+", template)
        if re.fullmatch(pattern, f"/{path}") and request.method.lower() in methods:
            return _child(paths, template, request.method.lower())
    return None


def breaches(reply: httpx.Response) -> list[str]:
    """How a reply departs from what its operation lists for its status."""
    media = reply.headers.get("content-type", "")
    operation = _operation(reply.request)
    if operation is None:
        assert (reply.is_client_error, media) == (True, "application/problem+json")
        return violations(_PROBLEM, reply.json())
    if str(reply.status_code) not in _at(operation)["responses"]:
        return [f"{operation} does not list status {reply.status_code}"]
    response = _child(operation, "responses", str(reply.status_code))
    while target := _at(response).get("$ref"):
        response = response.split("#")[0] + target if target.startswith("#") else target
    listed = _at(response)
    required = (
        name for name, header in listed.get("headers", {}).items() if header.get("required")
    )
    found = [f"{name} is missing" for name in required if name not in reply.headers]
    if not reply.content:
        return found + (["the body is missing"] if "content" in listed else [])
    if media not in listed.get("content", {}):
        return [*found, f"{response} does not list {media}"]
    return found + violations(_child(response, "content", media, "schema"), reply.json())


def conforming(reply: httpx.Response, status: int, cause: str | None = None) -> Any:
    """Asserts the status, the cause and the contract, and gives the body."""
    assert reply.status_code == status, reply.text
    assert breaches(reply) == []
    body = reply.json() if reply.content else None
    if body and reply.is_error:
        assert (body["status"], body["cause"]) == (status, cause)
    if reply.is_success and "/corekeep-amf/" in reply.request.url.path and reply.request.content:
        assert _request_violations(reply.request) == []
    return body


def _request_violations(request: httpx.Request) -> list[str]:
    body = _child(str(_operation(request)), "requestBody", "content", "application/json", "schema")
    return violations(body, json.loads(request.content))
