"""The lock around PDFium, which allows one call at a time in a process. lucille-documents takes it too."""

import threading

PDFIUM_LOCK = threading.Lock()
