"""What every listener and sender needs to know of an address."""

import socket


def address_family(host: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in host else socket.AF_INET
