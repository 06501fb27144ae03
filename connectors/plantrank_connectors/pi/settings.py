"""The keys of a `pi` source."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from plantrank_connectors.remote import RemoteSettings, server_address

_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


class PiSettings(RemoteSettings):
    connector = "plantrank_connectors.pi.connector:PiConnector"

    url: str
    server: str | None = None  # the Data Archive, where the API knows several
    point_filter: str = "*"  # which points are listed
    auth: Literal["basic", "bearer"] = "basic"  # with "bearer", the password is the token
    username: str | None = None
    ca_file: str | None = None
    page_size: Annotated[int, Field(ge=2, le=150_000)] = 20_000

    @model_validator(mode="after")
    def _check_login(self) -> Self:
        address = server_address(self.url, ("https", "http"), "https://host/piwebapi")
        if self.auth == "basic" and bool(self.username) != self.has_password:
            raise ValueError("give username together with password_env or password_file")
        if self.auth == "bearer" and (self.username or not self.has_password):
            raise ValueError(
                'auth = "bearer" takes its token from password_env or password_file, and no username'
            )
        if self.has_password and address.scheme == "http" and address.hostname not in _THIS_MACHINE:
            raise ValueError("url must start with https://, or the password would cross the network readable")
        return self
