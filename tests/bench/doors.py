"""Small clients of the language server and the debug adapter, which time each request."""

import json
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from session import BenchError, Session

Message = dict[str, Any]


class Door:
    """`dlight lsp` or `dlight dap`, in the session's folder."""

    def __init__(self, session: Session, command: str) -> None:
        self.started = time.perf_counter()
        self.count = 0
        self.process = subprocess.Popen(
            [session.dlight, command],
            cwd=session.work,
            env=session.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self.process.kill()
        self.process.wait()

    def send(self, message: Message) -> None:
        assert self.process.stdin
        body = json.dumps(message).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def receive(self, is_wanted: Callable[[Message], bool]) -> Message:
        assert self.process.stdout
        while header := self.process.stdout.readline():
            self.process.stdout.readline()
            message: Message = json.loads(self.process.stdout.read(int(header.split(b":")[1])))
            if is_wanted(message):
                return message
        raise BenchError("dlight closed its output")

    def elapsed(self) -> float:
        """Milliseconds since its start."""
        return 1e3 * (time.perf_counter() - self.started)

    def megabytes(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024


class Editor(Door):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "lsp")
        self.ask("initialize", {"rootUri": session.work.as_uri(), "capabilities": {}})
        self.tell("initialized", {})

    def tell(self, method: str, params: Message) -> None:
        self.send({"jsonrpc": "2.0", "method": method, "params": params})

    def ask(self, method: str, params: Message) -> Any:
        self.count += 1
        self.send({"jsonrpc": "2.0", "id": self.count, "method": method, "params": params})
        answer = self.receive(lambda message: message.get("id") == self.count and "method" not in message)
        if "error" in answer:
            raise BenchError(f"{method}: {answer['error']}")
        return answer["result"]


class Debugger(Door):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "dap")
        self.ask("initialize", {"adapterID": "dlight"})

    def ask(self, command: str, arguments: Message) -> Any:
        self.count += 1
        self.send({"seq": self.count, "type": "request", "command": command, "arguments": arguments})
        answer = self.receive(lambda message: message.get("request_seq") == self.count)
        if not answer["success"]:
            raise BenchError(f"{command}: {answer['message']}")
        return answer.get("body")

    def move(self, command: str, arguments: Message) -> int:
        """Returns the thread that it stops in."""
        self.count += 1
        self.send({"seq": self.count, "type": "request", "command": command, "arguments": arguments})
        return int(self.receive(lambda message: message.get("event") == "stopped")["body"]["threadId"])


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return 1e3 * (time.perf_counter() - start)
