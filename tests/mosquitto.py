"""A Mosquitto broker of our own on loopback, and a client that stands in for the sensors."""

import getpass
import shutil
import socket
import subprocess
import time

import paho.mqtt.client as paho

PROGRAM = shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")
# The settings that the manual asks for.
DURABLE = """
persistence true
autosave_on_changes true
autosave_interval 1
max_queued_messages 1000000
max_inflight_messages 1000
set_tcp_nodelay true
"""


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
    return result


class Broker:
    def __init__(self, folder, settings=DURABLE + "allow_anonymous true"):
        self.folder, self.settings = folder, settings
        self.port = self.process = None
        folder.mkdir(exist_ok=True)

    def __enter__(self):
        # Another program may take the port between our look and Mosquitto's.
        for _ in range(5):
            with socket.create_server(("127.0.0.1", 0)) as probe:
                self.port = probe.getsockname()[1]
            if self._started():
                return self
        raise AssertionError(self.log())

    def __exit__(self, *_):
        self.kill()

    def address(self, topic, scheme="mqtt"):
        return f"{scheme}://127.0.0.1:{self.port}/{topic}"

    def log(self):
        return (self.folder / "log").read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def start(self):
        wait_for(self._started)

    def _started(self):
        # Started by root, it would change to a user who cannot reach the test's folder.
        (self.folder / "conf").write_text(
            f"user {getpass.getuser()}\nlistener {self.port} 127.0.0.1\n"
            f"persistence_location {self.folder}/\n{self.settings}\n"
        )
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen([PROGRAM, "-c", self.folder / "conf"], stderr=log)
        wait_for(lambda: " running" in self.log() or self.process.poll() is not None)
        return self.process.poll() is None


class Device:
    """Publishes with QoS 1, and collects the messages of the topics that it subscribes to."""

    def __init__(self, broker, topic=None, *, login=None, authority=None):
        self.messages, subscribed = [], []
        self.client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        self.client.on_message = lambda _, __, message: self.messages.append(message)
        self.client.on_subscribe = lambda *_: subscribed.append(True)
        if login:
            self.client.username_pw_set(*login)
        if authority:
            self.client.tls_set(str(authority))
        self.client.connect("127.0.0.1", broker.port)
        self.client.loop_start()
        self.client.subscribe(topic or "nothing", qos=1)
        wait_for(lambda: subscribed)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.disconnect()
        self.client.loop_stop()

    def send(self, topic, payloads, **options):
        """Return once the broker has accepted the payloads and has had its turn to save them."""
        sent = [self.client.publish(topic, payload, qos=1, **options) for payload in payloads]
        wait_for(lambda: all(each.is_published() for each in sent))
        wait_for(self.client.publish("nowhere", "", qos=1).is_published)

    def payloads(self, topic):
        return [message.payload for message in self.messages if message.topic == topic]
