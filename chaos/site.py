"""A site and its replicas, driven as an operator and an agent would."""

import http.client
import json
import os
import shutil
import subprocess
from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .servers import PATIENCE, Server, free_port

WHO = ("--principal", "alice", "--agent", "chaos")


@dataclass(frozen=True)
class Reply:
    tool: str
    account: int
    tag: str
    # None if no result came back.
    outcome: str | None = None
    rule: str | None = None
    approval: str | None = None


def connect(replica: Server) -> closing[http.client.HTTPConnection]:
    return closing(http.client.HTTPConnection("127.0.0.1", replica.port, timeout=PATIENCE))


class Site:
    def __init__(self, program: str, folder: Path, env: Mapping[str, str]) -> None:
        for name in ("perpro.toml", "policy.cedar"):
            shutil.copy(Path(__file__).with_name(name), folder)
        self.command = [program, "--config", str(folder / "perpro.toml"), "--json"]
        self.folder, self.env = folder, {**os.environ, **env}
        self.token = self.run("token", *WHO)[0]["token"]
        self.replicas: list[Server] = []
        self.replies: list[Reply] = []

    def run(self, *words: str) -> list[Any]:
        command = [*self.command, *words]
        done = subprocess.run(command, env=self.env, check=True, capture_output=True, text=True, timeout=PATIENCE * 3)
        return [json.loads(line) for line in done.stdout.splitlines()]

    def add_replica(self, stack: ExitStack, env: Mapping[str, str]) -> None:
        port, log = free_port(), self.folder / f"replica-{len(self.replicas)}.log"
        command = [*self.command, "serve", "--listen", f"127.0.0.1:{port}"]
        self.replicas.append(Server(stack, log, port, command, {**self.env, **env}))

    def call(self, replica: Server, tool: str, account: int, tag: str) -> Reply:
        params = {"name": tool, "arguments": {"id": account, "tag": tag}}
        result = self.post(replica, {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).get("result")
        decision: dict[str, str] = {}
        if result is not None:
            decision = result["_meta"]["perpro/decision"] if result.get("isError") else {"outcome": "allow"}
        reply = Reply(tool, account, tag, decision.get("outcome"), decision.get("rule"), decision.get("approval"))
        self.replies.append(reply)
        return reply

    def is_ready(self, replica: Server) -> bool:
        with connect(replica) as connection:
            try:
                connection.request("GET", "/readyz")
                return connection.getresponse().status == http.HTTPStatus.OK
            except (OSError, http.client.HTTPException):
                return False

    def post(self, replica: Server, message: object) -> dict[str, Any]:
        headers = {
            "Authorization": f"Bearer {self.token}",
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
        }
        with connect(replica) as connection:
            try:
                connection.request("POST", "/mcp", json.dumps(message), headers)
                return dict(json.load(connection.getresponse()))
            except (OSError, http.client.HTTPException):
                return {}
