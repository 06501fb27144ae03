"""Chat messages (Teams, Slack and others), through Apprise."""

import json
import logging
from pathlib import Path

from plantrank.config.delivery import WebhookSettings
from plantrank.publish.mail import ChannelError
from plantrank_connectors.errors import SourceError
from plantrank_connectors.secrets import read_secret
from plantrank_reports.digest import Digest
from plantrank_reports.formats import clip

_LONGEST_TEXT = 4000  # Teams takes 28 KB, and a letter can take six bytes in JSON


def build_post(digest: Digest) -> bytes:
    return json.dumps({"title": clip(digest.subject, 250), "body": clip(digest.text, _LONGEST_TEXT)}).encode()


def send_post(settings: WebhookSettings, folder: Path, content: bytes) -> None:
    """Apprise tells no passing failure from a lasting one, so every failure is tried again."""
    try:
        import apprise
    except ImportError:
        raise ChannelError("webhooks need the extra: pip install 'plantrank[webhooks]'") from None
    try:
        url = read_secret("url", settings.url_env, settings.url_file, folder)
    except SourceError as error:
        raise ChannelError(str(error)) from None
    logging.getLogger("apprise").disabled = True  # its messages quote the URL
    notifier = apprise.Apprise(
        asset=apprise.AppriseAsset(app_id="plantrank", image_url_mask="", image_url_logo="")
    )
    if not (url and notifier.add(url)):
        raise ChannelError("the URL that url_env or url_file leads to is not one that Apprise knows")
    if not notifier.notify(**json.loads(content), body_format=apprise.NotifyFormat.TEXT):
        raise ChannelError("the webhook did not answer, or did not accept the message")
