"""A broker's address. It never holds credentials, so it may be printed and saved."""

import re
from dataclasses import dataclass
from typing import Self
from urllib.parse import unquote, urlsplit

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_ADDRESS = re.compile(r"(?P<scheme>\w{2,})://(?P<broker>[^/]*)/?(?P<topic>.*)", re.DOTALL)
_SCHEME = re.compile(r"\s*mqtts?(:|//)", re.IGNORECASE)
_LONGEST_STEM = 100


def is_address(source: object) -> bool:
    """Return whether a source of readings is an address, and not the path of a file."""
    # A mistyped one may hold a password, which must not be printed as the name of a missing log.
    return isinstance(source, str) and bool(_ADDRESS.fullmatch(source) or _SCHEME.match(source))


def _is_topic_filter(topic: str) -> bool:
    *upper, last = topic.split("/")
    plain = [level for level in upper if level != "+"] + [last] * (last not in ("+", "#"))
    return bool(topic) and not re.search("[+#\0]", "".join(plain))


@dataclass(frozen=True)
class Address:
    """Where to subscribe or to publish.

    Attributes:
        scheme: ``mqtt``, or ``mqtts`` for TLS.
        host: The broker's name or IP address.
        port: Its port.
        topic: A topic, which may hold the wildcards ``+`` and ``#``.
    """

    scheme: str
    host: str
    port: int
    topic: str

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read ``mqtt[s]://HOST[:PORT]/TOPIC``.

        Raises:
            ValueError: If it is anything else. The message does not repeat it, as it may hold a
                password.
        """
        if "@" in text:
            raise ValueError(
                "An address must not hold credentials, which others could see. Set "
                "QTWIN_MQTT_USERNAME and QTWIN_MQTT_PASSWORD. Write an @ in a topic as %40."
            )
        if "?" in text:
            raise ValueError("An address takes no options. Write a ? in a topic as %3F.")
        expected = "Expected an address such as mqtts://HOST:8883/bridge/readings"
        found = _ADDRESS.fullmatch(text)
        if not found or (scheme := found["scheme"].lower()) not in _PORTS:
            raise ValueError(f"{expected}, which starts with mqtt:// or mqtts://.")
        try:
            broker = urlsplit(f"//{found['broker']}")
            port = broker.port or _PORTS[scheme]
        except ValueError:
            raise ValueError(f"{expected}, with a port up to 65535.") from None
        topic = unquote(found["topic"])
        if not broker.hostname or not _is_topic_filter(topic):
            raise ValueError(f"{expected}, with a host and a topic; + and # are whole levels.")
        return cls(scheme=scheme, host=broker.hostname, port=port, topic=topic)

    @property
    def broker(self) -> str:
        """The address without its topic."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}:{self.port}"

    @property
    def has_wildcards(self) -> bool:
        """Whether the topic stands for several."""
        return "+" in self.topic or "#" in self.topic

    @property
    def file_stem(self) -> str:
        """A name for files, made of the host and the topic."""
        return re.sub(r"\W+", "-", f"{self.host} {self.topic}").strip("-")[:_LONGEST_STEM]

    def __str__(self) -> str:
        return f"{self.broker}/{self.topic}"
