"""Run git over the network: with no prompts, with a timeout, and only to hosts that the guard allows."""

import os
import re
import signal
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from urllib.parse import unquote

from patchhub.errors import InputError, StoppedError, UnreachableError
from patchhub.upstream.git.process import GitError, environment, executable, require_git
from patchhub.upstream.git.repo import Repo
from patchhub.upstream.http import guard
from patchhub.upstream.locations import local_path, redact

_NETWORK = {
    "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file",
    "GIT_HTTP_LOW_SPEED_LIMIT": "1",
    "GIT_HTTP_LOW_SPEED_TIME": "60",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
}
# Ignore the server user's URL rewrites and credentials. curl looks for .netrc in HOME.
_ANONYMOUS = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_COUNT": "0",
    "GIT_CONFIG_PARAMETERS": "",
    "GIT_ASKPASS": "",
    "HOME": os.devnull,
    "NETRC": os.devnull,
}
_LOGIN = re.compile(r"(https?://)([^/:]*)(?::([^/]*))?@([^/@]+)(.*)", re.IGNORECASE)
_HELPER = """!f() { test "$1" != get || printf 'password=%s\\n' "$PATCHHUB_GIT_PASSWORD"; }; f"""
# Ends git and its helpers when standard input closes, as it does when patchhub is killed.
_KILL_WITH_PARENT = """
exec 3<&0
{ read -r _ <&3; kill -s KILL 0; } >/dev/null 2>&1 &
"$@" </dev/null 3<&-
status=$?
{ kill $!; wait; } 2>/dev/null
exit $status
"""
_REFS = "/info/refs?service=git-upload-pack"
_REDIRECT = re.compile(r"returned error: 30[12378]")
_TRANSIENT = re.compile(r"(?:returned error:|HTTP) 50[024]|reset by peer|early EOF|Empty reply")
_BUSY = re.compile(r"(?:returned error:|HTTP) (?:429|503)")
BUSY_PAUSES = (2, 8, 30)
"""In seconds. git does not pass Retry-After on."""
_NO_LOGIN = re.compile(r"could not read (?:Username|Password)|Authentication failed|Permission denied \(")
_NOISE = ("warning:", "hint:", "From ", "remote:")

Watch = Callable[[], None]


