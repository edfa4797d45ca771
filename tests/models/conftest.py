import os
import socket

import pytest

from touchstone_lang.models import retries
from touchstone_lang.models.providers import PROVIDERS


@pytest.fixture(autouse=True)
def no_real_providers(monkeypatch):
    for provider in PROVIDERS.values():
        for variable in (*provider.key_variables, *provider.base_variables):
            monkeypatch.delenv(variable, raising=False)
    for variable in list(os.environ):
        if variable.lower().endswith("_proxy") or variable.startswith("AZURE_"):
            monkeypatch.delenv(variable)


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    """If a provider's address is not redirected as a test expects, the test fails without reaching for it."""
    resolve = socket.getaddrinfo
    strays = []

    def resolve_loopback(host, *arguments, **options):
        if host not in ("127.0.0.1", "localhost"):
            strays.append(host)
            raise socket.gaierror(f"{host} is not on loopback")
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback)
    yield
    assert not strays


@pytest.fixture(autouse=True)
def short_back_off(monkeypatch):
    monkeypatch.setattr(retries, "FIRST_WAIT", 0.001)
