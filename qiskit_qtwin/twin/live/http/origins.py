"""Keeping other sites' pages from reading a loopback server, and from acknowledging alarms."""

import ipaddress
import re
import socket
from collections.abc import Mapping

SAFETY_HEADERS = [
    # A page that framed ours could trick an operator into clicking Acknowledge.
    ("content-security-policy", "frame-ancestors 'none'"),
    ("x-content-type-options", "nosniff"),
    ("cache-control", "no-cache"),  # Else a browser may mix the scripts of two releases.
]


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def in_url(host: str) -> str:
    """Return a host as a URL writes it."""
    return f"[{host}]" if ":" in host else host


def allowed_hosts(host: str) -> list[str]:
    """Return the names that a server on ``host`` answers to; ``*`` stands for any.

    Any web site could read a loopback server that answered to all, by pointing its own name at it.
    """
    address = _address(host)
    is_loopback = address.is_loopback if address else host == "localhost"
    return ["127.0.0.1", "localhost", "[::1]", in_url(host)] if is_loopback else ["*"]


def refusal_of(headers: Mapping[str, str], host: str) -> str | None:
    """Return why a request may not change anything, or None if it may.

    Args:
        headers: Those of the request, by their names in lower case.
        host: What the server listens on.
    """
    asked_for = headers.get("host", "")
    origin = headers.get("origin")
    if origin is not None and origin.partition("://")[2] != asked_for:
        return "Another site's page may not acknowledge alarms."
    # A browser sends this type to another origin only with its consent, which we never give.
    if headers.get("content-type", "").partition(";")[0].strip() != "application/json":
        return "Expected the header Content-Type: application/json."
    # A site that points its own name at this machine passes for the same origin.
    name = re.sub(r":\d+$", "", asked_for).strip("[]").lower()
    machine = socket.gethostname().lower()
    if not _address(name) and name not in ("localhost", host.lower(), machine, f"{machine}.local"):
        return (
            f"This server does not know the name {name}. Open it by its IP address, or start it "
            "with --host and that name."
        )
    return None