class Remote:
    def __init__(self, location: str, stopping: threading.Event, *, guarded: bool) -> None:
        self._location = self._url = location
        self._stopping, self._guarded = stopping, guarded
        self._pauses = iter(BUSY_PAUSES)  # shared by all commands, or each release would wait again

    def run(
        self, before: Sequence[str], after: Sequence[str] = (), *, seconds: int, watch: Watch | None = None
    ) -> bytes:
        """Run `git BEFORE -- URL AFTER`. Follows one redirect if guarded, and retries a busy server.

        For a download, `watch` is called every second, and may raise to abort it.
        """
        require_git()
        may_follow, may_retry = self._guarded, True
        while True:
            url, env = self._access()
            try:
                return self._run([*before, "--", url, *after], env, seconds, watch)
            except GitError as error:
                if may_follow and _REDIRECT.search(error.message):
                    self._url, may_follow = self._follow_redirect(), False
                elif may_retry and _TRANSIENT.search(error.message) and not self._stopping.wait(1):
                    may_retry = False
                elif _BUSY.search(error.message) and (pause := next(self._pauses, None)) is not None:
                    if self._stopping.wait(pause):
                        raise StoppedError from None
                else:
                    raise

    def unreachable(self, error: GitError) -> UnreachableError:
        if _NO_LOGIN.search(error.message):
            hint = "Check the address. A private upstream needs credentials: see docs/upstreams.md."
            return self._failure("it wants a login, and none was accepted", hint)
        stderr = next((line for line in error.stderr if not line.lower().startswith(_NOISE)), error.message)
        cause = re.sub(r"^(?:fatal: |error: )?(?:unable to access '.*?': )?", "", stderr)
        return self._failure(cause, "Check the address and the network, or name a local clone.")

    def _failure(self, cause: str, hint: str) -> UnreachableError:
        return UnreachableError(redact(f"Cannot reach {self._location}: {cause.rstrip('.')}."), hint=hint)

    def _follow_redirect(self) -> str:
        """Follow the redirect ourselves, through the guard. git would follow it to any host."""
        from patchhub.upstream.http import requests  # noqa: PLC0415 - slow to import

        with requests.get(self._url.rstrip("/") + _REFS, {}, seconds=10, guarded=True) as (end, _):
            if not end.endswith(_REFS):
                raise self._failure(f"it redirects to {end}, which is not a repository", "Check the address.")
        return end.removesuffix(_REFS)

    def _access(self) -> tuple[str, dict[str, str]]:
        """The URL and environment for git. A login goes into the environment, as arguments are public."""
        url, env, config = self._url, environment(_NETWORK), list[tuple[str, str]]()
        if self._guarded:
            url = _confine(url, env, config)
        if login := _LOGIN.fullmatch(url):
            scheme, user, password, host, rest = login.groups("")
            user, password = unquote(user), unquote(password)
            if not (user + password).isprintable():
                raise InputError(f"The login for {redact(url)} has a control character.", hint="Remove it.")
            url, env["PATCHHUB_GIT_PASSWORD"] = scheme + host + rest, password
            config += [("credential.helper", "")] if password else []  # or another helper would store it
            config += [
                (f"credential.{scheme}{host}.{key}", it)
                for key, it in (("username", user), ("helper", _HELPER))
            ]
        count = int(env.get("GIT_CONFIG_COUNT") or 0)
        for number, (key, value) in enumerate(config, count):
            env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return url, env | {"GIT_CONFIG_COUNT": str(count + len(config))}

    def _run(self, args: Sequence[str], env: Mapping[str, str], seconds: int, watch: Watch | None) -> bytes:
        theirs, ours = os.pipe()
        # In a new session ssh cannot prompt, and a timeout kills the transport helper too.
        with (
            open(theirs, "rb") as parent_pipe,  # noqa: PTH123
            open(ours, "wb"),  # noqa: PTH123
            subprocess.Popen(
                [*(["/bin/sh", "-c", _KILL_WITH_PARENT, "sh"] if watch else []), executable(), *args],
                cwd="/",
                env=env,
                stdin=parent_pipe,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            ) as process,
        ):
            try:
                out, err = self._wait(process, seconds, watch)
            finally:
                if process.returncode is None:
                    os.killpg(process.pid, signal.SIGKILL)
        if process.returncode:
            raise GitError.of(process.returncode, redact(err.decode(errors="replace")))
        return out

    def _wait(
        self, process: "subprocess.Popen[bytes]", seconds: int, watch: Watch | None
    ) -> tuple[bytes, bytes]:
        for _ in range(seconds):
            with suppress(subprocess.TimeoutExpired):
                return process.communicate(timeout=1)
            if self._stopping.is_set():
                raise StoppedError
            if watch:
                watch()
        raise self._failure(
            f"no answer in {seconds} seconds",
            "Check the address and the network. PATCHHUB_UPSTREAM_TIMEOUT gives a slow upstream more time.",
        )


def _confine(url: str, env: dict[str, str], config: list[tuple[str, str]]) -> str:
    """Restrict git to the addresses that the guard has checked, and return the URL to give it."""
    if path := local_path(url):
        env["GIT_ALLOW_PROTOCOL"] = "file"
        return str(Repo(guard.allowed_path(path)).git_dir)  # git would try PATH.git too
    place, pinned = guard.target(url), guard.addresses(url)
    config.append(("http.followRedirects", "false"))
    if not guard.is_allowed(place):
        env |= _ANONYMOUS | {"GIT_ALLOW_PROTOCOL": place.scheme}
    written = [f"[{address}]" if ":" in address else address for address in pinned]
    if written and place.scheme == "git":
        env["GIT_OVERRIDE_VIRTUAL_HOST"] = url.split("/")[2]
        return f"git://{min(written)}:{place.port}/{url.split('/', 3)[3]}"
    if written:
        names = {place.host, place.host.rstrip(".")}
        config += [("http.curloptResolve", f"{name}:{place.port}:{','.join(written)}") for name in names]
        config.append(("http.proxy", ""))
    return url
