"""A connection to a broker, with the credentials that the environment gives."""

import os
import socket
import ssl
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from ....extras import need
from .address import Address

if TYPE_CHECKING:
    from paho.mqtt.client import Client, ConnectFlags
    from paho.mqtt.reasoncodes import ReasonCode

FEED_VARIABLES = "QTWIN_MQTT"
PUBLISHING_VARIABLES = "QTWIN_PUBLISH"
ANSWER_SECONDS = 30.0
"""How long a broker may take to answer."""

_KEEPALIVE_SECONDS = 30
_LOOP_SECONDS = 0.05


def _tls_context(variables: str) -> ssl.SSLContext:
    authority, certificate, key = (
        os.environ.get(f"{variables}_{name}") or None for name in ("CA", "CERT", "KEY")
    )
    try:
        context = ssl.create_default_context(cafile=authority)
        if certificate:
            context.load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise ValueError(
            f"Expected {variables}_CA, _CERT and _KEY to name unencrypted PEM files: {error}"
        ) from None
    return context


class Connection:
    """An MQTT 3.1.1 client, which every broker and cloud platform accepts.

    Args:
        address: The broker's.
        client_id: By this the broker knows us again.
        variables: The start of the names of the environment variables with the credentials.
        is_persistent: Whether the broker is to keep our messages while we are away.

    Attributes:
        client: paho's. It acknowledges no message by itself.
        count: How often the broker has accepted us.
        had_session: Whether it still knew us the last time.
        failure: Why the last attempt failed.
        is_refused: Whether that will not mend without a change of the settings.
    """

    def __init__(
        self, address: Address, client_id: str, variables: str, *, is_persistent: bool
    ) -> None:
        paho = need("paho.mqtt.client", "mqtt")
        self._address = address
        self._variables = variables
        self.client: Client = paho.Client(
            paho.CallbackAPIVersion.VERSION2,
            client_id=client_id,
            clean_session=not is_persistent,
            manual_ack=True,
        )
        if user := os.environ.get(f"{variables}_USERNAME"):
            self.client.username_pw_set(user, os.environ.get(f"{variables}_PASSWORD"))
        if address.scheme == "mqtts":
            self.client.tls_set_context(_tls_context(variables))
        self.client.on_connect = self._on_connect
        self.client.on_socket_open = self._on_socket_open
        self.on_accepted: Callable[[], None] = lambda: None
        self.count = 0
        self.had_session = False
        self.failure = ""
        self.is_refused = False

    @property
    def problem(self) -> str:
        """A sentence on why there is no connection, or ""."""
        if self.client.is_connected():
            return ""
        return f"No connection to {self._address.broker}: {self.failure or 'it was closed'}."

    def attempt(self) -> bool:
        """Try once to connect, and return whether the broker accepted us."""
        self.is_refused = False
        count = self.count
        try:
            self.client.connect(self._address.host, self._address.port, _KEEPALIVE_SECONDS)
        except ssl.SSLCertVerificationError as error:
            self.is_refused = True
            self.failure = (
                f"its certificate is not trusted ({error.verify_message}); {self._variables}_CA "
                "names the file of a private authority"
            )
            return False
        except OSError as error:
            self.failure = error.strerror or str(error)
            return False
        self.failure = "it does not answer as an MQTT broker; check the port, and mqtt or mqtts"
        return self.run_until(lambda: self.count > count)

    def run_until(self, is_done: Callable[[], bool]) -> bool:
        """Exchange packets until a condition holds; return False if the connection fails first."""
        deadline = time.monotonic() + ANSWER_SECONDS
        while not is_done():
            if self.client.loop(_LOOP_SECONDS) or time.monotonic() > deadline:
                return is_done()
        return True

    def _on_connect(
        self, _: "Client", __: None, flags: "ConnectFlags", reason: "ReasonCode", ___: object
    ) -> None:
        if reason.is_failure:
            self.is_refused = reason != "Server unavailable"
            self.failure = (
                f"it answered {str(reason)!r}; check {self._variables}_USERNAME and _PASSWORD"
            )
            return
        self.failure = ""
        self.had_session = flags.session_present
        self.count += 1
        self.on_accepted()

    @staticmethod
    def _on_socket_open(_: "Client", __: None, opened: object) -> None:
        # The broker sends no more until it has our acknowledgements, so they must not wait.
        if isinstance(opened, socket.socket):
            opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
