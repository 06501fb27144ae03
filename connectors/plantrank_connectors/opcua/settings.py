"""The keys of an `opcua` source."""

from typing import Literal, Self

from pydantic import Field, model_validator

from plantrank_connectors.remote import RemoteSettings, server_address


class OpcUaSettings(RemoteSettings):
    connector = "plantrank_connectors.opcua.connector:OpcUaConnector"

    url: str
    root: str = "i=85"  # the node under which tags are looked for: by default, Objects
    nodes: dict[str, str] = Field(default_factory=dict)  # node ids by tag name, in place of browsing
    username: str | None = None
    security: Literal["none", "Basic256Sha256", "Aes128Sha256RsaOaep", "Aes256Sha256RsaPss"] | None = None
    certificate: str | None = None
    private_key: str | None = None
    server_certificate: str | None = None

    @model_validator(mode="after")
    def _check_login(self) -> Self:
        server_address(self.url, ("opc.tcp",), "opc.tcp://host:4840")
        if bool(self.username) != self.has_password:
            raise ValueError("give username together with password_env or password_file")
        if self.username and self.security is None:
            raise ValueError(
                'a login needs security: a policy such as "Basic256Sha256", '
                'or "none" to accept that the password may cross the network readable'
            )
        files = (self.certificate, self.private_key, self.server_certificate)
        if any(bool(file) != self.is_encrypted for file in files):
            raise ValueError("a security policy, certificate, private_key and server_certificate go together")
        return self

    @property
    def is_encrypted(self) -> bool:
        return self.security not in (None, "none")
