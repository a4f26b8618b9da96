"""Loopback ports for servers that must be told their port."""

import atexit
import socket


def reserve_ports(count):
    """Each stays bound until this process exits, so the kernel assigns it to no other socket. Nothing listens
    on it, so a server that sets SO_REUSEADDR can still bind it."""
    ports = []
    for _ in range(count):
        reservation = socket.socket()
        atexit.register(reservation.close)
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("127.0.0.1", 0))
        ports.append(reservation.getsockname()[1])
    return ports
