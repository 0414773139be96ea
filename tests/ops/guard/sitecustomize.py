"""On PYTHONPATH, this makes every Python process note and refuse any use of the network beyond loopback."""

import gc
import ipaddress
import os
import sys

LOG = os.environ["NETWORK_LOG"]
ALLOWED = ipaddress.ip_network(os.environ.get("NETWORK_ALLOWED", "127.0.0.0/8"))


def note(text):
    with open(LOG, "a") as log:  # noqa: PTH123
        print(os.getpid(), text, file=log)


def is_allowed(host):
    host = host.decode() if isinstance(host, bytes) else host
    try:
        return host in ("localhost", "::1") or ipaddress.ip_address(host) in ALLOWED
    except ValueError:
        return False


def watch(event, arguments):
    if event in ("socket.connect", "socket.bind", "socket.sendto", "socket.sendmsg"):
        address = arguments[1]
        host = address[0] if isinstance(address, tuple) else None
    elif event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        host = arguments[0]
    else:
        return
    if host is not None and not is_allowed(host):
        note(f"REFUSED {event} {host!r}")
        raise PermissionError(f"{event} beyond loopback")


sys.modules["uvloop"] = None  # its sockets would go unseen
gc.set_threshold(100_000)  # as the command line does, since Prefect and Dask then load much sooner
sys.addaudithook(watch)
note(f"started {' '.join(sys.orig_argv[1:3])!r}")
