"""A web backend that only computes: one worker, which answers a request at a time on the socket that it is given."""

import hashlib
import os
import random
import socket
import sys

# A request hashes a lognormal number of times, which takes one or two milliseconds.
MEDIAN_ROUNDS, SIGMA = 4000, 0.6

listener = socket.socket(socket.AF_UNIX)
listener.bind(sys.argv[1])
os.chmod(sys.argv[1], 0o666)
listener.listen(1024)
draws = random.Random(1)
while True:
    connection, _ = listener.accept()
    with connection:
        request = connection.recv(4096)
        rounds = 1 + int(MEDIAN_ROUNDS * draws.lognormvariate(0, SIGMA))
        body = hashlib.pbkdf2_hmac("sha256", request, b"salt", rounds)
        connection.sendall(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
