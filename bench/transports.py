"""Moves one large file each way over SFTP, S3 and AS2, beside `sftp` and `rclone`.

It starts its own servers on 127.0.0.1, and needs `sshd`, and `minio` and `rclone` on the PATH.
"""

import getpass
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

Command = Sequence[str | Path]
# A long cell makes the rows cheap to read, so that the transfer is what is measured.
ROW_BYTES = 1000


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextmanager
def serving(command: Command, port: int, folder: Path) -> Iterator[subprocess.Popen[bytes]]:
    server = subprocess.Popen(
        command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    try:
        while server.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.05)
        yield server
    finally:
        server.kill()
        server.wait()


def measure(command: Command, folder: Path) -> tuple[float, int]:
    """Seconds and resident MiB."""
    os.sync()
    timed: Command = ["time", "--format=%e %M", *command]
    ran = subprocess.run(
        timed, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True
    )
    seconds, kib = ran.stderr.splitlines()[-1].split()
    return float(seconds), round(int(kib) / 1024)


def write_input(path: Path, megabytes: int) -> None:
    with open(path, "w") as out:
        out.write("n,text\n")
        out.writelines(
            f"{number:08},{os.urandom(ROW_BYTES // 2 - 5).hex()}\n"
            for number in range(megabytes * 10**6 // ROW_BYTES)
        )


def start_sshd(stack: ExitStack, folder: Path) -> tuple[str, str, list[str]]:
    """The address of the folder, our settings, and the peer's command."""
    port = free_port()
    for name in ("host", "user"):
        subprocess.run(["ssh-keygen", "-qted25519", "-N", "", "-f", folder / name], check=True)
    (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    options = [
        f"ListenAddress=127.0.0.1:{port}",
        f"HostKey={folder}/host",
        f"AuthorizedKeysFile={folder}/user.pub",
        "Subsystem=sftp internal-sftp",
        "PidFile=none",
        "StrictModes=no",
    ]
    sshd = shutil.which("sshd") or "/usr/sbin/sshd"
    command = [sshd, "-D", "-f/dev/null", *(f"-o{option}" for option in options)]
    stack.enter_context(serving(command, port, folder))
    account = f"{getpass.getuser()}@127.0.0.1"
    peer = ["sftp", "-iuser", "-oUserKnownHostsFile=known", f"-P{port}", "-bbatch", account]
    return (
        f"sftp://{account}:{port}{folder}",
        "sftp = { key = 'user', known_hosts = 'known' }",
        peer,
    )


def start_minio(stack: ExitStack, folder: Path) -> tuple[str, str, list[str]]:
    port = free_port()
    variables = ["MINIO_ROOT_USER=bench", "MINIO_ROOT_PASSWORD=bench-secret", "MINIO_UPDATE=off"]
    command = ["env", *variables, "minio", "server", "minio", f"--address=127.0.0.1:{port}"]
    stack.enter_context(serving([*command, "--certs-dir=certificates"], port, folder))
    endpoint = f"http://127.0.0.1:{port}"
    keys = ["--s3-access-key-id=bench", "--s3-secret-access-key=bench-secret"]
    peer = ["env", "-uAWS_CA_BUNDLE", "rclone", "--config=", "--s3-provider=Minio", *keys]
    peer.append(f"--s3-endpoint={endpoint}")
    subprocess.run([*peer, "--log-level=ERROR", "mkdir", ":s3:bench"], check=True)
    settings = f"endpoint = '{endpoint}', access_key = 'bench', secret_key = 'bench-secret'"
    return "s3://bench", f"s3 = {{ {settings} }}", peer


def remote_rows(
    binary: Path, folder: Path, kind: str, megabytes: int, runs: int
) -> Iterator[Sequence[object]]:
    with ExitStack() as stack:
        base, settings, peer = (start_sshd if kind == "SFTP" else start_minio)(stack, folder)
        remote = f"{base}/out/a.jsonl"
        (folder / "up.toml").write_text(
            f"state = 'state'\n[input]\n{settings}\n"
            f"[[output]]\nfile = '{remote}'\nif_exists = 'replace'\n{settings}"
        )
        (folder / "down.toml").write_text(
            f"state = 'state'\n[input]\ninbox = '{base}/in'\nsettle = '0s'\n"
            f"after_reading = 'leave'\n{settings}\n[[output]]\nfile = 'b.jsonl'"
        )
        copy = ["copyto", "--ignore-times"]
        ways: list[tuple[str, str, list[str], Command, Command]] = [
            (
                "up",
                f"put a.csv {folder}/in/a.csv",
                [*copy, "a.csv", ":s3:bench/in/a.csv"],
                ["convert", "a.csv", "--profile=up.toml", "-o", remote],
                ["run", "up.toml", "a.csv"],
            ),
            (
                "down",
                f"get {folder}/in/a.csv b.csv",
                [*copy, ":s3:bench/in/a.csv", "b.csv"],
                ["convert", f"{base}/in/a.csv", "--profile=up.toml", "-ob.jsonl"],
                ["run", "down.toml", "--once"],
            ),
        ]
        for way, batch, copy_arguments, convert, job in ways:
            (folder / "batch").write_text(batch)
            theirs = peer if kind == "SFTP" else [*peer, *copy_arguments]
            commands: list[Command] = [theirs, [binary, *convert], [binary, *job]]
            results: list[list[tuple[float, int]]] = [[] for _ in commands]
            for _ in range(runs):
                for command, own in zip(commands, results):
                    shutil.rmtree(folder / "state", ignore_errors=True)
                    for name in ("b.csv", "b.jsonl"):
                        (folder / name).unlink(missing_ok=True)
                    own.append(measure(command, folder))
            (peer_time, _), *ours = map(min, results)
            cells = [cell for seconds, mib in ours for cell in (f"{peer_time / seconds:.2f}", mib)]
            yield f"{kind}, {way}", round(megabytes / peer_time), *cells
    rows = subprocess.check_output(["wc", "-l", "b.jsonl"], cwd=folder).split()[0]
    assert int(rows) == megabytes * 10**6 // ROW_BYTES
    for name in ("state", "in", "out", "minio"):
        shutil.rmtree(folder / name, ignore_errors=True)
    (folder / "b.jsonl").unlink()


def as2_rows(binary: Path, folder: Path) -> Iterator[Sequence[object]]:
    port = free_port()
    rests = {
        "a": "[[output]]\nas2 = { connection = 'other', name = 'a.csv' }",
        "b": f"[input]\nlisten = {port}\n[[output]]\nfile = 'b.csv'",
    }
    for own, other in ("ab", "ba"):
        subprocess.run([binary, "keygen", own], cwd=folder, stdout=subprocess.DEVNULL, check=True)
        (folder / f"{own}.toml").write_text(
            f"as2 = {{ id = '{own}', certificate = '{own}.crt', key = '{own}.key' }}\n"
            f"[connection.other.as2]\nid = '{other}'\ncertificate = '{other}.crt'\n"
            f"url = 'http://127.0.0.1:{port}/'\n{rests[own]}"
        )
    with serving([binary, "run", "b.toml"], port, folder) as receiver:
        _, sender_mib = measure([binary, "run", "a.toml", "a.csv"], folder)
        while receiver.poll() is None and not (folder / "b.csv").exists():
            time.sleep(0.1)
        status = Path(f"/proc/{receiver.pid}/status").read_text()
    subprocess.run(["cmp", "a.csv", "b.csv"], cwd=folder, check=True)
    yield "AS2, sent", "", "", "", "", sender_mib
    yield "AS2, received", "", "", "", "", round(int(status.split("VmHWM:")[1].split()[0]) / 1024)


def table(binary: Path, work: Path, megabytes: int, runs: int) -> Iterator[Sequence[object]]:
    yield "Way", "The peer's MB/s", "`convert`", "Its MiB", "A job", "Its MiB"
    folder = work / "transports"
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "in").mkdir(parents=True)
    write_input(folder / "a.csv", megabytes)
    for kind in ("SFTP", "S3"):
        yield from remote_rows(binary, folder, kind, megabytes, runs)
    yield from as2_rows(binary, folder)
    shutil.rmtree(folder)
