"""Logins by password, against AsyncSSH. OpenSSH would need an account on this machine for them."""

import asyncio

import asyncssh
import pytest
from conftest import COMMAND


class Server(asyncssh.SSHServer):
    def __init__(self, method):
        self.method = method

    def password_auth_supported(self):
        return self.method == "password"

    def validate_password(self, username, password):
        return (username, password) == ("me", "a secret")

    def kbdint_auth_supported(self):
        return self.method == "keyboard-interactive"

    def get_kbdint_challenge(self, username, lang, submethods):
        return "", "", "", [("Password: ", False)]

    def validate_kbdint_response(self, username, responses):
        return list(responses) == ["a secret"]


async def convert(folder, method, password):
    key = asyncssh.generate_private_key("ssh-ed25519")
    async with asyncssh.listen(
        "127.0.0.1",
        0,
        server_factory=lambda: Server(method),
        server_host_keys=[key],
        sftp_factory=lambda channel: asyncssh.SFTPServer(channel, chroot=bytes(folder)),
    ) as server:
        (folder / "job.toml").write_text(
            f"input.sftp = {{ password = '{password}', fingerprint = '{key.get_fingerprint()}' }}"
        )
        address = f"sftp://me@127.0.0.1:{server.get_port()}/a.csv"
        process = await asyncio.create_subprocess_exec(
            COMMAND, "convert", address, "--profile=job.toml", stdout=asyncio.subprocess.PIPE
        )
        return (await process.communicate())[0]


@pytest.mark.parametrize("method", ["password", "keyboard-interactive"])
def test_only_the_right_password_gets_in(tmp_path, method):
    (tmp_path / "a.csv").write_text("n,x\n1,a\n")
    assert asyncio.run(convert(tmp_path, method, "a secret")) == b'{"n":"1","x":"a"}\n'
    assert asyncio.run(convert(tmp_path, method, "another")) == b""
