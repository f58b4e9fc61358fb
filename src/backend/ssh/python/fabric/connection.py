"""Fabric 2's `Connection`. ctl holds the real one."""

from __future__ import annotations

import contextlib
import os
import posixpath
import re
import secrets
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from cloudify import _client, ctx
from cloudify.exceptions import NonRecoverableError
from cloudify.state import ctx_parameters


class Result:
    def __init__(self, command: str, exited: int, stdout: str, stderr: str) -> None:
        self.command, self.stdout, self.stderr = command, stdout, stderr
        self.exited = self.return_code = exited
        self.ok = self.succeeded = exited == 0
        self.failed = not self.ok

    def __bool__(self) -> bool:
        return self.ok


class UnexpectedExit(Exception):
    def __init__(self, result: Result, message: str) -> None:
        super().__init__(message)
        self.result = result


def path_word(path: str) -> str:
    """A path as one shell word, with a leading `~` left for the shell."""
    return re.sub(r"^'~(/|(?='$))", r"~/'", shlex.quote(path))


class Connection:
    def __init__(self, host: str | None = None, user: str | None = None, port: int | None = None, **more: Any) -> None:
        """Without a host, it is the one of `fabric_env`."""
        own = dict(more, host=host, user=user, port=port, config=None)
        self.settings: dict[str, Any] = own if host else dict(ctx_parameters.get("fabric_env") or {})
        self.cwd = ""
        self.prefixes: list[str] = []

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *_details: object) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        if name in ("open", "close"):
            return lambda: None
        if name == "host":
            return self.settings.get("host") or self.settings.get("host_string") or ctx.instance.host_ip
        if name in ("user", "port", "connect_kwargs"):
            return self.settings.get(name) or {"port": 22}.get(name)
        raise AttributeError(f"ctl's `Connection` has no `{name}`")

    def _ask(self, action: str, **fields: Any) -> Any:
        return _client.call("extension", request={"settings": self.settings, "action": action, **fields})

    @contextlib.contextmanager
    def cd(self, path: str) -> Iterator[None]:
        before, self.cwd = self.cwd, self._remote(path)
        try:
            yield
        finally:
            self.cwd = before

    @contextlib.contextmanager
    def prefix(self, command: str) -> Iterator[None]:
        self.prefixes.append(command)
        try:
            yield
        finally:
            self.prefixes.pop()

    def _remote(self, path: str) -> str:
        return path if path.startswith("~") else posixpath.join(self.cwd, path)

    def run(self, command: str, **options: Any) -> Result:
        return self._run(command, False, options)

    def sudo(self, command: str, **options: Any) -> Result:
        if options.get("password"):
            self.settings["sudo_password"] = options["password"]
        return self._run(command, True, options)

    def _run(self, command: str, sudo: bool, options: dict[str, Any]) -> Result:
        line = " && ".join([f"cd {path_word(self.cwd)}"] * bool(self.cwd) + self.prefixes + [command])
        if sudo and options.get("user"):
            # ctl becomes root, and root the user.
            kept = "".join(f" --preserve-env={shlex.quote(name)}" for name in options.get("env") or {})
            line = f'sudo -H -u {shlex.quote(str(options["user"]))}{kept} "$SHELL" -c {shlex.quote(line)}'
        hide = options.get("hide")
        reply = self._ask(
            "run",
            command=line,
            name=command,
            variables=options.get("env") or {},
            sudo=sudo,
            pty=options.get("pty"),
            hides_stdout=hide in (True, "both", "out", "stdout"),
            hides_stderr=hide in (True, "both", "err", "stderr"),
        )
        result = Result(command, reply["status"], reply["stdout"], reply["stderr"])
        if result.ok or options.get("warn") or reply["is_tolerated"]:
            return result
        if reply["is_final"]:
            raise NonRecoverableError(reply["explanation"])
        raise UnexpectedExit(result, reply["explanation"])

    def local(self, command: str, **options: Any) -> Result:
        ran = subprocess.run(command, shell=True, capture_output=True, text=True, check=False)
        if not options.get("hide"):
            print(ran.stdout + ran.stderr, end="")
        result = Result(command, ran.returncode, ran.stdout, ran.stderr)
        if result.failed and not options.get("warn"):
            raise UnexpectedExit(result, f"`{command}` exited with status {ran.returncode}")
        return result

    def _copy(self, action: str, local: str, remote: str) -> Any:
        """Tasks expect SFTP's errors."""
        try:
            return self._ask(action, local=os.path.abspath(local), remote=remote)
        except NonRecoverableError as error:
            raise OSError(str(error)) from None

    def put(self, local: Any, remote: str | None = None, use_sudo: bool = False, **_options: Any) -> SimpleNamespace:
        """`local` is a path or an open file."""
        if hasattr(local, "read"):
            if local.seekable():
                local.seek(0)
            contents = local.read()
            with tempfile.TemporaryDirectory() as folder, open(os.path.join(folder, "file"), "wb") as copy:
                copy.write(contents.encode() if isinstance(contents, str) else contents)
                copy.flush()
                return self.put(copy.name, remote, use_sudo)
        local, remote = os.path.expanduser(local), self._remote(remote or ".")
        if not use_sudo:
            return SimpleNamespace(local=local, remote=self._copy("put", local, remote))
        staged = self._copy("put", local, f".ctl-{secrets.token_hex(8)}")
        if self.sudo(f"test -d {path_word(remote)}", warn=True):
            remote = posixpath.join(remote, os.path.basename(local))
        # Root starts in another folder.
        remote = remote if remote.startswith("~") else posixpath.join(posixpath.dirname(staged), remote)
        self.sudo(f"mv {shlex.quote(staged)} {path_word(remote)} || ! rm {shlex.quote(staged)}")
        return SimpleNamespace(local=local, remote=remote)

    def get(self, remote: str, local: Any = None, **_options: Any) -> SimpleNamespace:
        """`local` is a path or an open file."""
        if hasattr(local, "write"):
            with tempfile.TemporaryDirectory() as folder, open(self.get(remote, folder).local, "rb") as copy:
                local.write(copy.read())
            return SimpleNamespace(local=local, remote=remote)
        local = os.path.expanduser(local or ".")
        if os.path.isdir(local) or local.endswith("/"):
            local = os.path.join(local, posixpath.basename(remote))
        os.makedirs(os.path.dirname(os.path.abspath(local)), exist_ok=True)
        self._copy("get", local, self._remote(remote))
        return SimpleNamespace(local=os.path.abspath(local), remote=remote)
