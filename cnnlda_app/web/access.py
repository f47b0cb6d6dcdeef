"""Admit only those who hold the token, and let no page reach outside."""

import hashlib
import hmac
from urllib.parse import urlencode, urlsplit

import flask
from werkzeug.wrappers import Response

_LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_NEEDS_TOKEN = (
    "cnnlda needs its token. Open the address that it printed when it started, which ends in "
    "?token=…"
)


def guard(server: flask.Flask, *, token: str, host: str) -> None:
    """Trade `?token=` for a cookie, and refuse every request that has neither."""
    proof = hmac.new(token.encode(), b"cookie", hashlib.sha256).hexdigest()
    # Cookies ignore ports, so two servers on one machine need two names.
    cookie = f"cnnlda-{hashlib.sha256(proof.encode()).hexdigest()[:8]}"

    def admit() -> Response | None:
        request = flask.request
        if (
            host in _LOOPBACK_NAMES
            and urlsplit(f"//{request.host}").hostname not in _LOOPBACK_NAMES
        ):
            return _refuse("This server answers only as localhost.")
        if request.origin and urlsplit(request.origin).netloc != request.host:
            return _refuse("Requests from other sites are refused.")
        if request.path == "/health":
            return Response("ok")
        if _same(request.args.get("token", ""), token):
            rest = urlencode([item for item in request.args.items() if item[0] != "token"])
            response = flask.redirect("/" + request.path.lstrip("/\\") + f"?{rest}" * bool(rest))
            response.set_cookie(cookie, proof, httponly=True, samesite="Lax")
            return response
        return None if _same(request.cookies.get(cookie, ""), proof) else _refuse(_NEEDS_TOKEN)

    def add_headers(response: flask.Response) -> flask.Response:
        response.headers.update(_HEADERS)
        return response

    server.before_request(admit)
    server.after_request(add_headers)


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(), secret.encode())


def _refuse(reason: str) -> Response:
    return Response(reason, 403, mimetype="text/plain")
