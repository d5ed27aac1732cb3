"""Fills the given folder with a page of a listing and an error."""

import sys
from pathlib import Path

KEY = "host/0123456789abcdef/0123456789abcdef-00000001-20260101T000000.000000000Z-last.jfr"

corpus = Path(sys.argv[1])
(corpus / "page").write_text(
    f"<ListBucketResult><Contents><Key>{KEY}</Key><Size>1</Size></Contents>"
    "<IsTruncated>true</IsTruncated>"
    "<NextContinuationToken>&amp;&#34;&#x27;</NextContinuationToken></ListBucketResult>"
)
(corpus / "error").write_text("<Error><Code>NoSuchKey</Code></Error>")
