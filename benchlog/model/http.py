"""How benchlog uses requests, for InfluxDB and for GitHub."""

import ssl
from typing import Any


def session_options() -> dict[str, Any]:
    authorities = ssl.get_default_verify_paths()
    return {
        "allow_redirects": False,  # A token goes only to the address that it was given for.
        "auth": lambda request: request,  # Or a login from ~/.netrc would take the token's place.
        "verify": authorities.cafile or True,  # The system's, or SSL_CERT_FILE.
    }
