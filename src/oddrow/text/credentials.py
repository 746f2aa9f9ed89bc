"""Passwords and signatures in URLs, which nothing that oddrow prints or writes may show."""

import re

# People type passwords unescaped, so one ends only at the @ that a host follows. Path() halves the two slashes.
PASSWORD = re.compile(r"(?s)(\w:/{1,2}[^:/?]*:)(?!\d+/[^@]*\?\w+=)(.*?)(?=@[^@/?]*(?:/[^@?]*)?(?:\?\w+=.*)?$)")
_PARAMETER = re.compile(r"(?is)((?:^|[?&; ])\w*(?:password|pwd|secret|token)\w* ?=)(.*?)(?=&\w+=|$)")
_WEB_TOKEN = re.compile(r"(?i)(https?:/{1,2})([^:/@]+)(?=@)")
_SIGNATURE = re.compile(r"(?is)((?:https?|s3a?|gs|az|azure|abfss?):/[^?]*\?)(.*=.*)")
_SECRETS = (PASSWORD, _WEB_TOKEN, _SIGNATURE, _PARAMETER)


def without_secrets(location: str) -> str:
    """A URL, a path or one argument of a command, with *** for each secret."""
    for secret in _SECRETS:
        location = secret.sub(r"\1***", location)
    return location


def scrubbed(message: str, location: str) -> str:
    """A library's message about ``location``, which may quote all of it or only a secret."""
    message = message.replace(location, without_secrets(location))
    for secret in (found[2] for pattern in _SECRETS for found in pattern.finditer(location) if found[2]):
        message = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", message)
    return message
