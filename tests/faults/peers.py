"""What the guest finds outside the sandbox. The ports are those of guest/tour.c."""
import contextlib
import socket
import threading

ECHO, CALL_BACK = 7007, 7008


def in_background(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


def echo(connection):
    with connection, contextlib.suppress(OSError):
        while data := connection.recv(1 << 16):
            connection.sendall(data)


def call_back(connection):
    """Connects to the port that the guest names."""
    with connection, contextlib.suppress(OSError, ValueError):
        echo(socket.create_connection(("127.0.0.1", int(connection.recv(16)))))


def serve(listener, handle):
    while True:
        in_background(handle, listener.accept()[0])


def echo_datagrams(own):
    while True:
        own.sendto(*own.recvfrom(1 << 16))


def start():
    in_background(serve, socket.create_server(("127.0.0.1", ECHO)), echo)
    in_background(serve, socket.create_server(("127.0.0.1", CALL_BACK)), call_back)
    datagrams = socket.socket(type=socket.SOCK_DGRAM)
    datagrams.bind(("127.0.0.1", ECHO))
    in_background(echo_datagrams, datagrams)
