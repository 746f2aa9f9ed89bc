"""Objects in S3, Google Cloud Storage or Azure, and files on the web.

Each is fetched once into a temporary file. A scan makes several passes, which would each fetch it again.
"""

import contextlib
import datetime
import fnmatch
import importlib.util
import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePosixPath
from typing import Any

from oddrow.errors import OddrowError, import_extra
from oddrow.tables.read.folders import File, Listing, choose, refuse_logged
from oddrow.tables.scratch import ScratchFolder
from oddrow.text.credentials import scrubbed, without_secrets
from oddrow.text.escaping import printable

_SCHEMES = ("s3", "s3a", "gs", "az", "azure", "abfs", "abfss", "http", "https")
_AT_ONCE = 8  # downloads, so that many small objects do not each wait for the one before
_CLIENT = {"allow_http": True, "timeout": "24h", "read_timeout": "60s"}  # a download may be long, but not silent
_RETRIES = {"max_retries": 3, "retry_timeout": datetime.timedelta(hours=24)}


def list_remote(url: str, name: str, copies: ScratchFolder) -> Listing:
    scheme, _, bucket, key = [*url.split("/", 3), ""][:4]
    if scheme[:-1] not in _SCHEMES:
        known = ", ".join(["postgresql", "sqlite", "duckdb", *_SCHEMES])
        raise OddrowError(f"cannot read {name}: the URLs that oddrow reads are {known}; export it, or pass a frame")
    obstore = import_extra("obstore", "cloud")
    root, is_web = f"{scheme}//{bucket}/", scheme.startswith("http")
    if not is_web and without_secrets(url) != url:
        raise OddrowError(f"{name} has credentials in it; give them in the environment, or use a signed https URL")
    try:
        settings = {"client_options": _CLIENT, "retry_config": _RETRIES}
        if is_web:
            body = obstore.store.HTTPStore.from_url(url, **settings).get("")
            return Listing([File(copies.copy(name.partition("?")[0], body), name)])
        store = obstore.store.from_url(root, **settings, **(_aws_profile() if scheme.startswith("s3") else {}))
        return _list_objects(store, root, key, name, copies)
    except (obstore.exceptions.BaseError, OSError, ValueError) as error:
        if isinstance(error, OddrowError):
            raise
        # The client's message quotes the request and the answer, and with them any signature.
        cause = re.sub(r".*status code: (\d+[\w ]*).*|.* - (?=HTTP)", r"\1", str(error).partition("\n")[0])
        cause = "it does not exist" if isinstance(error, FileNotFoundError) or cause[:3] == "404" else cause
        cause = printable(scrubbed(re.sub(r"https?://\S*[?@]\S*", "the URL", cause), url), 300)
        raise OddrowError(f"cannot read {name}: {cause}; check the URL, the credentials and the region") from None


def _aws_profile() -> dict[str, Any]:
    """obstore finds keys in the environment and a machine's role. Only boto3 knows profiles and single sign-on."""
    if not {"AWS_ACCESS_KEY_ID", "AWS_SKIP_SIGNATURE"} & set(os.environ) and importlib.util.find_spec("boto3"):
        from obstore.auth.boto3 import Boto3CredentialProvider

        try:
            (provider := Boto3CredentialProvider())()
        except (importlib.import_module("botocore.exceptions").BotoCoreError, ValueError) as error:
            raise OSError(f"found no AWS credentials ({error})") from error
        return {"credential_provider": provider}
    return {}


def _list_objects(store: Any, root: str, key: str, name: str, copies: ScratchFolder) -> Listing:
    def below(folder: str) -> list[PurePosixPath]:
        found = {PurePosixPath(one["path"]): one["size"] for page in store.list(folder or None) for one in page}
        return sorted(path for path, size in found.items() if size)  # an empty object often marks a folder

    def holds(folder: PurePosixPath, log: str) -> bool:
        with contextlib.suppress(import_extra("obstore", "cloud").exceptions.BaseError):  # access may end below it
            page: list[Any] = next(iter(store.list(str((folder / log).parent))), [])
            return any(PurePosixPath(one["path"]).match(log) for one in page)
        return False

    def fetched(path: PurePosixPath, folders: tuple[str, ...] = ()) -> File:
        return File(copies.copy(shown := printable(f"{root}{path}"), store.get(str(path))), shown, folders)

    if key and not key.endswith("/") and "*" not in key:
        with contextlib.suppress(FileNotFoundError):
            if store.head(key)["size"]:
                return Listing([fetched(PurePosixPath(key))])
    folder, notes = PurePosixPath(key), tuple[str, ...]()
    if wild := re.search(r"[^/]*[*?\[]", key):
        paths = [path for path in below(key[: wild.start()]) if _matches(path.parts, folder.parts)]
    elif holds(folder, "_delta_log/*"):
        return Listing([], delta=root + key)
    elif paths := below(key):
        chosen, notes = choose((path.relative_to(folder) for path in paths), name)
        paths = [folder / path for path in chosen]
    if not paths:
        raise FileNotFoundError
    # Partitions may be thousands, and a table's log lies above them.
    tops = {PurePosixPath(re.sub(r"[^/]*=[^/]*/", "", str(path))) for path in paths}
    refuse_logged(tops, holds, root)
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        folders = [() if wild else path.relative_to(folder).parent.parts for path in paths]
        return Listing([fetched(paths[0], folders[0]), *pool.map(fetched, paths[1:], folders[1:])], notes=notes)


def _matches(parts: tuple[str, ...], pattern: tuple[str, ...]) -> bool:
    """As ``glob`` does: a * stays within one folder, and ** stands for any number of them."""
    if pattern[:1] == ("**",):
        return any(_matches(parts[at:], pattern[1:]) for at in range(len(parts) + 1))
    if not parts or not pattern:
        return parts == pattern
    return fnmatch.fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])
