"""A minimal Scrapy spider that does the crawler's job: it writes the URL of each page below a folder."""

import sys

from scrapy import Spider
from scrapy.crawler import CrawlerProcess
from scrapy.http import HtmlResponse
from scrapy.linkextractors import LinkExtractor

START, CONCURRENCY, OUTPUT = sys.argv[1:]


class Site(Spider):
    name = "site"
    start_urls = [START]
    links = LinkExtractor()

    def parse(self, response):
        yield {"url": response.url}
        if isinstance(response, HtmlResponse):
            for link in self.links.extract_links(response):
                if link.url.startswith(START) and not link.nofollow:
                    yield response.follow(link)


process = CrawlerProcess(
    {
        "CONCURRENT_REQUESTS": int(CONCURRENCY),
        "CONCURRENT_REQUESTS_PER_DOMAIN": int(CONCURRENCY),
        "DOWNLOAD_DELAY": 0,
        "FEEDS": {OUTPUT: {"format": "jsonlines", "overwrite": True}},
        "LOG_LEVEL": "WARNING",
        "REMOTE_CONTROL_ENABLED": False,
        "ROBOTSTXT_OBEY": True,
        "TELNETCONSOLE_ENABLED": False,
    }
)
process.crawl(Site)
process.start()
