"""Drives Firefox by Marionette, its own protocol: Playwright needs a patched build."""

import json
import socket
from contextlib import contextmanager
from subprocess import DEVNULL, Popen

from recipe_support import wait_until

KEYS = {"Control": "\ue009", "Enter": "\ue006", "Delete": "\ue017", "ArrowDown": "\ue015"}


class Firefox:
    def __init__(self, stream):
        self._stream = stream
        self._read_message()
        self._send_command("NewSession")

    def open_url(self, url):
        self._send_command("Navigate", url=url)

    def execute_script(self, script):
        return self._send_command("ExecuteScript", script=script, args=[])["value"]

    def press_keys(self, *chords):
        """Such as "a" and "Control+s"."""
        actions = []
        for chord in chords:
            keys = [KEYS.get(key, key) for key in chord.split("+")]
            actions += [{"type": "keyDown", "value": key} for key in keys]
            actions += [{"type": "keyUp", "value": key} for key in reversed(keys)]
        self._send_command(
            "PerformActions", actions=[{"type": "key", "id": "keys", "actions": actions}]
        )

    def _send_command(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._read_message()
        assert not error, error
        return result

    def _read_message(self):
        length = b""
        while (byte := self._stream.read(1)).isdigit():
            length += byte
        return json.loads(self._stream.read(int(length)))


@contextmanager
def launch_firefox(program, profile, downloads):
    preferences = {
        "marionette.port": 0,
        "browser.download.folderList": 2,
        "browser.download.dir": str(downloads),
        "browser.download.alwaysOpenPanel": False,
    }
    profile.mkdir()
    lines = (f"user_pref({json.dumps(k)}, {json.dumps(v)});\n" for k, v in preferences.items())
    (profile / "user.js").write_text("".join(lines))
    options = ["--headless", "--marionette", "--offline", "--no-remote", "--profile", profile]
    with Popen([program, *options], stdout=DEVNULL, stderr=DEVNULL) as process:
        try:
            port = profile / "MarionetteActivePort"
            wait_until(lambda: port.exists() and port.read_text())
            with socket.create_connection(("127.0.0.1", int(port.read_text())), 120) as connection:
                yield Firefox(connection.makefile("rwb"))
        finally:
            process.terminate()
