"""Keeping the secret parts of a URL, its credentials and its query, out of what we show."""

import re
from urllib.parse import unquote

_AFTER_SCHEME = r"(?:(?<=://)|(?<=\w\w:/)(?!/))"  # pathlib turns the two slashes into one
# A password may hold any character, as AWS keys hold slashes, but it is not a port number.
_CREDENTIALS = _AFTER_SCHEME + r"(?:[^\s/:?\[]*:(?!\d+[/?]|:)[^@]*@)?(?:[^\s/?]*@)?"
_QUERY_IN_TEXT = r"\?[^\s'\"]*=[^\s'\"]*"
_QUERY_IN_URL = r"[?#](?:(?!::\w+://).)*"  # it ends where a chain's next URL starts
_SHORTEST_SECRET = 4  # blanking anything shorter would garble the words around it


def redact_url(url: str) -> str:
    return re.sub(_QUERY_IN_URL, "", re.sub(_CREDENTIALS, "", url), flags=re.DOTALL)


def redact(text: str, url: str = "") -> str:
    """`text` with every URL in it redacted, and the secrets of `url` blanked wherever they are."""
    credentials = re.split("[:@/]", ":".join(re.findall(_CREDENTIALS, url)))
    fields = re.split("[?#&]", "".join(re.findall(_QUERY_IN_URL, url)))
    secrets = {*credentials, *(field.split("=", 1)[-1] for field in fields)}
    text = re.sub(_QUERY_IN_TEXT, "", re.sub(_CREDENTIALS, "", text))
    for secret in sorted(secrets | set(map(unquote, secrets)), key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET and secret not in redact_url(url):
            text = text.replace(secret, "***")
    return text
