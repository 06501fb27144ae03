"""The keys of a `pi` source."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from plantrank_connectors.remote import OAuthSettings, WebSettings


class PiSettings(WebSettings):
    connector = "plantrank_connectors.pi.connector:PiConnector"
    example_url = "https://host/piwebapi"

    server: str | None = None  # the Data Archive, where the API knows several
    point_filter: str = "*"  # which points are listed
    auth: Literal["basic", "bearer", "kerberos"] = "basic"
    oauth: OAuthSettings | None = None  # where bearer tokens come from; without it, the password is the token
    page_size: Annotated[int, Field(ge=2, le=150_000)] = 20_000

    @model_validator(mode="after")
    def _check_login(self) -> Self:
        if self.auth == "bearer" and (self.username or not self.has_password):
            raise ValueError(
                'auth = "bearer" takes its token, or with oauth the client\'s secret, '
                "from password_env or password_file, and no username"
            )
        if self.auth != "bearer" and self.oauth:
            raise ValueError('oauth goes with auth = "bearer"')
        if self.auth != "bearer" and self.has_password and not self.username:
            raise ValueError("give username together with password_env or password_file")
        return self
