"""The WebCrawler connector. `crawl.py` holds its main loop."""
