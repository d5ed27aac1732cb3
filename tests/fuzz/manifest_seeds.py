"""Writes a manifest, and jars that hold it, to the folder that is given."""

import sys
import zipfile
from pathlib import Path

MANIFEST = (
    b"Manifest-Version: 1.0\r\nPremain-Class: a.\r\n B\r\nAgent-Class: C\n"
    b"Implementation-Title: T\rImplementation-Version: 1\r\n\r\nName: x\r\n"
)

corpus = Path(sys.argv[1])
(corpus / "manifest").write_bytes(MANIFEST)
for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(corpus / f"jar-{method}", "w", method) as jar:
        jar.writestr(zipfile.ZipInfo("A.class"), b"")
        jar.writestr(zipfile.ZipInfo("META-INF/MANIFEST.MF"), MANIFEST, method)
