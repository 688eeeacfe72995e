"""Lucille components for the web: crawl sites, fetch URLs, extract from HTML, and read RSS and Atom feeds."""
