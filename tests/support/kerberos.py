"""A real Kerberos realm on loopback: MIT's KDC, one user, and the HTTP service of 127.0.0.1."""

import base64
import subprocess

import pytest

from tests.support.needs import free_port, library, listening, program

USERNAME, PASSWORD = "reader@PLANT.TEST", "s3cret-Pa55"

CONFIG = """
[libdefaults]
default_realm = PLANT.TEST
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
qualify_shortname = ""
rdns = false
[realms]
PLANT.TEST = {{
    kdc = 127.0.0.1:{port}
    kdc_listen = 127.0.0.1:{port}
    kdc_tcp_listen = 127.0.0.1:{port}
    database_name = {folder}/principals
    key_stash_file = {folder}/stash
}}
"""


class Realm:
    def __init__(self, folder, kdc):
        self.user_keytab = folder / "user.keytab"
        self.kdc = kdc

    @staticmethod
    def accepts(authorization):
        """Whether a request's Authorization header proves it to be the user's."""
        import spnego

        scheme, _, ticket = (authorization or "").partition(" ")
        if scheme != "Negotiate":
            return False
        service = spnego.server(protocol="kerberos")
        service.step(base64.b64decode(ticket))
        return service.client_principal == USERNAME


@pytest.fixture
def realm(tmp_path_factory, monkeypatch):
    library("gssapi")
    folder, port = tmp_path_factory.mktemp("realm"), free_port()
    (folder / "krb5.conf").write_text(CONFIG.format(folder=folder, port=port))
    files = {"KRB5_CONFIG": "krb5.conf", "KRB5_KDC_PROFILE": "krb5.conf", "KRB5_KTNAME": "service.keytab"}
    files |= {"KRB5CCNAME": "tickets", "KRB5_CLIENT_KTNAME": "absent.keytab", "KRB5RCACHEDIR": ""}
    for variable, name in files.items():
        monkeypatch.setenv(variable, str(folder / name))
    subprocess.check_output([program("kdb5_util", "/usr/sbin"), "create", "-s", "-P", "master"])
    for command in (
        f"addprinc +requires_preauth -pw {PASSWORD} {USERNAME}",
        f"ktadd -norandkey -k {folder}/user.keytab {USERNAME}",
        "addprinc -randkey HTTP/127.0.0.1",
        f"ktadd -k {folder}/service.keytab HTTP/127.0.0.1",
    ):
        subprocess.check_output([program("kadmin.local", "/usr/sbin"), *command.split()])
    with listening([program("krb5kdc", "/usr/sbin"), "-n"], port, folder / "log") as kdc:
        yield Realm(folder, kdc)
