"""Runs django-pyas2 in the present folder: `as2_peer.py PORT agree|serve|send|report ...`."""

import json
import sys
from pathlib import Path

import django
from django.conf import settings
from django.core.management import call_command

port, action, *arguments = sys.argv[1:]
settings.configure(
    SECRET_KEY="test",
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF="pyas2.urls",
    MEDIA_ROOT="data",
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes", "pyas2"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "peer.db"}},
    DEFAULT_AUTO_FIELD="django.db.models.AutoField",
    PYAS2={"MDN_URL": f"http://127.0.0.1:{port}/as2receive"},
)
django.setup()

from pyas2 import models

if action == "agree":
    call_command("migrate", verbosity=0)
    own = Path("peer.key").read_bytes() + Path("peer.crt").read_bytes()
    key = models.PrivateKey.objects.create(name="own", key=own, key_pass="")
    certificate = models.PublicCertificate.objects.create(
        name="mill", certificate=Path("mill.crt").read_bytes(), verify_cert=False
    )
    models.Organization.objects.create(
        name="peer", as2_name="peer", encryption_key=key, signature_key=key
    )
    models.Partner.objects.create(
        name="mill",
        as2_name="mill",
        target_url=arguments[0],
        signature_cert=certificate,
        encryption_cert=certificate,
        mdn=True,
        **json.loads(arguments[1]),
    )
elif action == "serve":
    call_command("runserver", "--noreload", f"127.0.0.1:{port}")
elif action == "send":
    call_command("sendas2message", "peer", "mill", arguments[0])
else:
    for mdn in models.Mdn.objects.filter(status="P"):
        mdn.send_async_mdn()
    for message in models.Message.objects.all():
        payload = message.payload.read().decode() if message.payload else ""
        print(message.direction, message.status, message.detailed_status or payload)
