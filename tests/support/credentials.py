"""Tokens and certificates for guarded daemons."""

import os
import subprocess
from pathlib import Path

ANN, BOB = "ann-0123456789abcdef", "bob-0123456789abcdef"


def certify(folder, name):
    """A self-signed certificate, which is its own authority."""
    openssl = Path(os.environ["TENSORD_BUILD_PREFIX"], "bin/openssl")
    cert, key = folder / f"{name}.crt", folder / f"{name}.key"
    options = f"req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN={name}"
    subprocess.run(
        [openssl, *options.split(), "-out", cert, "-keyout", key], check=True, capture_output=True
    )
    return {"cert": cert, "key": key}


def tls(folder):
    return f"--tls_cert={folder}/tls.crt", f"--tls_key={folder}/tls.key"
